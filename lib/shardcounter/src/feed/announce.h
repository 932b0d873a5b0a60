/* Tells the change feed of adds, and remembers the names that it could not yet be told. */
#ifndef CASKIT_SHARDCOUNTER_FEED_ANNOUNCE_H
#define CASKIT_SHARDCOUNTER_FEED_ANNOUNCE_H

#include "amount_table.h"
#include "feed/append.h"

#include <caskit/shardcounter.h>

typedef struct feed_writer {
    bool is_on; /* The handle tracks changes. */
    feed_keys keys;
    amount_table_home backlog;
    atomic_bool has_backlog;
    atomic_bool dropped_names; /* The backlog had no room, and the feed is yet to hear of that. */
} feed_writer;

caskit_status caskit__feed_writer_open(feed_writer *writer, const caskit_client *client,
                                       const char *family,
                                       const caskit_shardcounter_options *options,
                                       caskit_error *error);

/* Call it after the adds, so that a syncer which reads the notice finds them. It cannot fail, and
 * leaves the call's error alone. */
void caskit__announce(feed_writer *writer, ck_call *call, const caskit_bytes *names, size_t count);

caskit_status caskit__announce_backlog(feed_writer *writer, caskit_client *client,
                                       caskit_error *error);

#endif
