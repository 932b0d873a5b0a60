/*
 * The sharded counter. Each add has a bit of its own as its delta, so a total names the adds that
 * are in it, and one that is counted twice carries into a bit that no add has.
 */
#include <sim/sim.h>

#include <caskit/shardcounter.h>

#include <inttypes.h>

#define POST CASKIT_STR("post")

enum {
    CLIENTS = 3,
    MAX_ADDS = 24,
    MAX_MERGES = 64,
};

typedef struct story {
    caskit_shardcounter *handles[CLIENTS];
    bool restores, buffers;
    uint64_t lifetime_ms, most_rest_us;
    size_t add_count;
    uint64_t possible;          /* Adds that have begun, less those that were refused. */
    uint64_t acknowledged;      /* Adds that memcached has taken. */
    uint64_t buffered[CLIENTS]; /* Adds that a buffer has taken. */
    caskit_shardcounter_total merges[MAX_MERGES];
    size_t merge_count;
    caskit_shardcounter_total row; /* The database. */
} story;

static bool has_total(const caskit_shardcounter_total *found) {
    return found->status == CASKIT_OK || found->status == CASKIT_STATE_LOST;
}

static void check_status(caskit_status status) {
    sim_check(status == CASKIT_OK || status == CASKIT_NOT_FOUND ||
                  sim_struck(SIM_ALL & ~SIM_CLOCKS) > 0,
              "%s with no fault", caskit_status_name(status));
}

/* `due` are the adds that had been acknowledged when the call began. */
static void check_total(const story *all, const caskit_shardcounter_total *found, uint64_t due) {
    uint64_t total = (uint64_t)found->total;
    sim_trace("total %" PRIx64 " (%s), due %" PRIx64, total,
              caskit_status_name((caskit_status)found->status), due);
    check_status((caskit_status)found->status);
    sim_check((total & ~all->possible) == 0, "an add was doubled, or applied though refused");
    if (all->lifetime_ms != 0) {
        return;
    }
    sim_check(found->status != CASKIT_STATE_LOST || sim_lost("") > 0, "flagged with no loss");
    /* Two losses can take the whole counter, and a restore clears the flag. */
    bool must_be_whole = sim_lost("") <= (all->restores ? 0 : 1);
    if (must_be_whole && (found->status == CASKIT_OK || found->status == CASKIT_NOT_FOUND)) {
        sim_check((due & ~total) == 0, "an add is missing, and the total is not flagged");
    }
}

static void add(story *all, size_t client) {
    uint64_t bit = UINT64_C(1) << 2 * all->add_count++;
    all->possible |= bit;
    bool buffered = all->buffers && sim_one_in(2);
    caskit_status status = (buffered ? caskit_shardcounter_add_buffered : caskit_shardcounter_add)(
        all->handles[client], POST, (int64_t)bit, NULL);
    sim_trace("add %" PRIx64 ": %s", bit, caskit_status_name(status));
    check_status(status);
    if (status == CASKIT_OK) {
        *(buffered ? &all->buffered[client] : &all->acknowledged) |= bit;
    } else if (status != CASKIT_OUTCOME_UNKNOWN) {
        all->possible &= ~bit;
    }
}

static void note_merge(story *all, const caskit_shardcounter_total *merged) {
    for (size_t i = 0; i < all->merge_count; i++) {
        const caskit_shardcounter_total *other = &all->merges[i];
        if (other->incarnation == merged->incarnation && other->epoch == merged->epoch) {
            sim_check(other->n != merged->n, "two merges have one number");
            int64_t older = other->n < merged->n ? other->total : merged->total;
            int64_t newer = other->n < merged->n ? merged->total : other->total;
            sim_check((older & ~newer) == 0, "a later merge lacks a merged add");
        }
    }
    all->merges[all->merge_count++] = *merged;
}

static void store(caskit_shardcounter_total *row, const caskit_shardcounter_total *merged) {
    bool same_run = merged->epoch == row->epoch && merged->incarnation == row->incarnation;
    if (has_total(merged) &&
        (row->incarnation == 0 || merged->epoch > row->epoch || (same_run && merged->n > row->n))) {
        *row = *merged;
    }
}

/* What docs/shardcounter.md tells a merger to do. */
static void merge(story *all, caskit_shardcounter *likes) {
    uint64_t due = all->acknowledged;
    caskit_shardcounter_total merged = CASKIT_SHARDCOUNTER_TOTAL();
    caskit_shardcounter_merge(likes, POST, &merged, NULL);
    check_total(all, &merged, due);
    if (has_total(&merged)) {
        note_merge(all, &merged);
    }
    store(&all->row, &merged);
    if (all->restores && (has_total(&merged) || merged.status == CASKIT_NOT_FOUND) &&
        (merged.lost || merged.incarnation != all->row.incarnation)) {
        caskit_shardcounter_total row = all->row;
        caskit_shardcounter_restore(likes, POST, row.total, row.epoch + 1, row.incarnation, &merged,
                                    NULL);
        check_total(all, &merged, 0);
        store(&all->row, &merged);
    }
}

static void read_total(const story *all, caskit_shardcounter *likes, bool live) {
    uint64_t due = live ? all->acknowledged : 0;
    caskit_bytes name = POST;
    caskit_shardcounter_total found = CASKIT_SHARDCOUNTER_TOTAL();
    (live ? caskit_shardcounter_get_many : caskit_shardcounter_get_merged)(likes, &name, 1, &found,
                                                                           NULL);
    check_total(all, &found, due);
}

static void act(void *context, size_t client) {
    story *all = context;
    caskit_shardcounter *likes = all->handles[client];
    for (int i = 0; i < 7; i++) {
        uint64_t choice = sim_random(0, 9);
        if (choice < 5 && all->add_count < MAX_ADDS) {
            add(all, client);
        } else if (choice < 7) {
            merge(all, likes);
        } else if (choice < 9) {
            read_total(all, likes, !sim_one_in(3));
        } else {
            check_status(caskit_shardcounter_grow(likes, POST, sim_random(1, 4), NULL));
        }
        sim_sleep_us((int64_t)sim_random(0, all->most_rest_us));
    }
}

static void flush(void *context, size_t client) {
    story *all = context;
    if (caskit_shardcounter_flush(all->handles[client], NULL, NULL) == CASKIT_OK) {
        all->acknowledged |= all->buffered[client];
    }
}

static void play(story *all) {
    caskit_client *clients[CLIENTS];
    all->most_rest_us = sim_one_in(4) ? 800000 : 500;
    for (size_t i = 0; i < CLIENTS; i++) {
        clients[i] = sim_client(NULL);
        caskit_shardcounter_options options =
            CASKIT_SHARDCOUNTER_OPTIONS(.shards = sim_random(1, 2), .max_shards = 4,
                                        .hot_adds_per_s = 1, .lifetime_ms = all->lifetime_ms,
                                        .buffer_ms = 1, .buffer_counters = 1,
                                        .max_touched = sim_random(0, 1));
        sim_ok(caskit_shardcounter_open(&all->handles[i], clients[i], "likes", &options, NULL));
        for (uint64_t threads = sim_random(1, 2); threads > 0; threads--) {
            sim_spawn(clients[i], act, all, i);
        }
    }
    /* The shards alone do not hold a seed, so a base that is lost with one must be flagged. */
    if (sim_one_in(2)) {
        all->row = CASKIT_SHARDCOUNTER_TOTAL();
        sim_ok(caskit_shardcounter_restore(all->handles[0], POST, 1, 1, 0, &all->row, NULL));
        all->add_count = all->possible = all->acknowledged = 1;
    }
    sim_run();
    for (size_t i = 0; i < CLIENTS; i++) {
        if (!sim_crashed(clients[i])) {
            sim_spawn(clients[i], flush, all, i);
        }
    }
    sim_run_calmly();
    caskit_shardcounter *likes;
    sim_ok(caskit_shardcounter_open(&likes, sim_client(NULL), "likes", NULL, NULL));
    read_total(all, likes, true);
    merge(all, likes);
    sim_ok(caskit_shardcounter_close(likes, NULL));
    for (size_t i = 0; i < CLIENTS; i++) {
        caskit_shardcounter_close(all->handles[i], NULL);
    }
}

static story *new_story(void) {
    return sim_alloc(sizeof(story));
}

SIM_SCENARIO(counter_is_right_or_flagged, .faults = SIM_ALL, .max_skew_ms = 3600000) {
    play(new_story());
}

SIM_SCENARIO(counter_restores_nothing_twice, .faults = SIM_ALL) {
    story *all = new_story();
    all->restores = true;
    play(all);
}

/* A handle cannot be closed after a crash in the middle of its flush. */
SIM_SCENARIO(counter_buffers_adds, .faults = SIM_ALL & ~SIM_CRASH, .max_skew_ms = 100) {
    story *all = new_story();
    all->buffers = true;
    play(all);
}

SIM_SCENARIO(counter_expires, .faults = SIM_ALL) {
    story *all = new_story();
    all->lifetime_ms = sim_one_in(2) ? sim_random(1, 10) : sim_random(10, 3000);
    play(all);
}
