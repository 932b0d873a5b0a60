#include "entries.h"

#include <caskit-private/hash.h>

#include <string.h>

enum {
    MOST_DIGIT_BITS = 12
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

static void sort_by_digit(bloom_entry *to, const bloom_entry *from, size_t count, unsigned shift,
                          unsigned digit_bits) {
    uint32_t mask = (1U << digit_bits) - 1;
    uint32_t places[1 << MOST_DIGIT_BITS];
    memset(places, 0, (mask + 1) * sizeof *places);
    for (size_t i = 0; i < count; i++) {
        places[from[i].page >> shift & mask]++;
    }
    for (uint32_t digit = 0, start = 0; digit <= mask; digit++) {
        uint32_t size = places[digit];
        places[digit] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++) {
        to[places[from[i].page >> shift & mask]++] = from[i];
    }
}

/* A radix sort in as few passes as can be, with digits of about one size. */
bloom_entry *caskit__entries_group(bloom_entry *entries, bloom_entry *spare, size_t count,
                                   uint32_t pages) {
    if (count <= 1 || pages <= 1) {
        return entries;
    }
    unsigned bits = 32 - (unsigned)__builtin_clz(pages - 1);
    unsigned passes = (bits + MOST_DIGIT_BITS - 1) / MOST_DIGIT_BITS;
    unsigned digit_bits = (bits + passes - 1) / passes;
    for (unsigned shift = 0; shift < bits; shift += digit_bits) {
        sort_by_digit(spare, entries, count, shift, digit_bits);
        bloom_entry *sorted = spare;
        spare = entries;
        entries = sorted;
    }
    return entries;
}
