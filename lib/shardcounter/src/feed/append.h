/* Gets one notice into the change feed. */
#ifndef CASKIT_SHARDCOUNTER_FEED_APPEND_H
#define CASKIT_SHARDCOUNTER_FEED_APPEND_H

#include <caskit-private/commands.h>

#include <stdatomic.h>

enum {
    /* Names are put into one notice until it has this size. */
    NOTICE_SIZE = 60000
};

typedef struct feed_keys {
    ck_key family;
    /* Each has a bit for each key, below the number of the period in which that was found out. */
    _Atomic uint64_t full;          /* Passed over for the rest of the second. */
    _Atomic uint64_t uncompactable; /* Not read again for the rest of the minute. */
    atomic_bool size_check_is_due;
} feed_keys;

void caskit__feed_key(ck_key *key, const feed_keys *keys, size_t index);

/* The index of the key that is best sent with an add to `added`: the first whose turn it is on that
 * server, which then takes both in one write, or else on any that answers. */
size_t caskit__feed_key_near(ck_key *key, feed_keys *keys, const caskit_client *client,
                             const ck_key *added);

/* Now and then a notice of this size must go through caskit__feed_append, to check a key's size. */
bool caskit__feed_takes_plain_append(feed_keys *keys, const caskit_client *client, size_t size);

/* A notice may land twice, which does no harm. */
caskit_status caskit__feed_append(feed_keys *keys, ck_call *call, caskit_bytes notice);

#endif
