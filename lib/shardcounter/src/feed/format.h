/*
 * The change feed: a few keys, to which writers append the names of counters that they have added
 * to. Offsets count all bytes since a key was made, also those that have been removed. Pure.
 */
#ifndef CASKIT_SHARDCOUNTER_FEED_FORMAT_H
#define CASKIT_SHARDCOUNTER_FEED_FORMAT_H

#include "name_list.h"

enum {
    FEED_KEYS = 8,
    /* Under memcached's usual limit for an item. */
    MAX_FEED_SIZE = 1000000,
    /* A notice covers the adds to its counters that end within this time of its sending, since a
     * syncer that reads it lets longer pass before it looks at them. */
    NOTICE_COVERS_US = 20000,
    /* So does a missing key for the whole family, since a syncer sweeps when it is there again. */
    ABSENCE_COVERS_US = 100000,
};

typedef struct feed_position {
    uint64_t origin; /* Drawn when the key was made. 0 for no key. */
    uint64_t offset;
} feed_position;

typedef struct feed_value {
    uint64_t origin;
    uint64_t since; /* Every name from this offset on is among the notices. */
    uint64_t start; /* The offset of the first of them. */
    caskit_bytes notices;
} feed_value;

/* What some notices say. Zeroed is empty. */
typedef struct feed_news {
    name_list names;
    bool incomplete; /* Notices are missing. */
    bool any;
    int64_t oldest_ms;
} feed_news;

bool caskit__feed_decode(feed_value *feed, caskit_bytes stored);
void caskit__feed_encode(ck_buffer *out, const feed_value *feed);

/* With no names, it says that its writer has dropped some. */
void caskit__notice_encode(ck_buffer *out, int64_t time_ms, const caskit_bytes *names,
                           size_t count);

feed_position caskit__feed_end(const feed_value *feed);

/* Adds what came after `position` to the news, which borrow from the feed. False for damage. */
bool caskit__feed_read(const feed_value *feed, feed_position position, feed_news *news);

/* Removes what came before `position`, and returns the number of bytes. */
size_t caskit__feed_trim(feed_value *feed, feed_position position);

/* Encodes the feed with each name once. Readers then take all of it as new. */
void caskit__feed_compact(ck_buffer *out, const feed_value *feed);

#endif
