/* A syncer's side of the change feed: reads what is new, and keeps the keys present and short. */
#ifndef CASKIT_SHARDCOUNTER_FEED_COLLECT_H
#define CASKIT_SHARDCOUNTER_FEED_COLLECT_H

#include "feed/append.h"
#include "feed/format.h"

/* Zeroed is empty. */
typedef struct feed_poll {
    feed_news news;
    feed_position ends[FEED_KEYS]; /* A key that could not be read stays where it was. */
    bool raced; /* A writer made a key first, or the servers changed: read again. */
    bool has_witnesses;
    uint64_t witnesses; /* Their digest. */
    ck_key keys[FEED_KEYS];
    ck_item items[FEED_KEYS];
} feed_poll;

/* `stored` is what the table has taken for good. A failure leaves the news of the other keys. */
caskit_status caskit__feed_collect(feed_poll *polled, caskit_client *client, const feed_keys *keys,
                                   const feed_position stored[FEED_KEYS], caskit_error *error);

void caskit__feed_poll_free(feed_poll *polled);

#endif
