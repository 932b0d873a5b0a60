/*
 * The callbacks of shardcounter_sync.h for a table in SQLite or PostgreSQL. The library writes the
 * SQL, and the program runs it with the driver that it has.
 *
 * The table has the columns `name`, `total` and `caskit_checkpoint`, and may have others. Its
 * cursor is in a second table, whose name ends in "_sync". Counters' names are passed as
 * parameters, and must be UTF-8 with no NUL. A row whose total is no whole number is refused, as
 * is a write that a trigger skips or rolls back. A table is as safe for threads as its `execute`.
 */
#ifndef CASKIT_SHARDCOUNTER_SQL_H
#define CASKIT_SHARDCOUNTER_SQL_H

#include <caskit/shardcounter_sync.h>

#ifdef __cplusplus
extern "C" {
#endif

/* In bytes. PostgreSQL would cut a longer name short once "_sync" is added. */
#define CASKIT_SHARDCOUNTER_MAX_TABLE_NAME 58
/* No query has more. */
#define CASKIT_SHARDCOUNTER_MAX_COLUMNS 8

typedef struct caskit_shardcounter_table caskit_shardcounter_table;

/* Takes the rows of a query. */
typedef struct caskit_shardcounter_result caskit_shardcounter_result;

/* Each cell is text, or NULL for SQL's NULL. It copies what it needs. */
CASKIT_API void caskit_shardcounter_result_add(caskit_shardcounter_result *result,
                                               const char *const *cells, size_t count);

/*
 * Runs one statement with text parameters. Outside "BEGIN" and "COMMIT" or "ROLLBACK", each takes
 * effect by itself. The status of a failure says what to do about it:
 *
 *   CASKIT_INVALID_ARGUMENT  a value or constraint: find the row to blame, and refuse only that one
 *   CASKIT_MISMATCH          the schema or a permission
 *   any other                end the call; CASKIT_UNAVAILABLE suits a lost connection or a lock
 */
typedef caskit_status (*caskit_shardcounter_execute_fn)(void *context, const char *sql,
                                                        const char *const *parameters, size_t count,
                                                        caskit_shardcounter_result *result,
                                                        caskit_error *error);

typedef enum caskit_shardcounter_placeholders {
    CASKIT_SHARDCOUNTER_QUESTION_MARKS = 0, /* ?, as in SQLite */
    CASKIT_SHARDCOUNTER_DOLLAR_NUMBERS = 1, /* $1, as in libpq */
    CASKIT_SHARDCOUNTER_PERCENT_S = 2,      /* %s, as in psycopg; a % in the SQL is doubled */
} caskit_shardcounter_placeholders;

typedef struct caskit_shardcounter_table_options {
    size_t struct_size;
    const char *name; /* Taken as one identifier, whatever is in it. */
    caskit_shardcounter_execute_fn execute;
    void *context;
    uint64_t placeholders; /* A caskit_shardcounter_placeholders. */
} caskit_shardcounter_table_options;
#define CASKIT_SHARDCOUNTER_TABLE_OPTIONS(...)                                                     \
    CASKIT_STRUCT(caskit_shardcounter_table_options, __VA_ARGS__)

/* Runs no statement. */
CASKIT_API caskit_status caskit_shardcounter_table_open(
    caskit_shardcounter_table **table, const caskit_shardcounter_table_options *options,
    caskit_error *error);
CASKIT_API void caskit_shardcounter_table_close(caskit_shardcounter_table *table);

/* Makes what is missing: the table, its checkpoint column, a unique index on `name`, and the
 * cursor's table. If nothing is, it needs no right to change the schema. */
CASKIT_API caskit_status caskit_shardcounter_table_set_up(caskit_shardcounter_table *table,
                                                          caskit_error *error);

/* Lasts as long as the table. */
CASKIT_API const caskit_shardcounter_database *
caskit_shardcounter_table_database(const caskit_shardcounter_table *table);

#ifdef __cplusplus
}
#endif

#endif
