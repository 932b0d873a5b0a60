/* The records of a batch of input, and their items. */
#ifndef TOOLS_ITEM_BATCH_H
#define TOOLS_ITEM_BATCH_H

#include <caskit/base.h>

#include <stdbool.h>

typedef enum record_role {
    RECORD_KEYED,   /* It has the next item of the batch. */
    RECORD_KEYLESS, /* Let through by --missing-key pass. */
    RECORD_HEADER,  /* Of the first CSV file. */
} record_role;

typedef struct input_place {
    const char *source; /* The file's name, for messages. */
    uint64_t line;      /* From 1. With -z, the number of the record. */
} input_place;

typedef struct item_batch {
    size_t count; /* It can be 0. */
    const caskit_bytes *items;

    size_t record_count;
    const caskit_bytes *records; /* Without their ends. */
    /* The size of the line end or NUL that follows each in memory; 0 if a file ended first. */
    const uint8_t *end_sizes;
    const uint8_t *roles;  /* A record_role for each, or NULL if each record is its own item. */
    bool header_lacks_bom; /* Its file has one, before a row that was left out. */

    input_place first;
    input_place last;
} item_batch;

#endif
