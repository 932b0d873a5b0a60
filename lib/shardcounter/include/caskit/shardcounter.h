/*
 * Signed 64-bit counters that take adds at any rate, and whose totals end up in a database.
 *
 * Promises. An add to a live counter is one `incr`, and never conflicts with another. If its
 * reply is lost, the status is CASKIT_OUTCOME_UNKNOWN and it is not sent again. A counter starts
 * with one shard and gets more when it is hot. A merge neither loses nor doubles an add, with live
 * writers, other mergers, or a crash at any step, and numbers its total with a rising (epoch, n).
 *
 * Eviction and restart. A lost shard costs only its adds since the last merge. After that, or
 * after the loss of the base beside a surviving shard, every total comes with CASKIT_STATE_LOST
 * until a restore. A counter that vanishes whole is not found, and an add starts it again under a
 * new incarnation and epoch 0.
 *
 * Threads and fork. A handle serves any number of threads, and both sides of a fork. A child
 * inherits neither buffered adds nor touched counters.
 *
 * Round trips. Add: one; two to four to create a counter, or up to eight with a lifetime; two more,
 * at most once a second, to look after a busy one. Buffered add: none. Flush: two, or one within a
 * second of such a flush. An add or a flush that takes over 20 ms needs one more to tell a syncer.
 * Get: one, or two for a counter that is missing or whose shards the handle does not know yet, and
 * one more to confirm a loss. Merged totals: one. Merge: four. One covers 1,000 keys.
 */
#ifndef CASKIT_SHARDCOUNTER_H
#define CASKIT_SHARDCOUNTER_H

#include <caskit/core.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CASKIT_SHARDCOUNTER_MAX_SHARDS 64
/* The largest delta either way: 10^15. */
#define CASKIT_SHARDCOUNTER_MAX_DELTA INT64_C(1000000000000000)
/* For `buffer_counters` and `max_touched`. */
#define CASKIT_SHARDCOUNTER_MAX_LOCAL 16777216

/* The bits of `lost`. */
#define CASKIT_SHARDCOUNTER_LOST_SHARD 1U
#define CASKIT_SHARDCOUNTER_LOST_BASE 2U

/* A family of named counters. */
typedef struct caskit_shardcounter caskit_shardcounter;

typedef struct caskit_shardcounter_options {
    size_t struct_size;
    /* The counters that this handle adds to get at least this many shards. Default 1. */
    uint64_t shards;
    /* Heat raises the number up to this; make it equal to `shards` to fix the number. Default 16,
     * or `shards` if that is more. Above 16, give all handles of the family the same. */
    uint64_t max_shards;
    /* A counter whose shards each take this many adds a second is hot. Default 10,000. */
    uint64_t hot_adds_per_s;
    /* A counter ends this long after its first add; 0 has no end. Give all handles that add to
     * the family the same. Each then reads a counter before its first add to it. Over 29 days, the
     * keys stay until they are evicted. */
    uint64_t lifetime_ms;
    /* The age at which a buffered add flushes the buffer. Default 1,000. */
    uint64_t buffer_ms;
    /* The buffer's room, with 64 bytes of name a counter on average. Default 16,384. */
    uint64_t buffer_counters;
    /* The same for touched counters; 0 keeps no track of them. When there is no room, an add to
     * one more counter fails with CASKIT_OVER_LIMIT. */
    uint64_t max_touched;
    /* A handle tells a syncer of its adds once it finds that the family has one, for which it looks
     * up to ten times a second, within an add's own wait. With 1 it does so from the start. */
    uint64_t track_changes;
} caskit_shardcounter_options;
#define CASKIT_SHARDCOUNTER_OPTIONS(...) CASKIT_STRUCT(caskit_shardcounter_options, __VA_ARGS__)

/* The fields after `status` are 0 unless it is CASKIT_OK or CASKIT_STATE_LOST. */
typedef struct caskit_shardcounter_total {
    size_t struct_size;
    uint32_t status; /* A caskit_status. With CASKIT_STATE_LOST, `total` is what is left. */
    uint32_t lost;   /* What was lost since the last restore. */
    int64_t total;
    uint64_t epoch; /* That of the last restore; 0 without one. */
    uint64_t n;     /* Merges in this epoch. */
    uint64_t incarnation;
    uint64_t shards;
    int64_t expires_at_ms; /* 0 for never. */
    /* 1 if a server is down and the total is its row's, which may lack the latest adds. */
    uint64_t behind;
} caskit_shardcounter_total;
#define CASKIT_SHARDCOUNTER_TOTAL() CASKIT_STRUCT(caskit_shardcounter_total, )

/* Numbers of sums, each being what the buffer held for one counter. */
typedef struct caskit_shardcounter_flushed {
    size_t struct_size;
    uint64_t sent;
    uint64_t kept;    /* Certainly not applied, and still in the buffer. */
    uint64_t unknown; /* Dropped, since the reply was lost; also in flushes by age or size. */
} caskit_shardcounter_flushed;
#define CASKIT_SHARDCOUNTER_FLUSHED() CASKIT_STRUCT(caskit_shardcounter_flushed, )

/* Makes no round trip. Families of different names share nothing. */
CASKIT_API caskit_status caskit_shardcounter_open(caskit_shardcounter **counters,
                                                  caskit_client *client, const char *family,
                                                  const caskit_shardcounter_options *options,
                                                  caskit_error *error);

/* Flushes, frees the handle whatever comes of that, and returns the status of the flush. */
CASKIT_API caskit_status caskit_shardcounter_close(caskit_shardcounter *counters,
                                                   caskit_error *error);

/* Creates the counter if need be, for which the servers of its base and its shard 0 are enough. A
 * shard holds up to 2^61 either way. A notice that the change feed cannot take does not fail the
 * add: it goes out with the handle's next add, flush or close. */
CASKIT_API caskit_status caskit_shardcounter_add(caskit_shardcounter *counters, caskit_bytes name,
                                                 int64_t delta, caskit_error *error);

/* Creates the counter if need be, and raises its number of shards. It never lowers it. */
CASKIT_API caskit_status caskit_shardcounter_grow(caskit_shardcounter *counters, caskit_bytes name,
                                                  uint64_t shards, caskit_error *error);

/* Adds in the process, and flushes if the buffer is old or full. Totals do not show the delta
 * until then, and a crash loses it. On failure the delta is not taken. That flush keeps to one
 * deadline, and leaves in the buffer what it had no time for. */
CASKIT_API caskit_status caskit_shardcounter_add_buffered(caskit_shardcounter *counters,
                                                          caskit_bytes name, int64_t delta,
                                                          caskit_error *error);

/* Sends what is buffered. Returns CASKIT_OUTCOME_UNKNOWN if any sum has been dropped since the
 * last call, or else why one was kept, or else CASKIT_UNAVAILABLE if the change feed is still owed
 * a notice. `flushed` may be NULL. */
CASKIT_API caskit_status caskit_shardcounter_flush(caskit_shardcounter *counters,
                                                   caskit_shardcounter_flushed *flushed,
                                                   caskit_error *error);

/* The live total, with every add that ended before the call. Returns `total->status`. */
CASKIT_API caskit_status caskit_shardcounter_get(caskit_shardcounter *counters, caskit_bytes name,
                                                 caskit_shardcounter_total *total,
                                                 caskit_error *error);

/* Records the live total in the base under the next `n`. Returns `total->status`. After any
 * failure it can be repeated. */
CASKIT_API caskit_status caskit_shardcounter_merge(caskit_shardcounter *counters, caskit_bytes name,
                                                   caskit_shardcounter_total *total,
                                                   caskit_error *error);

/*
 * The calls for many counters fill a total for each name; only the first needs its `struct_size`
 * set. They return CASKIT_OUTCOME_UNKNOWN if any counter has it, or else the first failure, or
 * else CASKIT_STATE_LOST if any has that. A counter that is not found is no failure.
 */
CASKIT_API caskit_status caskit_shardcounter_get_many(caskit_shardcounter *counters,
                                                      const caskit_bytes *names, size_t count,
                                                      caskit_shardcounter_total *totals,
                                                      caskit_error *error);
CASKIT_API caskit_status caskit_shardcounter_merge_many(caskit_shardcounter *counters,
                                                        const caskit_bytes *names, size_t count,
                                                        caskit_shardcounter_total *totals,
                                                        caskit_error *error);

/* The totals as of the last merge or restore. */
CASKIT_API caskit_status caskit_shardcounter_get_merged(caskit_shardcounter *counters,
                                                        const caskit_bytes *names, size_t count,
                                                        caskit_shardcounter_total *totals,
                                                        caskit_error *error);

/* Any status but CASKIT_OK leaves the counter touched. It may use the handle, but not to merge
 * the touched counters. Its arguments are lent until it returns. */
typedef caskit_status (*caskit_shardcounter_merged_fn)(void *context, caskit_bytes name,
                                                       const caskit_shardcounter_total *total);

/* Merges the counters that this process has added to since it last merged them here, and passes on
 * each total, also one that is flagged or not found. A counter whose merge fails stays touched,
 * and the call returns such a failure or that of `on_merged`. It needs `max_touched`. */
CASKIT_API caskit_status caskit_shardcounter_merge_touched(caskit_shardcounter *counters,
                                                           caskit_shardcounter_merged_fn on_merged,
                                                           void *context, caskit_error *error);

/*
 * Seeds a counter with the total that a database holds, under `epoch`, and clears its flags. Adds
 * that cannot be in `seed` are kept. `incarnation` is that of the merge that gave `seed`; with 0
 * in its place, only the adds since the counter's last merge are kept.
 *
 * If the counter has that epoch already nothing changes, so the call can be repeated; a higher one
 * gives CASKIT_MISMATCH. `total`, which may be NULL, gets the merged total.
 */
CASKIT_API caskit_status caskit_shardcounter_restore(caskit_shardcounter *counters,
                                                     caskit_bytes name, int64_t seed,
                                                     uint64_t epoch, uint64_t incarnation,
                                                     caskit_shardcounter_total *total,
                                                     caskit_error *error);

#ifdef __cplusplus
}
#endif

#endif
