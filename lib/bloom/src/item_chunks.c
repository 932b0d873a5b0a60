#include "item_chunks.h"

#include <caskit-private/checks.h>

#include <stdlib.h>
#include <sys/mman.h>

enum {
    /* A range is planned to leave this part of the room free, since its size is left to chance. */
    SLACK_DIVISOR = 8,
    /* How far ahead an item and then its text are fetched. */
    ITEM_LEAD = 32,
    TEXT_LEAD = 16,
    HUGE_PAGE_SIZE = 2 << 20,
};

/* The hashes are not kept, which would take 16 bytes an item: each is made a second time later. */
static void assign_ranges(item_chunks *chunks) {
    size_t planned = chunks->room - chunks->room / SLACK_DIVISOR;
    chunks->range_count = CK_MIN(chunks->count / planned + 1, UINT8_MAX);
    uint64_t scale = ((uint64_t)chunks->range_count << 32) / chunks->pages;
    for (size_t done = 0; done < chunks->count; done += chunks->room) {
        size_t count = CK_MIN(chunks->count - done, chunks->room);
        caskit__entries_hash(chunks->entries, chunks->items + done, count, chunks->pages);
        for (size_t i = 0; i < count; i++) {
            chunks->ranges[done + i] = (uint8_t)(chunks->entries[i].page * scale >> 32);
        }
    }
}

/* Sorting writes all over this memory, which is much quicker on huge pages. */
static bloom_entry *allocate_entries(size_t size) {
    if (size < (size_t)2 * HUGE_PAGE_SIZE) {
        return malloc(size);
    }
    size += -size % HUGE_PAGE_SIZE;
    bloom_entry *entries = aligned_alloc(HUGE_PAGE_SIZE, size);
    if (entries) {
        madvise(entries, size, MADV_HUGEPAGE);
    }
    return entries;
}

bool caskit__item_chunks_begin(item_chunks *chunks, const caskit_bytes *items, size_t count,
                               uint32_t pages, size_t room) {
    *chunks =
        (item_chunks){.items = items, .count = count, .pages = pages, .room = CK_MIN(count, room)};
    chunks->entries =
        count > 1 ? allocate_entries(chunks->room * sizeof chunks->pair) : chunks->pair;
    if (chunks->entries && count > room) {
        chunks->ranges = malloc(count);
        if (chunks->ranges) {
            assign_ranges(chunks);
        }
        return chunks->ranges != NULL;
    }
    return chunks->entries != NULL;
}

/* A range that is over the room, as with many repeats of one item, takes several chunks. */
static size_t take_from_range(item_chunks *chunks) {
    size_t taken = 0;
    size_t index = chunks->next;
    for (; index < chunks->count && taken < chunks->room; index++) {
        /* Written each time and kept if it matches, as a branch would be guessed wrong often. */
        chunks->entries[taken].index = (uint32_t)index;
        taken += chunks->ranges[index] == chunks->range;
    }
    chunks->next = index < chunks->count ? index : 0;
    chunks->range += chunks->next == 0;
    for (bloom_entry *entry = chunks->entries; entry < chunks->entries + taken; entry++) {
        /* The items of a range lie too far apart for the processor to see them coming. */
        if (chunks->entries + taken - entry > ITEM_LEAD) {
            __builtin_prefetch(&chunks->items[entry[ITEM_LEAD].index]);
            __builtin_prefetch(chunks->items[entry[TEXT_LEAD].index].data);
        }
        uint32_t item = entry->index;
        caskit__entries_hash(entry, chunks->items + item, 1, chunks->pages);
        entry->index = item;
    }
    return taken;
}

size_t caskit__item_chunks_next(item_chunks *chunks) {
    size_t taken = 0;
    if (!chunks->ranges) {
        taken = chunks->count - chunks->next;
        caskit__entries_hash(chunks->entries, chunks->items, taken, chunks->pages);
        chunks->next = chunks->count;
    }
    while (taken == 0 && chunks->range < chunks->range_count) {
        taken = take_from_range(chunks);
    }
    return taken;
}

void caskit__item_chunks_end(item_chunks *chunks) {
    if (chunks->entries != chunks->pair) {
        free(chunks->entries);
    }
    free(chunks->ranges);
}
