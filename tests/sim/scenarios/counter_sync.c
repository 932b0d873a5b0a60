/*
 * Counters with a database behind them: writers, rival syncers and loaders. Each add has a bit of
 * its own as its delta, so a total names the adds that are in it.
 */
#include <sim/sim.h>

#include <caskit/shardcounter_sync.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WRITERS = 2,
    SYNCERS = 2,
    CLIENTS = WRITERS + SYNCERS,
    MAX_SHARDS = 4,
    /* A counter that loses a shard while a server is down can get all that are searched for. */
    SEARCHED_SHARDS = 16,
    MAX_ADDS = 28,
    TEXT_SIZE = 2048,
};

static const caskit_bytes post = {"post", 4};

typedef struct story {
    caskit_client *clients[CLIENTS];
    caskit_shardcounter *handles[CLIENTS];
    caskit_shardcounter_database database;
    caskit_shardcounter_sync_options options;
    bool calm;
    bool has_missed;            /* A syncer has said that it could not search a server. */
    bool reloads_before_commit; /* Once, at the next commit that changes the row. */
    void (*after_load)(struct story *all); /* Runs once, when a row has been read. */
    size_t add_count;
    uint64_t possible;                  /* Adds that have begun, less those that were refused. */
    uint64_t acknowledged[WRITERS];     /* Adds that memcached has taken. */
    uint64_t in_shard[SEARCHED_SHARDS]; /* Adds that survive. */
    uint64_t stored_before;             /* What the row had before any fault. */

    bool has_row;
    uint64_t row;
    char checkpoint[TEXT_SIZE];
    char cursor[TEXT_SIZE];
} story;

static void watch_shards(void *context, const sim_change *change) {
    story *all = context;
    const char *shard = strstr(change->key, ":post:");
    if (shard) {
        char digits[24] = "";
        if (change->after.data && change->after.size < sizeof digits) {
            memcpy(digits, change->after.data, change->after.size);
        }
        uint64_t number = strtoull(digits, NULL, 10);
        size_t index = strtoul(shard + strlen(":post:"), NULL, 16);
        sim_check(index < SEARCHED_SHARDS, "a shard lies where nobody would search for it");
        all->in_shard[index] = number & ~(UINT64_C(1) << 62);
    }
}

/* A query takes time, in which anything can happen, the loss of the whole counter too. */
static void travel(const story *all) {
    if (all->calm) {
        return;
    }
    if (sim_enabled(SIM_EVICTION) && sim_one_in(12)) {
        sim_evict(sim_one_in(3) ? ":feed:" : ":post");
    }
    sim_sleep_us((int64_t)sim_random(0, sim_one_in(4) ? 60000 : 1000));
}

static caskit_status load(void *context, const caskit_bytes *names, size_t count,
                          caskit_shardcounter_rows *rows, caskit_error *error) {
    (void)error;
    story *all = context;
    sim_check(count == 1 && names[0].size == post.size, "asked for a name that nobody has used");
    travel(all);
    if (all->has_row) {
        caskit_shardcounter_rows_add(rows, post, (int64_t)all->row, all->checkpoint);
    }
    void (*deed)(story *) = all->after_load;
    all->after_load = NULL;
    if (deed) {
        deed(all);
    }
    travel(all);
    return CASKIT_OK;
}

static caskit_status list(void *context, const caskit_bytes *after, size_t limit,
                          caskit_shardcounter_rows *rows, caskit_error *error) {
    sim_check(!after && limit > 1, "a sweep went on past the last row");
    return load(context, &post, 1, rows, error);
}

static caskit_status read_cursor(void *context, caskit_shardcounter_rows *rows,
                                 caskit_error *error) {
    (void)error;
    story *all = context;
    caskit_shardcounter_rows_set_cursor(rows, all->cursor);
    travel(all);
    return CASKIT_OK;
}

static void write_row(story *all, const caskit_shardcounter_change *change) {
    uint64_t total = (uint64_t)change->total;
    sim_trace("row %" PRIx64 " becomes %" PRIx64, all->row, total);
    sim_check(change->is_new == !all->has_row && all->row + (uint64_t)change->gain == total,
              "a change does not fit its row");
    sim_check((total & ~all->possible) == 0, "the row counts an add twice");
    sim_check((all->row & ~total) == 0, "the row has fallen");
    all->has_row = true;
    all->row = total;
    (void)snprintf(all->checkpoint, TEXT_SIZE, "%s", change->checkpoint);
}

static uint64_t read_through(story *all, size_t client);

static caskit_status commit(void *context, const char *old_cursor, const char *new_cursor,
                            caskit_shardcounter_change *const *changes, size_t count,
                            caskit_error *error) {
    (void)error;
    story *all = context;
    travel(all);
    if (all->reloads_before_commit && count > 0) {
        all->reloads_before_commit = false;
        sim_evict(sim_one_in(4) ? ":post:" : ":post");
        read_through(all, CLIENTS - 1);
    }
    if (strcmp(old_cursor, all->cursor) != 0) {
        return CASKIT_CONTENTION;
    }
    (void)snprintf(all->cursor, TEXT_SIZE, "%s", new_cursor);
    for (size_t i = 0; i < count; i++) {
        write_row(all, changes[i]);
    }
    travel(all);
    return !all->calm && sim_enabled(SIM_LOST_REPLY) && sim_one_in(6) ? CASKIT_UNAVAILABLE
                                                                      : CASKIT_OK;
}

static void add(story *all, size_t writer) {
    uint64_t bit = UINT64_C(1) << 2 * all->add_count++;
    all->possible |= bit;
    caskit_status status = caskit_shardcounter_add(all->handles[writer], post, (int64_t)bit, NULL);
    sim_trace("add %" PRIx64 ": %s", bit, caskit_status_name(status));
    if (status == CASKIT_OK) {
        all->acknowledged[writer] |= bit;
    } else if (status != CASKIT_OUTCOME_UNKNOWN) {
        all->possible &= ~bit;
    }
}

/* Returns the total, or 0 if there is no answer. */
static uint64_t read_through(story *all, size_t client) {
    uint64_t due = all->acknowledged[0] | all->acknowledged[1];
    caskit_shardcounter_total found = CASKIT_SHARDCOUNTER_TOTAL();
    caskit_status status = caskit_shardcounter_get_or_load(all->handles[client], &all->database,
                                                           &post, 1, &found, NULL);
    uint64_t total = (uint64_t)found.total;
    sim_trace("read %" PRIx64 ": %s", total, caskit_status_name(status));
    sim_check(status == found.status && status != CASKIT_NOT_FOUND && status != CASKIT_STATE_LOST,
              "a miss got past the loader");
    if (status != CASKIT_OK) {
        sim_check(!all->calm, "a read failed with no fault");
        return 0;
    }
    sim_check((total & ~all->possible) == 0, "a read counts an add twice");
    sim_check((all->stored_before & ~total) == 0, "a read lacks the database's total");
    sim_check(!found.behind || !all->calm, "a read is behind with no fault");
    sim_check(sim_lost("") > 0 || found.behind || (due & ~total) == 0,
              "a read lacks an add, and nothing was lost");
    return total;
}

static void write_and_read(void *context, size_t writer) {
    story *all = context;
    for (uint64_t calls = sim_random(1, 6); calls > 0; calls--) {
        if (sim_one_in(3) || all->add_count + 1 >= MAX_ADDS) {
            read_through(all, writer);
        } else {
            add(all, writer);
        }
        sim_sleep_us((int64_t)sim_random(0, 40000));
    }
}

static void keep_syncing(void *context, size_t client) {
    story *all = context;
    for (uint64_t steps = sim_random(1, 3); steps > 0; steps--) {
        caskit_shardcounter_synced synced = CASKIT_SHARDCOUNTER_SYNCED();
        caskit_shardcounter_sync(all->handles[client], &all->database, &all->options, &synced,
                                 NULL);
        all->has_missed |= synced.missed.status != CASKIT_OK && !all->has_row;
        sim_sleep_us((int64_t)sim_random(0, 20000));
    }
}

static void sync_to_the_end(story *all, size_t client) {
    caskit_shardcounter_synced synced = CASKIT_SHARDCOUNTER_SYNCED();
    for (int steps = 0; steps == 0 || synced.more; steps++) {
        sim_check(steps < 4, "a sync does not come to an end");
        sim_ok(caskit_shardcounter_sync(all->handles[client], &all->database, &all->options,
                                        &synced, NULL));
        sim_check(synced.refused == 0 && synced.missed.status == CASKIT_OK,
                  "a counter was refused or missed");
    }
}

static uint64_t surviving(const story *all) {
    uint64_t adds = 0;
    for (size_t i = 0; i < SEARCHED_SHARDS; i++) {
        adds |= all->in_shard[i];
    }
    return adds;
}

static void open_handle(story *all, size_t client) {
    all->clients[client] = sim_client(NULL);
    caskit_shardcounter_options options =
        CASKIT_SHARDCOUNTER_OPTIONS(.shards = sim_random(1, 3), .max_shards = MAX_SHARDS,
                                    .track_changes = client < WRITERS, .buffer_counters = 4);
    sim_ok(caskit_shardcounter_open(&all->handles[client], all->clients[client], "likes", &options,
                                    NULL));
}

static void set_the_scene(story *all) {
    all->database = CASKIT_SHARDCOUNTER_DATABASE(.context = all, .load = load, .list = list,
                                                 .read_cursor = read_cursor, .commit = commit);
    all->options = CASKIT_SHARDCOUNTER_SYNC_OPTIONS(.leave_missing = sim_one_in(4));
    sim_watch(watch_shards, all);
    for (size_t i = 0; i < CLIENTS; i++) {
        open_handle(all, i);
    }
    all->calm = true;
    if (sim_one_in(2)) {
        all->has_row = true;
        all->add_count = all->possible = all->row = 1;
    }
    if (sim_one_in(2)) {
        add(all, 0);
        sync_to_the_end(all, WRITERS);
    }
    all->stored_before = all->row;
    all->calm = false;
}

/* Returns the adds that the feed has been told of. A crash may come between an add and its notice.
 */
static uint64_t close_all(story *all) {
    uint64_t announced = 0;
    for (size_t i = 0; i < CLIENTS; i++) {
        /* The first try may meet a connection that a restart has broken. */
        caskit_shardcounter_flush(all->handles[i], NULL, NULL);
        bool flushed = caskit_shardcounter_close(all->handles[i], NULL) == CASKIT_OK;
        announced |=
            i < WRITERS && flushed && !sim_crashed(all->clients[i]) ? all->acknowledged[i] : 0;
    }
    return announced;
}

SIM_SCENARIO(counter_sync_loses_and_doubles_nothing, .faults = SIM_ALL, .max_skew_ms = 1000) {
    story *all = sim_alloc(sizeof *all);
    set_the_scene(all);
    for (size_t i = 0; i < CLIENTS; i++) {
        sim_spawn(all->clients[i], i < WRITERS ? write_and_read : keep_syncing, all, i);
    }
    sim_spawn(all->clients[0], write_and_read, all, 0);
    sim_run();
    all->calm = true;
    uint64_t announced = close_all(all);

    open_handle(all, 0);
    sync_to_the_end(all, 0);
    sim_check(all->has_missed || (announced & surviving(all) & ~all->row) == 0,
              "the row lacks an add that survives");
    bool all_told = sim_struck(SIM_CRASH | SIM_LATE_REQUEST) == 0;
    sim_check(!all_told || (all->row & ~read_through(all, 0)) == 0, "memcached is behind the row");

    add(all, 0);
    sync_to_the_end(all, 0);
    sim_check((surviving(all) & ~all->row) == 0, "the row lacks an add that came before the last");
    caskit_shardcounter_total live = CASKIT_SHARDCOUNTER_TOTAL();
    sim_ok(caskit_shardcounter_get(all->handles[0], post, &live, NULL));
    sim_check((uint64_t)live.total == all->row, "memcached and the row disagree");
    sim_ok(caskit_shardcounter_close(all->handles[0], NULL));
}

/*
 * The counter is lost between a merge and its commit, and a reader loads it from the old row. No
 * add or sweep follows that would make a syncer look again, so that same step must bring it up.
 */
SIM_SCENARIO(counter_sync_catches_up_a_counter_loaded_before_the_commit, .faults = 0) {
    story *all = sim_alloc(sizeof *all);
    set_the_scene(all);
    all->calm = true;
    add(all, 0);
    sync_to_the_end(all, WRITERS);

    add(all, 1);
    all->reloads_before_commit = true;
    sync_to_the_end(all, WRITERS);
    sim_check(!all->reloads_before_commit && all->row == all->possible, "the add was not synced");
    sim_check(read_through(all, CLIENTS - 1) == all->row, "memcached is behind the row");
    close_all(all);
}

static void sync_an_add_and_load_it_anew(story *all) {
    add(all, 1);
    sync_to_the_end(all, WRITERS);
    sim_evict(":post");
    read_through(all, CLIENTS - 1);
}

/* While a loader holds an old row, the counter gets a newer one, which the old must not replace. */
SIM_SCENARIO(counter_loader_seeds_only_the_counter_that_it_saw, .faults = 0,
             .percent_of_seeds = 20) {
    story *all = sim_alloc(sizeof *all);
    set_the_scene(all);
    all->calm = true;
    add(all, 0);
    sync_to_the_end(all, WRITERS);

    sim_evict(":post");
    all->after_load = sync_an_add_and_load_it_anew;
    read_through(all, 0);
    sim_check(!all->after_load && all->row == all->possible, "the add was not synced");
    sim_check(read_through(all, CLIENTS - 1) == all->row, "memcached is behind the row");
    close_all(all);
}
