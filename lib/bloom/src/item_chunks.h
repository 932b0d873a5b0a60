/* Cuts a long batch into chunks of bounded size. Each chunk has pages of its own, so that the batch
 * still reads and writes each page once. Pure. */
#ifndef BLOOM_ITEM_CHUNKS_H
#define BLOOM_ITEM_CHUNKS_H

#include "entries.h"

#include <stdbool.h>

enum {
    /* A chunk takes 32 bytes for each of these. */
    ITEM_CHUNK_SIZE = 1 << 21,
    /* The most items that one `item_chunks` takes. Each costs a byte. */
    MAX_CHUNKED_ITEMS = 1 << 28,
};

typedef struct item_chunks {
    const caskit_bytes *items;
    size_t count;
    uint32_t pages;
    size_t room;          /* The most entries in a chunk. */
    bloom_entry *entries; /* Those of the present chunk, and `room` more to sort them in. */

    uint8_t *ranges; /* Which range of pages each item is in. NULL if one chunk holds all. */
    size_t range_count;
    size_t range; /* With `next`, where the search for entries goes on. */
    size_t next;
    bloom_entry pair[2]; /* A single item needs no allocation. */
} item_chunks;

/* `room` is ITEM_CHUNK_SIZE, unless a test wants less. False when out of memory. */
bool caskit__item_chunks_begin(item_chunks *chunks, const caskit_bytes *items, size_t count,
                               uint32_t pages, size_t room);

/* Fills `entries`, whose indexes count from the first item of the batch. The items of one page come
 * in their order. Returns how many, and 0 at the end. */
size_t caskit__item_chunks_next(item_chunks *chunks);

void caskit__item_chunks_end(item_chunks *chunks);

#endif
