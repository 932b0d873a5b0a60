/* The inside of a handle, and what its files offer each other. */
#ifndef CASKIT_SHARDCOUNTER_HANDLE_H
#define CASKIT_SHARDCOUNTER_HANDLE_H

#include "amount_table.h"
#include "feed/announce.h"
#include "routes.h"
#include "statuses.h"

#include <caskit-private/checks.h>

#include <inttypes.h>

enum {
    DEFAULT_MAX_SHARDS = 16
};

/* The counters that flushes have read lately, as one bit for each hash of a name. */
typedef struct name_bits {
    uint64_t words[1024];
} name_bits;

typedef struct add_buffer {
    amount_table sums;
    int64_t since_us;           /* Its age counts from here. */
    int64_t trusted_until_us;   /* Until then a flush need not read its counters first. */
    caskit_error flush_failure; /* Why the last flush sent nothing at all. */
    uint64_t unknown;           /* Sums dropped since a flush last reported any. */
    caskit_error doubt;         /* Why. */
    name_bits checked;          /* Only for the one thread that is flushing. */
} add_buffer;

struct caskit_shardcounter {
    caskit_client *client;
    caskit_shardcounter_options options; /* With the defaults filled in. */
    ck_key family;
    ck_process_local routes;
    ck_process_local recounts;
    amount_table_home buffer;
    amount_table_home touched;
    atomic_bool expects_new; /* The last add to a counter that it did not know had to create it. */
    feed_writer feed;
};

/* Inline, since a buffered add costs little more than these. */
static inline caskit_status check_handle(const caskit_shardcounter *counters, caskit_error *error) {
    return ck_check_given(counters, "handle of the counters", error);
}

static inline caskit_status check_counter(const caskit_shardcounter *counters, caskit_bytes name,
                                          caskit_error *error) {
    CK_TRY(check_handle(counters, error));
    return caskit__check_name(name, "counter's name", error);
}

static inline caskit_status check_can_persist(const caskit_shardcounter *counters,
                                              caskit_error *error) {
    CK_TRY(check_handle(counters, error));
    return counters->options.lifetime_ms ? CK_INVALID(error, NO_LIFETIME_IN_A_DATABASE) : CASKIT_OK;
}

static inline bool delta_fits(int64_t delta) {
    return delta >= -CASKIT_SHARDCOUNTER_MAX_DELTA && delta <= CASKIT_SHARDCOUNTER_MAX_DELTA;
}

static inline caskit_status check_add(const caskit_shardcounter *counters, caskit_bytes name,
                                      int64_t delta, caskit_error *error) {
    if (!delta_fits(delta)) {
        return CK_INVALID(error, "the delta %" PRId64 " is over the limit of 10^15 either way",
                          delta);
    }
    return check_counter(counters, name, error);
}

/* How many shards to look for where no base says how many there are. */
static inline size_t shards_sought(const caskit_shardcounter *counters) {
    return CK_MAX(counters->options.max_shards, DEFAULT_MAX_SHARDS);
}

/* For a name that has been checked. */
static inline void counter_key(ck_key *key, const caskit_shardcounter *counters,
                               caskit_bytes name) {
    caskit__key_member(key, &counters->family, name, "", NULL);
}

#endif
