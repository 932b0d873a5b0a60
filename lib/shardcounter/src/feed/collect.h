/*
 * A syncer's side of the change feed: reads what is new, and keeps the keys present and short.
 *
 * It learns that a server has lost its values from the feed keys on it. A server that holds none of
 * those gets a witness: a key with random bytes, which are drawn anew when it is missing.
 */
#ifndef CASKIT_SHARDCOUNTER_FEED_COLLECT_H
#define CASKIT_SHARDCOUNTER_FEED_COLLECT_H

#include "feed/append.h"
#include "feed/format.h"

/* Set `also`, set `ends` to what the table has taken for good, and zero the rest. */
typedef struct feed_poll {
    ck_item *also; /* The caller's, which is read in the same wait. */
    feed_news news;
    feed_position ends[FEED_KEYS]; /* A key that could not be read stays where it was. */
    bool raced; /* A writer made a key first, or the servers changed: read again. */
    bool has_witnesses;
    uint64_t witnesses; /* A digest that changes when any of them does, and is 0 for none. */
    struct polled_key *keys;
    size_t key_count;
} feed_poll;

/* A failure leaves the news of the other keys. */
caskit_status caskit__feed_collect(feed_poll *polled, caskit_client *client, const feed_keys *keys,
                                   caskit_error *error);

void caskit__feed_poll_free(feed_poll *polled);

#endif
