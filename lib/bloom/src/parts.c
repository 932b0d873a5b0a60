#include "parts.h"

#include <caskit-private/checks.h>

#include <stdlib.h>

enum {
    /* A range is planned to leave this part of the room free, since its size is left to chance. */
    SLACK_DIVISOR = 8
};

/* The hashes are not kept, which would take 16 bytes an item: each is made a second time later. */
static void assign_ranges(bloom_parts *parts) {
    size_t planned = parts->room - parts->room / SLACK_DIVISOR;
    parts->range_count = CK_MIN(parts->count / planned + 1, UINT8_MAX);
    uint64_t scale = ((uint64_t)parts->range_count << 32) / parts->pages;
    for (size_t done = 0; done < parts->count; done += parts->room) {
        size_t count = CK_MIN(parts->count - done, parts->room);
        caskit__entries_hash(parts->entries, parts->items + done, count, parts->pages);
        for (size_t i = 0; i < count; i++) {
            parts->ranges[done + i] = (uint8_t)(parts->entries[i].page * scale >> 32);
        }
    }
}

bool caskit__parts_begin(bloom_parts *parts, const caskit_bytes *items, size_t count,
                         uint32_t pages, size_t room) {
    *parts =
        (bloom_parts){.items = items, .count = count, .pages = pages, .room = CK_MIN(count, room)};
    parts->entries = count > 1 ? malloc(parts->room * sizeof parts->pair) : parts->pair;
    if (parts->entries && count > room) {
        parts->ranges = malloc(count);
        if (parts->ranges) {
            assign_ranges(parts);
        }
        return parts->ranges != NULL;
    }
    return parts->entries != NULL;
}

/* A range that is over the room, as with many repeats of one item, takes several parts. */
static size_t take_from_range(bloom_parts *parts) {
    size_t taken = 0;
    size_t index = parts->next;
    for (; index < parts->count && taken < parts->room; index++) {
        /* Written each time and kept if it matches, as a branch would be guessed wrong often. */
        parts->entries[taken].index = (uint32_t)index;
        taken += parts->ranges[index] == parts->range;
    }
    parts->next = index < parts->count ? index : 0;
    parts->range += parts->next == 0;
    for (bloom_entry *entry = parts->entries; entry < parts->entries + taken; entry++) {
        uint32_t item = entry->index;
        caskit__entries_hash(entry, parts->items + item, 1, parts->pages);
        entry->index = item;
    }
    return taken;
}

size_t caskit__parts_next(bloom_parts *parts) {
    size_t taken = 0;
    if (!parts->ranges) {
        taken = parts->count - parts->next;
        caskit__entries_hash(parts->entries, parts->items, taken, parts->pages);
        parts->next = parts->count;
    }
    while (taken == 0 && parts->range < parts->range_count) {
        taken = take_from_range(parts);
    }
    return taken;
}

void caskit__parts_end(bloom_parts *parts) {
    if (parts->entries != parts->pair) {
        free(parts->entries);
    }
    free(parts->ranges);
}
