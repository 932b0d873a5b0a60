/* The statements that write a group of rows within a transaction, and check on them. */
#ifndef CASKIT_SHARDCOUNTER_SQL_ROWS_H
#define CASKIT_SHARDCOUNTER_SQL_ROWS_H

#include "sql/statement.h"

#define NOT_KEPT "the table has not kept the row as written; look at its triggers and column types"

enum {
    /* Enough to make round trips cheap, and few enough for a CASE to be searched row by row. */
    ROWS_PER_STATEMENT = 100
};

/* Changes of one kind: all are new, or all remove, or none does either. */
typedef struct row_group {
    const caskit_shardcounter_table *table;
    size_t count;
    caskit_shardcounter_change *changes[ROWS_PER_STATEMENT];
} row_group;

/* Locks the rows that are to be written. One that somebody else has locked is refused, and leaves
 * the group. */
caskit_status caskit__rows_lock(row_group *group, caskit_error *error);

/* These fail with CASKIT_INVALID_ARGUMENT unless all rows are as they should be. */

/* A trigger can skip a write with no error, so the rows are read back. */
caskit_status caskit__rows_store(const row_group *group, caskit_error *error);
/* Looks for rows that are meant to be new, and otherwise for the totals that were loaded. */
caskit_status caskit__rows_find(const row_group *group, caskit_error *error);

#endif
