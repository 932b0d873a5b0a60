/* Cuts a long batch into parts of bounded size. Each part has pages of its own, so that the batch
 * still reads and writes each page once. Pure. */
#ifndef BLOOM_PARTS_H
#define BLOOM_PARTS_H

#include "entries.h"

#include <stdbool.h>

enum {
    /* A part takes 32 bytes for each of these. */
    PART_ITEMS = 1 << 21,
    /* The most items that one `bloom_parts` takes. Each costs a byte. */
    MAX_PARTED_ITEMS = 1 << 28,
};

typedef struct bloom_parts {
    const caskit_bytes *items;
    size_t count;
    uint32_t pages;
    size_t room;          /* The most entries in a part. */
    bloom_entry *entries; /* Those of the present part, and `room` more to sort them in. */

    uint8_t *ranges; /* Which range of pages each item is in. NULL if one part holds all. */
    size_t range_count;
    size_t range; /* With `next`, where the search for entries goes on. */
    size_t next;
    bloom_entry pair[2]; /* A single item needs no allocation. */
} bloom_parts;

/* `room` is PART_ITEMS, unless a test wants less. False when out of memory. */
bool caskit__parts_begin(bloom_parts *parts, const caskit_bytes *items, size_t count,
                         uint32_t pages, size_t room);

/* Fills `entries`, whose indexes count from the first item of the batch. The items of one page come
 * in their order. Returns how many, and 0 at the end. */
size_t caskit__parts_next(bloom_parts *parts);

void caskit__parts_end(bloom_parts *parts);

#endif
