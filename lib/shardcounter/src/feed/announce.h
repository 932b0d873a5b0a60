/*
 * Tells the change feed of adds, and remembers the names that it could not yet be told. A handle
 * that has not seen a feed looks for one instead, with a `touch`.
 */
#ifndef CASKIT_SHARDCOUNTER_FEED_ANNOUNCE_H
#define CASKIT_SHARDCOUNTER_FEED_ANNOUNCE_H

#include "amount_table.h"
#include "feed/append.h"

#include <caskit/shardcounter.h>

typedef struct feed_writer {
    bool is_barred;                 /* Its counters have a lifetime. */
    atomic_bool is_on;              /* It was told to track changes, or has seen a feed. */
    _Atomic int64_t quiet_until_us; /* Otherwise, adds that end by then need no look. */
    atomic_uint key_to_try;         /* The one that a look begins with. */
    feed_keys keys;
    amount_table_home backlog;
    atomic_bool has_backlog;
    atomic_bool dropped_names; /* The backlog had no room, and the feed is yet to hear of that. */
} feed_writer;

caskit_status caskit__feed_writer_open(feed_writer *writer, const caskit_client *client,
                                       const char *family,
                                       const caskit_shardcounter_options *options,
                                       caskit_error *error);

/* A notice, or a look for the feed, that goes out in the same wait as its adds. If they end too
 * late for it to cover them, they are announced again. A NULL `writer` stands for none. */
typedef struct herald {
    feed_writer *writer;
    bool is_due; /* The request is yet to be sent. */
    bool is_sent;
    bool may_create;    /* The counter may have yet to be made, which takes further waits. */
    bool has_left_time; /* For those, since it went to a server that the adds do not need. */
    int64_t sent_at_us;
    int64_t covers_until_us;
    ck_request request;
    ck_buffer notice;
    ck_key key;
} herald;

/* `told_until_us` is how long an earlier notice covers these names, or 0. */
void caskit__herald_begin(herald *self, feed_writer *writer, ck_call *call,
                          const caskit_bytes *names, size_t count, int64_t told_until_us);

/* As caskit__execute_many, with the herald's request if that is due. `self` may be NULL. */
void caskit__execute_heralded(ck_call *call, herald *self, ck_request_list batch);

/* Takes the names that may have been added to, and returns the new `told_until_us`. It leaves the
 * call's error alone. */
int64_t caskit__herald_end(herald *self, ck_call *call, const caskit_bytes *names, size_t count);

caskit_status caskit__announce_backlog(feed_writer *writer, caskit_client *client,
                                       caskit_error *error);

#endif
