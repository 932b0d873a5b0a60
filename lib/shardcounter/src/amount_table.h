/*
 * A bounded table of amounts by name, private to one process: the buffered adds, or the touched
 * counters. It never drops an amount. When it is full, it takes no new name.
 */
#ifndef CASKIT_SHARDCOUNTER_AMOUNT_TABLE_H
#define CASKIT_SHARDCOUNTER_AMOUNT_TABLE_H

#include <caskit-private/commands.h>
#include <caskit-private/process_local.h>

typedef struct amount_entry {
    int64_t amount;
    int64_t taken; /* What a drain is working on, and may give back. */
    uint32_t hash;
    uint32_t holds; /* While above 0, the entry stays even if it has no amount. */
    uint32_t name_start;
    uint32_t name_size;
    uint32_t place; /* In the index. */
    bool is_due;    /* The next drain passes it on even if its amount is 0. */
} amount_entry;

/* The table begins a larger state, and `local.mutex` protects it. */
typedef struct amount_table {
    ck_process_state local;
    size_t capacity;
    size_t count;
    size_t names_size;
    uint32_t index_mask;
    bool draining;
    amount_entry *entries;
    uint32_t *index; /* An entry's number from 1, or 0. */
    unsigned char *names;
    /* The drain's present slice. */
    caskit_bytes slice_names[CK_CHUNK_KEYS];
    int64_t slice_amounts[CK_CHUNK_KEYS];
    amount_entry *slice_entries[CK_CHUNK_KEYS];
} amount_table;

/* Where a handle keeps a table. Its memory is taken at first use. */
typedef struct amount_table_home {
    ck_process_local local;
    const caskit_client *client;
    size_t state_size;
    size_t capacity;
    size_t index_size;
} amount_table_home;

void caskit__amounts_home(amount_table_home *home, const caskit_client *client, size_t state_size,
                          size_t capacity);

void caskit__amounts_free(amount_table_home *home);

/* This process's state with its mutex held, or NULL when out of memory. */
void *caskit__amounts_lock(amount_table_home *home);

/* With the mutex held. Adds the name if it is new; NULL if there is no room for it. */
amount_entry *caskit__amounts_entry(amount_table *self, caskit_bytes name);

/* Sets to 0 each amount that it has dealt with. It runs without the mutex. */
typedef void (*amount_slice_fn)(void *context, const caskit_bytes *names, int64_t *amounts,
                                size_t count);

/* Passes on every amount that is there when it starts, after any other thread's drain. Returns
 * false if that has not ended by `until_us`, on the monotonic clock. */
bool caskit__amounts_drain(amount_table *self, const caskit_client *client, int64_t until_us,
                           amount_slice_fn on_slice, void *context);

#endif
