/*
 * How memcached spends its memory. It files each item in a class by size, and gives memory to a
 * class a page at a time, for good. So a server that is full of one size has no room for another,
 * and evicts from the class of the new item only. Pure.
 */
#ifndef CASKIT_COMMANDS_SLABS_H
#define CASKIT_COMMANDS_SLABS_H

#include <caskit-private/key_dump.h>

/* These count chunks. A chunk holds one item, or a part of a large one. */
typedef struct ck_class_plan {
    uint64_t strays; /* Deleted before any copy arrives. */
    uint64_t copies;
    uint64_t placeholders;
} ck_class_plan;

/* Zero it, read the server's CK_STATS_OF_SLABS into it, and complete it. */
typedef struct ck_slabs {
    ck_server_report server;
    uint64_t largest_copy;
    size_t last_class; /* They are numbered from 1. */
    ck_class_plan plans[CK_SLAB_CLASSES];
} ck_slabs;

void caskit__slabs_complete(ck_slabs *self);

/* Where an item is kept: in one chunk of `class`, and `full_chunks` of the last class. */
typedef struct ck_slab_place {
    size_t class;
    uint64_t full_chunks;
} ck_slab_place;
ck_slab_place caskit__slabs_place(const ck_slabs *self, uint64_t item_size);

/* Plans for `count` new items of one size, key and value together. Returns their class. */
size_t caskit__slabs_add_new(ck_slabs *self, uint64_t count, uint64_t size);
void caskit__slabs_add_copy(ck_slabs *self, const ck_dumped_key *copy);
void caskit__slabs_add_stray(ck_slabs *self, const ck_dumped_key *stray);

/* How many of the class's chunks must be evicted, if the other classes get their pages first. */
uint64_t caskit__slabs_shortage(const ck_slabs *self, size_t class);

#endif
