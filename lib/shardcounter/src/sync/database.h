/* Calls the program's database callbacks, and takes in what they read. */
#ifndef CASKIT_SHARDCOUNTER_DATABASE_H
#define CASKIT_SHARDCOUNTER_DATABASE_H

#include "name_list.h"
#include "sync/checkpoint.h"

#include <caskit/shardcounter_sync.h>

typedef struct loaded_row {
    const char *damage; /* NULL, or why the row cannot be used. */
    counter_row row;
} loaded_row;

/* Names that own their bytes, in the database's order. Zeroed is empty. */
typedef struct listed_names {
    name_list names;
    ck_buffer bytes;
} listed_names;

/* The names can be used only once the list has been finished. */
void caskit__listed_add(listed_names *listed, caskit_bytes name);
caskit_status caskit__listed_finish(listed_names *listed, caskit_error *error);
/* Leaves the list empty. */
void caskit__listed_free(listed_names *listed);

/* For a `load`: there is such a row, but its total is no integer. */
void caskit__rows_add_bad_total(caskit_shardcounter_rows *rows, caskit_bytes name);

/* Checks the handle too, and copies the callbacks. */
caskit_status caskit__database_take(caskit_shardcounter_database *database,
                                    const caskit_shardcounter_database *given,
                                    const caskit_shardcounter *counters, caskit_error *error);

/* Takes sorted, distinct names, and fills a row for each. */
caskit_status caskit__database_load(const caskit_shardcounter_database *database,
                                    const caskit_bytes *names, size_t count, loaded_row *rows,
                                    caskit_error *error);

/* The same for the totals in the table of who liked what. */
caskit_status caskit__database_recount(const caskit_shardcounter_database *database,
                                       const caskit_bytes *names, size_t count, int64_t *totals,
                                       caskit_error *error);

caskit_status caskit__database_list(const caskit_shardcounter_database *database, bool in_source,
                                    const caskit_bytes *after, size_t limit, listed_names *listed,
                                    caskit_error *error);

/* The text ends in a NUL. */
caskit_status caskit__database_read_cursor(const caskit_shardcounter_database *database,
                                           ck_buffer *text, caskit_error *error);

caskit_status caskit__database_commit(const caskit_shardcounter_database *database,
                                      const char *old_cursor, const char *new_cursor,
                                      caskit_shardcounter_change *const *changes, size_t count,
                                      caskit_error *error);

#endif
