/* The database callbacks of a table, which is their context. */
#ifndef CASKIT_SHARDCOUNTER_SQL_CALLBACKS_H
#define CASKIT_SHARDCOUNTER_SQL_CALLBACKS_H

#include "sql/statement.h"

caskit_status caskit__table_load(void *table, const caskit_bytes *names, size_t count,
                                 caskit_shardcounter_rows *rows, caskit_error *error);
caskit_status caskit__table_list(void *table, const caskit_bytes *after, size_t limit,
                                 caskit_shardcounter_rows *rows, caskit_error *error);
caskit_status caskit__table_recount(void *table, const caskit_bytes *names, size_t count,
                                    caskit_shardcounter_rows *rows, caskit_error *error);
caskit_status caskit__table_list_source(void *table, const caskit_bytes *after, size_t limit,
                                        caskit_shardcounter_rows *rows, caskit_error *error);
caskit_status caskit__table_read_cursor(void *table, caskit_shardcounter_rows *rows,
                                        caskit_error *error);
caskit_status caskit__table_commit(void *table, const char *old_cursor, const char *new_cursor,
                                   caskit_shardcounter_change *const *changes, size_t count,
                                   caskit_error *error);

/* Appends a query for the name, total and checkpoint of these rows. */
void caskit__sql_select_rows(statement *query, const caskit_bytes *names, size_t count);

/* NULL counts as 0. False if the cell is no 64-bit integer. */
bool caskit__sql_total(const char *cell, int64_t *total);

/* Reads the cursor into `rows`, and fails unless it is `expected`. Either may be NULL. */
caskit_status caskit__table_query_cursor(const caskit_shardcounter_table *table,
                                         const char *expected, caskit_shardcounter_rows *rows,
                                         caskit_error *error);

#endif
