/*
 * The callbacks of shardcounter_sync.h for a table in SQLite, PostgreSQL, MariaDB 10.6 or MySQL 8.
 * The library writes the SQL, and the program runs it with the driver that it has.
 *
 * A table of caskit's has the columns `name`, `total` and `caskit_checkpoint`, and may have others.
 * Its cursor is in TABLE_sync. In a table of the site's own only the total is ever written, and the
 * cursor and the checkpoints are in TABLE_COLUMN_sync and TABLE_COLUMN_rows, in the same schema.
 *
 * Counters' names are passed as parameters, and must be UTF-8 with no NUL. Each must be its key's
 * text byte for byte, so "007" is not the row 7. A row whose total is no whole number is refused,
 * as is a write that a trigger skips or rolls back. A column with fractions works while it shows a
 * whole number with no exponent. SQLite cannot name the row that breaks a deferred foreign key, so
 * there the whole commit fails. In MySQL the tables must be InnoDB's, and the connection is set to
 * READ COMMITTED. A table is as safe for threads as its `execute`.
 */
#ifndef CASKIT_SHARDCOUNTER_SQL_H
#define CASKIT_SHARDCOUNTER_SQL_H

#include <caskit/shardcounter_sync.h>

#ifdef __cplusplus
extern "C" {
#endif

/* In bytes, with any "_COLUMN". PostgreSQL would cut a longer name short once "_sync" is added. */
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

/* That status, for PostgreSQL's SQLSTATE, or else for MySQL's error number if `state` is NULL. */
CASKIT_API caskit_status caskit_shardcounter_sql_status(const char *state, uint64_t number);

typedef enum caskit_shardcounter_dialect {
    /* What SQLite and PostgreSQL share. It serves only a table of caskit's, and waits for locks. */
    CASKIT_SHARDCOUNTER_COMMON_SQL = 0,
    CASKIT_SHARDCOUNTER_SQLITE = 1,
    CASKIT_SHARDCOUNTER_POSTGRESQL = 2,
    CASKIT_SHARDCOUNTER_MYSQL =
        3, /* MariaDB too. The connection's character set must be utf8mb4. */
} caskit_shardcounter_dialect;

typedef enum caskit_shardcounter_placeholders {
    CASKIT_SHARDCOUNTER_QUESTION_MARKS = 0, /* ?, as in SQLite */
    CASKIT_SHARDCOUNTER_DOLLAR_NUMBERS = 1, /* $1, as in libpq */
    CASKIT_SHARDCOUNTER_PERCENT_S = 2,      /* %s, as in psycopg; a % in the SQL is doubled */
} caskit_shardcounter_placeholders;

typedef struct caskit_shardcounter_table_options {
    size_t struct_size;
    /* TABLE or SCHEMA.TABLE. Case counts, and a part with a dot in it goes in double quotes. */
    const char *name;
    caskit_shardcounter_execute_fn execute;
    void *context;
    uint64_t placeholders; /* A caskit_shardcounter_placeholders. */
    uint64_t dialect;      /* A caskit_shardcounter_dialect. */
    /* Both, for a table of the site's own. The key must be unique. Each is one identifier. */
    const char *key_column;
    const char *total_column;
    /* NULL, or [SCHEMA.]TABLE.COLUMN: a total is the number of rows there with its counter's name.
     * The column needs an index. */
    const char *recount_from;
} caskit_shardcounter_table_options;
#define CASKIT_SHARDCOUNTER_TABLE_OPTIONS(...)                                                     \
    CASKIT_STRUCT(caskit_shardcounter_table_options, __VA_ARGS__)

/* Runs no statement. */
CASKIT_API caskit_status caskit_shardcounter_table_open(
    caskit_shardcounter_table **table, const caskit_shardcounter_table_options *options,
    caskit_error *error);
CASKIT_API void caskit_shardcounter_table_close(caskit_shardcounter_table *table);

/* Makes what is missing of caskit's tables, with the checkpoint column and, but in MySQL, a unique
 * index on `name`. If nothing is, it needs no right to change the schema. */
CASKIT_API caskit_status caskit_shardcounter_table_set_up(caskit_shardcounter_table *table,
                                                          caskit_error *error);

/* Lasts as long as the table. */
CASKIT_API const caskit_shardcounter_database *
caskit_shardcounter_table_database(const caskit_shardcounter_table *table);

#ifdef __cplusplus
}
#endif

#endif
