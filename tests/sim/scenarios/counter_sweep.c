/*
 * Servers lose their values while rival syncers run. Nobody adds or loads afterwards, so only a
 * sweep can bring the counters back. The family's name decides which servers hold the feed.
 */
#include <shardcounter/memory_table.h>
#include <sim/sim.h>

#include <inttypes.h>
#include <stdio.h>

enum {
    SYNCERS = 2,
    COUNTERS = 4,
    SERVERS = 4,
};

static const caskit_bytes names[COUNTERS] = {{"a", 1}, {"b", 1}, {"c", 1}, {"d", 1}};

typedef struct story {
    char family[24];
    caskit_shardcounter *handles[SYNCERS];
    memory_row rows[COUNTERS];
    memory_table table;
    caskit_shardcounter_database database;
} story;

static caskit_client *open_handle(const story *all, caskit_shardcounter **handle) {
    caskit_client *client =
        sim_client(&CASKIT_CLIENT_OPTIONS(.servers = "/sim/0,/sim/1,/sim/2,/sim/3"));
    sim_ok(caskit_shardcounter_open(
        handle, client, all->family,
        &CASKIT_SHARDCOUNTER_OPTIONS(.shards = 1, .max_shards = 4, .track_changes = 1), NULL));
    return client;
}

static void keep_syncing(void *context, size_t syncer) {
    story *all = context;
    for (uint64_t steps = sim_random(0, 2); steps > 0; steps--) {
        sim_sleep_us((int64_t)sim_random(0, 20000));
        caskit_shardcounter_sync(all->handles[syncer], &all->database, NULL, NULL, NULL);
    }
}

static void lose_a_server(void *context, size_t server) {
    (void)context;
    sim_sleep_us((int64_t)sim_random(0, 30000));
    sim_stop_server(server, 1000);
}

static void sync_to_the_end(story *all, caskit_shardcounter *handle) {
    caskit_shardcounter_synced synced = CASKIT_SHARDCOUNTER_SYNCED();
    for (int steps = 0; steps == 0 || synced.more; steps++) {
        sim_check(steps < 4, "a sync does not come to an end");
        sim_ok(caskit_shardcounter_sync(handle, &all->database, NULL, &synced, NULL));
    }
}

SIM_SCENARIO(counter_sync_notices_the_loss_of_any_server,
             .faults = SIM_FLUSH | SIM_RESTART | SIM_LOST_REQUEST | SIM_LOST_REPLY | SIM_CRASH) {
    story *all = sim_alloc(sizeof *all);
    (void)snprintf(all->family, sizeof all->family, "likes%" PRIu64, sim_random(0, 999));
    all->table = (memory_table){.names = names, .rows = all->rows, .size = COUNTERS};
    all->database = memory_database(&all->table);
    for (size_t i = 0; i < SYNCERS; i++) {
        sim_spawn(open_handle(all, &all->handles[i]), keep_syncing, all, i);
    }
    for (size_t i = 0; i < COUNTERS; i++) {
        sim_ok(caskit_shardcounter_add(all->handles[0], names[i], 7, NULL));
    }
    sync_to_the_end(all, all->handles[0]);
    sim_spawn(sim_client(NULL), lose_a_server, NULL, sim_random(0, SERVERS - 1));
    sim_run();

    caskit_shardcounter *last;
    open_handle(all, &last);
    sync_to_the_end(all, last);
    for (size_t i = 0; i < COUNTERS; i++) {
        caskit_shardcounter_total live = CASKIT_SHARDCOUNTER_TOTAL();
        sim_ok(caskit_shardcounter_get(last, names[i], &live, NULL));
        sim_check(live.total == 7 && all->rows[i].total == 7, "memcached and the row disagree");
    }
    sim_ok(caskit_shardcounter_close(last, NULL));
    for (size_t i = 0; i < SYNCERS; i++) {
        caskit_shardcounter_close(all->handles[i], NULL);
    }
}
