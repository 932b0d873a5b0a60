/* The values that one session read back last, with their tokens, within a budget of bytes. */
#ifndef CASKIT_CACHE_H
#define CASKIT_CACHE_H

#include <caskit-private/call.h>

/* Zeroed is empty. */
typedef struct ck_cache {
    struct ck_cached **slots;
    size_t bytes;
    size_t hand;
} ck_cache;

/* Moves the item's value into the cache, if there is memory for it. */
void caskit__cache_put(ck_cache *cache, ck_item *item, int64_t read_at_us, uint64_t budget);

/* Moves the value of `item->key` out of the cache into an item that holds none. */
bool caskit__cache_take(ck_cache *cache, ck_item *item, int64_t *read_at_us);

void caskit__cache_free(ck_cache *cache);

#endif
