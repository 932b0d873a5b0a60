/*
 * An ID generator.
 *
 * Promises. IDs are positive, fit 63 bits (or 53), and never repeat under one name. Where that
 * cannot be assured, a call waits or fails. IDs rise within one handle, and there are gaps.
 *
 * Eviction and restart. One of two guards keeps IDs apart through any run of them.
 * - The clock guard, the default, needs no storage. It assumes that all wall clocks, backward steps
 *   included, agree within `max_skew_ms`. A name that is new or lost gives no ID for that long, so
 *   a call may take twice `max_skew_ms` beyond the client's time-out. IDs sort roughly by time.
 * - The durable guard gives small numbers and assumes nothing of clocks. It takes ranges from your
 *   callback or from a file, and shares them out through memcached.
 *
 * A wrong clock. A host that is over `max_jump_ms` ahead of the servers' clocks gets no clock IDs,
 * nor does one that far behind them while the name is new or lost. If IDs have run ahead all the
 * same, `clock_offset_ms` lets all hosts go on from there.
 *
 * An outage. A handle goes on until its block ends, and with `spare_ids` for that many more.
 *
 * Threads and fork. A handle serves any number of threads, and both sides of a fork. A child does
 * not inherit reserved IDs.
 *
 * Round trips. None for most IDs, and no system call or mutex either: a handle reserves blocks,
 * which grow with demand. One or two for a block. Under the clock guard a block is dropped after
 * 1 s, so the first ID after a pause costs a block. One more, for the server's clock, if the name
 * is new, lost, or idle for `max_jump_ms`.
 */
#ifndef CASKIT_IDGEN_H
#define CASKIT_IDGEN_H

#include <caskit/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * A clock ID is the milliseconds since 2025-01-01T00:00:00Z, shifted left.
 *
 *   bits  shift  most IDs a second  last day
 *   63    20     1,048,576,000      2303-09-28
 *   53    12     4,096,000          2094-09-07
 */
#define CASKIT_IDGEN_EPOCH_MS INT64_C(1735689600000)

#define CASKIT_IDGEN_MAX_SKEW_MS 3600000
/* The most for `max_block`, `range_size` and `spare_ids`. */
#define CASKIT_IDGEN_MAX_BLOCK UINT64_C(1000000000)

typedef struct caskit_idgen caskit_idgen;

/* Sets `*first` to the first of `count` numbers that it has recorded for good as used. Each range
 * must lie above all earlier ones, from any process. On failure, return any other status than
 * CASKIT_OK, with the cause in `error->message`. A handle makes one such call at a time, outside
 * its deadline. The function must not use the handle. */
typedef caskit_status (*caskit_idgen_range_fn)(void *context, uint64_t count, uint64_t *first,
                                               caskit_error *error);

/* All handles of a name must agree on `bits`, the guard and `max_skew_ms`, or they get
 * CASKIT_MISMATCH. `take_range` or `state_file` chooses the durable guard. */
typedef struct caskit_idgen_options {
    size_t struct_size;
    uint64_t bits;        /* 63, the default, or 53, which JSON readers keep exact. */
    uint64_t max_skew_ms; /* Only for the clock guard. Default 500. */
    /* The most IDs that a handle reserves at once. Default 4,194,304, or 65,536 for clock IDs of
     * 53 bits. */
    uint64_t max_block;

    caskit_idgen_range_fn take_range;
    void *range_context;
    /* For a single host. It is created at first use. One that is damaged or not writable is
     * CASKIT_IO_ERROR or CASKIT_CORRUPT_VALUE. One that is missing or behind, while memcached or
     * the handle knows of IDs from it, is CASKIT_STATE_LOST. */
    const char *state_file;
    uint64_t start;      /* Only with `state_file`: no ID is below it. Default 1. */
    uint64_t range_size; /* Only for the durable guard: the least to take at once. Default 1,000. */

    /* Only for the clock guard: how far this host's clock may be from the server's. Default 5
     * minutes; CASKIT_MAX_DURATION_MS turns the check off. Time for which this host was suspended
     * is allowed for. A `wall_clock_us` hook is checked only for being far past the last ID. */
    uint64_t max_jump_ms;
    /* Only for the clock guard: added to the time in each ID, to get past IDs from a wrong clock.
     * Give all handles of a name the same, and never lower it. */
    uint64_t clock_offset_ms;
    /* Keep this many IDs reserved beyond the block, to hand out while memcached fails. Clock IDs
     * among them are as old as their reservation, and may be at most a quarter of those that fit in
     * `max_skew_ms`. Default 0. */
    uint64_t spare_ids;
} caskit_idgen_options;
#define CASKIT_IDGEN_OPTIONS(...) CASKIT_STRUCT(caskit_idgen_options, __VA_ARGS__)

typedef struct caskit_idgen_info {
    size_t struct_size;
    uint64_t bits;
    uint64_t max_skew_ms; /* 0 for the durable guard. */
    uint64_t next;        /* The first ID that no handle has reserved; 0 just after a loss. */
    /* Clock guard: how far the time in `next` is ahead of this host's clock, or 0. */
    uint64_t ahead_ms;
} caskit_idgen_info;
#define CASKIT_IDGEN_INFO() CASKIT_STRUCT(caskit_idgen_info, )

/* Makes no round trip. IDs of different names may be equal. */
CASKIT_API caskit_status caskit_idgen_open(caskit_idgen **ids, caskit_client *client,
                                           const char *name, const caskit_idgen_options *options,
                                           caskit_error *error);
CASKIT_API void caskit_idgen_close(caskit_idgen *ids);

/* After a failure `*id` is 0, and it is always safe to try again. */
CASKIT_API caskit_status caskit_idgen_next(caskit_idgen *ids, uint64_t *id, caskit_error *error);

/* Fills `batch` with `count` rising IDs. Each block has a deadline of its own. After a failure,
 * the places that got no ID are 0. */
CASKIT_API caskit_status caskit_idgen_next_many(caskit_idgen *ids, uint64_t *batch, size_t count,
                                                caskit_error *error);

/* What memcached has for the name, whatever the handle's settings. It takes no ID, and is
 * CASKIT_NOT_FOUND if the name is new or lost. */
CASKIT_API caskit_status caskit_idgen_inspect(caskit_idgen *ids, caskit_idgen_info *info,
                                              caskit_error *error);

/* The time of a clock ID, in milliseconds since 1970. By the clock of the host that took the ID,
 * it is at most about 1 s before that moment and `max_skew_ms` after it. It includes any
 * `clock_offset_ms`, and a spare ID may be older. `bits` is as in the options. */
CASKIT_API caskit_status caskit_idgen_time_ms(uint64_t id, uint64_t bits, int64_t *time_ms,
                                              caskit_error *error);

#ifdef __cplusplus
}
#endif

#endif
