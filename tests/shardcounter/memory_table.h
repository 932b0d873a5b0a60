/* A database's table in memory, behind the callbacks of a syncer. It allocates nothing. */
#ifndef TESTS_MEMORY_TABLE_H
#define TESTS_MEMORY_TABLE_H

#include <caskit/shardcounter_sync.h>

#include <stdbool.h>

typedef struct memory_row {
    bool exists;
    int64_t total;
    char checkpoint[4096];
} memory_row;

typedef enum table_moment {
    BEFORE_LOAD,
    AFTER_LOAD,
    BEFORE_LIST,
    BEFORE_COMMIT,
    AFTER_COMMIT,
    MOMENT_COUNT,
} table_moment;

/* Set the first three fields, and zero the rest. */
typedef struct memory_table {
    /* The names that it can hold, in the order of a sweep, and a row for each. It refuses others.
     */
    const caskit_bytes *names;
    memory_row *rows;
    size_t size;

    /* May be NULL. A failure is that of the callback. */
    caskit_status (*on_moment)(table_moment moment);
    char cursor[1024];
    size_t calls[MOMENT_COUNT];
    size_t names_loaded;
} memory_table;

caskit_shardcounter_database memory_database(memory_table *table);

#endif
