/* Items as the filter sees them: hashed once, and grouped by page. Pure. */
#ifndef BLOOM_ENTRIES_H
#define BLOOM_ENTRIES_H

#include <caskit/base.h>

typedef struct bloom_entry {
    uint64_t seed; /* Gives the item's bits in each layer. */
    uint32_t page;
    uint32_t index; /* Of the item, and of its answer. */
} bloom_entry;

void caskit__entries_hash(bloom_entry *entries, const caskit_bytes *items, size_t count,
                          uint32_t pages);

/* Orders them by page, and within a page as they were. `spare` has room for as many. Returns the
 * one of the two arrays that holds the result. */
bloom_entry *caskit__entries_group(bloom_entry *entries, bloom_entry *spare, size_t count,
                                   uint32_t pages);

#endif
