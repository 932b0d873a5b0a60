/* The values that one session read back last, with their tokens, within a budget of bytes. */
#ifndef CASKIT_UPDATE_CACHE_H
#define CASKIT_UPDATE_CACHE_H

#include "exchange/session.h"

#include <caskit-private/commands.h>

typedef struct ck_cache {
    ck_attachment attachment;
    uint64_t budget; /* 0 for no cache. */
    struct ck_cached **slots;
    size_t bytes;
    size_t hand;
    ck_buffer bodies[2]; /* Steps write into these in turn. */
} ck_cache;

/* That of the call's session, which it takes if need be. */
caskit_status caskit__cache_of(ck_call *call, ck_cache **cache);

/* Moves the item's value into the cache, if there is memory for it. */
void caskit__cache_put(ck_cache *cache, ck_item *item, int64_t read_at_us);

/* Moves the value of `item->key` out of the cache into an item that holds none. */
bool caskit__cache_take(ck_cache *cache, ck_item *item, int64_t *read_at_us);

#endif
