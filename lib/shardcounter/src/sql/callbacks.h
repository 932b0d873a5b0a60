/* The database callbacks of a table, which is their context. */
#ifndef CASKIT_SHARDCOUNTER_SQL_CALLBACKS_H
#define CASKIT_SHARDCOUNTER_SQL_CALLBACKS_H

#include "sql/statement.h"

/* The database makes the total's text, since a driver's own could hide that it was rounded. */
#define SELECT_ROWS "SELECT name, CAST(total AS TEXT), caskit_checkpoint FROM {}"

caskit_status caskit__table_load(void *table, const caskit_bytes *names, size_t count,
                                 caskit_shardcounter_rows *rows, caskit_error *error);
caskit_status caskit__table_list(void *table, const caskit_bytes *after, size_t limit,
                                 caskit_shardcounter_rows *rows, caskit_error *error);
caskit_status caskit__table_read_cursor(void *table, caskit_shardcounter_rows *rows,
                                        caskit_error *error);
caskit_status caskit__table_commit(void *table, const char *old_cursor, const char *new_cursor,
                                   caskit_shardcounter_change *const *changes, size_t count,
                                   caskit_error *error);

/* NULL counts as 0. False if the cell is no 64-bit integer. */
bool caskit__sql_total(const char *cell, int64_t *total);

/* Reads the cursor into `rows`, and fails unless it is `expected`. Either may be NULL. */
caskit_status caskit__table_query_cursor(const caskit_shardcounter_table *table,
                                         const char *expected, caskit_shardcounter_rows *rows,
                                         caskit_error *error);

#endif
