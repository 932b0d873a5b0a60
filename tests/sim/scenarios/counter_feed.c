/*
 * Rival syncers trim the change feed while writers append to it. Each counter gets one add and has
 * no row, so only its notice can bring it into the table.
 */
#include <shardcounter/memory_table.h>
#include <sim/sim.h>

enum {
    WRITERS = 2,
    CLIENTS = WRITERS + 2,
    COUNTERS = 6,
    /* One notice is then worth a trim. */
    NAME_SIZE = 4100,
};

typedef struct story {
    caskit_client *clients[CLIENTS];
    caskit_shardcounter *handles[CLIENTS];
    char letters[COUNTERS + NAME_SIZE];
    caskit_bytes names[COUNTERS];
    bool acknowledged[COUNTERS];
    memory_row rows[COUNTERS];
    memory_table table;
    caskit_shardcounter_database database;
} story;

static caskit_status take_time(table_moment moment) {
    (void)moment;
    sim_sleep_us((int64_t)sim_random(0, 5000));
    return CASKIT_OK;
}

static void add_to_counters(void *context, size_t writer) {
    story *all = context;
    for (size_t i = writer; i < COUNTERS; i += WRITERS) {
        all->acknowledged[i] =
            caskit_shardcounter_add(all->handles[writer], all->names[i], 1, NULL) == CASKIT_OK;
        sim_sleep_us((int64_t)sim_random(0, 60000));
    }
}

static void keep_syncing(void *context, size_t client) {
    story *all = context;
    for (int steps = 0; steps < 3; steps++) {
        sim_sleep_us((int64_t)sim_random(0, 30000));
        caskit_shardcounter_sync(all->handles[client], &all->database, NULL, NULL, NULL);
    }
}

static void open_handle(story *all, size_t client) {
    all->clients[client] = sim_client(NULL);
    sim_ok(caskit_shardcounter_open(
        &all->handles[client], all->clients[client], "likes",
        &CASKIT_SHARDCOUNTER_OPTIONS(.track_changes = 1, .buffer_counters = 256), NULL));
}

static void sync_calmly(story *all) {
    caskit_shardcounter_synced synced = CASKIT_SHARDCOUNTER_SYNCED();
    sim_ok(caskit_shardcounter_sync(all->handles[0], &all->database, NULL, &synced, NULL));
    sim_check(!synced.more, "a step with no rival has left work");
}

/* A full server makes writers delete the feed, which is a loss too. */
SIM_SCENARIO(counter_feed_trims_no_unread_notice, .faults = SIM_ALL & ~(SIM_DATA_LOSS | SIM_FULL),
             .max_skew_ms = 100) {
    story *all = sim_alloc(sizeof *all);
    all->letters[COUNTERS] = 1;
    for (size_t i = 0; i < COUNTERS; i++) {
        all->names[i] = (caskit_bytes){all->letters + i, NAME_SIZE};
    }
    all->table = (memory_table){.names = all->names, .rows = all->rows, .size = COUNTERS};
    all->database = memory_database(&all->table);
    for (size_t i = 0; i < CLIENTS; i++) {
        open_handle(all, i);
        sim_spawn(all->clients[i], i < WRITERS ? add_to_counters : keep_syncing, all, i);
    }
    sync_calmly(all);
    all->table.on_moment = take_time;
    sim_run();
    all->table.on_moment = NULL;

    bool told[CLIENTS];
    for (size_t i = 0; i < CLIENTS; i++) {
        told[i] = caskit_shardcounter_close(all->handles[i], NULL) == CASKIT_OK &&
                  !sim_crashed(all->clients[i]);
    }
    open_handle(all, 0);
    sync_calmly(all);
    for (size_t i = 0; i < COUNTERS; i++) {
        int64_t least = all->acknowledged[i] && told[i % WRITERS];
        sim_check(all->rows[i].total >= least && all->rows[i].total <= 1, "a row is wrong");
    }
    sim_check(all->table.calls[BEFORE_LIST] == 1, "a sweep, though no notice was lost");
    sim_ok(caskit_shardcounter_close(all->handles[0], NULL));
}
