/*
 * Writers and syncers have different lists of the same servers, so each finds bases and shards that
 * others have left, and its own ones gone. That is also what a list that is changed back and a
 * warm return after a stand-in look like. Each add has a bit of its own as its delta.
 */
#include <shardcounter/memory_table.h>
#include <sim/sim.h>

#include <inttypes.h>
#include <stdio.h>

enum {
    LISTS = 3,
    MAX_ADDS = 28,
};

static const char *const lists[] = {"/sim/0",        "/sim/1",
                                    "/sim/0,/sim/1", "/other/0,/other/1",
                                    "/sim/1,/sim/2", "/sim/0,/sim/1,/sim/2"};

typedef struct story {
    char name[24];
    caskit_bytes post;
    const char *servers[LISTS];
    caskit_shardcounter *handles[LISTS];
    memory_row row;
    memory_table table;
    caskit_shardcounter_database database;
    bool forgets; /* Now and then the row gets a checkpoint of release 1.1.0 with no shard of ours.
                   */
    bool has_missed;
    size_t add_count;
    uint64_t possible;
    uint64_t acknowledged;
    uint64_t last_total;
} story;

static caskit_client *open_handle(story *all, size_t list) {
    caskit_client *client = sim_client(&CASKIT_CLIENT_OPTIONS(.servers = all->servers[list]));
    sim_ok(caskit_shardcounter_open(
        &all->handles[list], client, "likes",
        &CASKIT_SHARDCOUNTER_OPTIONS(.shards = sim_random(1, 2), .max_shards = 4,
                                     .track_changes = 1, .buffer_counters = 4),
        NULL));
    return client;
}

static void add(story *all, size_t list) {
    uint64_t bit = UINT64_C(1) << 2 * all->add_count++;
    all->possible |= bit;
    if (caskit_shardcounter_add(all->handles[list], all->post, (int64_t)bit, NULL) == CASKIT_OK) {
        all->acknowledged |= bit;
    }
}

/* Returns whether the table is up to date. */
static bool take_step(story *all, size_t list, bool takes_over) {
    caskit_shardcounter_synced synced = CASKIT_SHARDCOUNTER_SYNCED();
    caskit_status status = caskit_shardcounter_sync(
        all->handles[list], &all->database,
        &CASKIT_SHARDCOUNTER_SYNC_OPTIONS(.take_over = takes_over), &synced, NULL);
    uint64_t total = (uint64_t)all->row.total;
    sim_trace("row %" PRIx64 " after a step on %s", total, all->servers[list]);
    sim_check((total & ~all->possible) == 0, "the row counts an add twice");
    sim_check((all->last_total & ~total) == 0, "the row has fallen");
    all->last_total = total;
    all->has_missed |= synced.missed.status != CASKIT_OK;
    return status == CASKIT_OK && !synced.more;
}

static void add_and_sync(void *context, size_t list) {
    story *all = context;
    for (uint64_t calls = sim_random(2, 5); calls > 0; calls--) {
        if (sim_one_in(2) && all->add_count + LISTS < MAX_ADDS) {
            add(all, list);
        } else {
            take_step(all, list, false);
        }
        if (all->forgets && all->row.exists && sim_one_in(4)) {
            (void)snprintf(all->row.checkpoint, sizeof all->row.checkpoint, "9501090501920705");
        }
        sim_sleep_us((int64_t)sim_random(0, 40000));
    }
}

static void tell_story(const char *const *choices, size_t count, bool forgets) {
    story *all = sim_alloc(sizeof *all);
    all->forgets = forgets;
    sim_drop_claims();
    (void)snprintf(all->name, sizeof all->name, "post%" PRIu64, sim_random(0, 999));
    all->post = caskit_str(all->name);
    all->table = (memory_table){.names = &all->post, .rows = &all->row, .size = 1};
    all->database = memory_database(&all->table);
    for (size_t i = 0; i < LISTS; i++) {
        all->servers[i] = choices[sim_random(0, count - 1)];
        sim_spawn(open_handle(all, i), add_and_sync, all, i);
    }
    sim_run();

    for (size_t i = 0; i < LISTS; i++) {
        caskit_shardcounter_close(all->handles[i], NULL);
        open_handle(all, i);
        all->acknowledged = 0;
        all->has_missed = false;
        add(all, i);
        /* Another list may have left a shard that the base lacks, which only a sweep finds. */
        all->table.cursor[0] = '\0';
        for (int steps = 0; !take_step(all, i, steps == 0); steps++) {
            sim_check(steps < 4, "a sync does not come to an end");
        }
        sim_check((all->acknowledged & all->last_total) || (forgets && all->has_missed),
                  "the row lacks the last add");
        sim_ok(caskit_shardcounter_close(all->handles[i], NULL));
    }
}

SIM_SCENARIO(counter_sync_doubles_nothing_with_any_lists, .faults = SIM_ALL & ~SIM_CLOCKS,
             .percent_of_seeds = 50) {
    tell_story(lists, sizeof lists / sizeof *lists, false);
}

/* The first two lists have no server in common, as with a stand-in. */
SIM_SCENARIO(counter_sync_doubles_nothing_that_a_release_forgot, .faults = SIM_ALL & ~SIM_CLOCKS,
             .percent_of_seeds = 25) {
    tell_story(lists, 2, true);
}
