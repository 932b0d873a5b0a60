/* The memory of a batch. It grows with the input, and what it holds never moves. */
#ifndef TOOLS_BATCH_STORE_H
#define TOOLS_BATCH_STORE_H

#include <caskit/base.h>

#include <stdbool.h>

enum {
    /* With its link, a block fills four huge pages. */
    STORE_BLOCK_SIZE = (8 << 20) - 128
};

typedef struct block_list {
    struct block *first;
    struct block *current;
    size_t used;  /* Of the current block. */
    size_t total; /* Of all. */
} block_list;

/* Begin with zeros, and set `keyed`. The arrays are those of an `item_batch`. */
typedef struct batch_store {
    bool keyed; /* Otherwise each record is its own item, and `items` and `roles` stay NULL. */
    block_list text;
    block_list keys;

    size_t room; /* Of each array. */
    size_t record_count;
    caskit_bytes *records;
    uint8_t *end_sizes;
    uint8_t *roles;
    size_t item_count;
    caskit_bytes *items;
} batch_store;

/* A place for `size` more bytes of text, right after the last `unfinished` ones, which may move for
 * that. The two must fit a block. NULL when out of memory. */
char *store_text_room(batch_store *self, size_t unfinished, size_t size);
/* Keeps `size` bytes that were written to that place. */
void store_keep_text(batch_store *self, size_t size);

/* Each is false when out of memory. */
bool store_reserve_records(batch_store *self, size_t more);
bool store_add_key(batch_store *self, caskit_bytes key);

/* The memory that the batch takes, with the filter's answers to it. */
size_t store_size(const batch_store *self);

/* Forgets all but the last `unfinished` bytes of text, and keeps the memory for the next batch. */
void store_restart(batch_store *self, size_t unfinished);
void store_free(batch_store *self);

#endif
