#include "entries.h"

#include <caskit-private/hash.h>

enum {
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS,
};

/* floor(hash * pages / 2^64), which needs no division. */
static uint32_t page_of(uint64_t hash, uint32_t pages) {
    return (uint32_t)(((hash >> 32) * pages + ((hash & UINT32_MAX) * pages >> 32)) >> 32);
}

void caskit__entries_hash(bloom_entry *entries, const caskit_bytes *items, size_t count,
                          uint32_t pages) {
    for (size_t i = 0; i < count; i++) {
        ck_hash hash = caskit__hash(items[i]);
        entries[i] = (bloom_entry){hash.high, page_of(hash.low, pages), (uint32_t)i};
    }
}

static void sort_by_digit(bloom_entry *to, const bloom_entry *from, size_t count, unsigned shift) {
    uint32_t places[DIGITS] = {0};
    for (size_t i = 0; i < count; i++) {
        places[(from[i].page >> shift) % DIGITS]++;
    }
    for (uint32_t digit = 0, start = 0; digit < DIGITS; digit++) {
        uint32_t size = places[digit];
        places[digit] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++) {
        to[places[(from[i].page >> shift) % DIGITS]++] = from[i];
    }
}

bloom_entry *caskit__entries_group(bloom_entry *entries, bloom_entry *spare, size_t count,
                                   uint32_t pages) {
    for (unsigned shift = 0; count > 1 && (uint64_t)(pages - 1) >> shift > 0; shift += DIGIT_BITS) {
        sort_by_digit(spare, entries, count, shift);
        bloom_entry *sorted = spare;
        spare = entries;
        entries = sorted;
    }
    return entries;
}
