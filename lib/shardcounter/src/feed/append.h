/* Gets one notice into the change feed. */
#ifndef CASKIT_SHARDCOUNTER_FEED_APPEND_H
#define CASKIT_SHARDCOUNTER_FEED_APPEND_H

#include <caskit-private/call.h>

#include <stdatomic.h>

enum {
    /* Names are put into one notice until it has this size. */
    NOTICE_SIZE = 60000
};

typedef struct feed_keys {
    ck_key family;
    /* A bit for each key that was found full, below the second in which it was. */
    _Atomic uint64_t full;
} feed_keys;

void caskit__feed_key(ck_key *key, const feed_keys *keys, size_t index);

/* A notice may land twice, which does no harm. */
caskit_status caskit__feed_append(feed_keys *keys, ck_call *call, caskit_bytes notice);

#endif
