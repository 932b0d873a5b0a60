/* Users commit likes and unlikes and then add, while rival syncers recount and readers load. */
#include <shardcounter/memory_table.h>
#include <sim/sim.h>

enum {
    USERS = 2,
    CLIENTS = USERS + 2,
};

static const caskit_bytes post = {"post", 4};

typedef struct story {
    memory_table table; /* First, since it is the context of the callbacks. */
    memory_row row;
    caskit_shardcounter_database database;
    caskit_client *clients[CLIENTS];
    caskit_shardcounter *handles[CLIENTS];
    int64_t likes; /* In the table of who liked what. */
} story;

static caskit_status take_time(table_moment moment) {
    (void)moment;
    sim_sleep_us((int64_t)sim_random(0, sim_one_in(4) ? 40000 : 1000));
    return CASKIT_OK;
}

static caskit_status recount(void *context, const caskit_bytes *names, size_t count,
                             caskit_shardcounter_rows *rows, caskit_error *error) {
    (void)names, (void)count, (void)error;
    caskit_shardcounter_rows_add(rows, post, ((story *)context)->likes, NULL);
    return take_time(AFTER_LOAD);
}

static caskit_shardcounter_total read_through(story *all, size_t client) {
    caskit_shardcounter_total found = CASKIT_SHARDCOUNTER_TOTAL();
    caskit_shardcounter_get_or_load(all->handles[client], &all->database, &post, 1, &found, NULL);
    return found;
}

static void click(void *context, size_t user) {
    story *all = context;
    for (uint64_t clicks = sim_random(1, 5); clicks > 0; clicks--) {
        int64_t delta = sim_one_in(3) ? -1 : 1;
        all->likes += delta;
        take_time(AFTER_COMMIT);
        caskit_shardcounter_add(all->handles[user], post, delta, NULL);
        if (sim_one_in(3)) {
            read_through(all, user);
        }
    }
}

static void keep_syncing(void *context, size_t client) {
    story *all = context;
    for (uint64_t steps = sim_random(1, 4); steps > 0; steps--) {
        caskit_shardcounter_sync(all->handles[client], &all->database, NULL, NULL, NULL);
        sim_sleep_us((int64_t)sim_random(0, 20000));
    }
}

static void open_handle(story *all, size_t client) {
    all->clients[client] = sim_client(NULL);
    sim_ok(caskit_shardcounter_open(
        &all->handles[client], all->clients[client], "likes",
        &CASKIT_SHARDCOUNTER_OPTIONS(.shards = sim_random(1, 2), .buffer_counters = 4), NULL));
}

static void sync_to_the_end(story *all) {
    caskit_shardcounter_synced synced = CASKIT_SHARDCOUNTER_SYNCED();
    for (int steps = 0; steps == 0 || synced.more; steps++) {
        sim_check(steps < 4, "a sync does not come to an end");
        sim_ok(caskit_shardcounter_sync(all->handles[0], &all->database, NULL, &synced, NULL));
    }
}

/* The writers have no option, and the first sync may come among them. */
SIM_SCENARIO(counter_recounts_end_at_the_count, .faults = SIM_ALL, .max_skew_ms = 1000) {
    story *all = sim_alloc(sizeof *all);
    all->likes = 100;
    all->row.exists = true;
    all->table =
        (memory_table){.names = &post, .rows = &all->row, .size = 1, .on_moment = take_time};
    all->database = memory_database(&all->table);
    all->database.only_updates = 1;
    all->database.recount = recount;
    for (size_t i = 0; i < CLIENTS; i++) {
        open_handle(all, i);
        sim_spawn(all->clients[i], i < USERS ? click : keep_syncing, all, i);
    }
    sim_run();
    for (size_t i = 0; i < CLIENTS; i++) {
        caskit_shardcounter_close(all->handles[i], NULL);
    }
    open_handle(all, 0);
    /* Only a fault may leave it to the next sweep. A read may then bring a lost shard to light. */
    for (int sweeps = 0; sweeps < 2; sweeps++) {
        sim_sleep_us(sim_struck(SIM_ALL & ~SIM_CLOCKS) > 0 ? INT64_C(6) * 3600 * 1000000 : 0);
        sync_to_the_end(all);
        sim_check(all->row.total == all->likes, "the row is not the count");
        read_through(all, 0);
    }
    caskit_shardcounter_total live = read_through(all, 0);
    sim_check(live.status == CASKIT_OK && live.total == all->likes, "the total is not the count");
    sim_ok(caskit_shardcounter_close(all->handles[0], NULL));
}
