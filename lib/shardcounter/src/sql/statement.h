/* Builds one SQL statement, in which users' text is a parameter or a quoted name, and runs it. */
#ifndef CASKIT_SHARDCOUNTER_SQL_STATEMENT_H
#define CASKIT_SHARDCOUNTER_SQL_STATEMENT_H

#include <caskit/shardcounter_sql.h>

#include <caskit-private/buffer.h>

struct caskit_shardcounter_table {
    caskit_shardcounter_table_options options;
    char name[CASKIT_SHARDCOUNTER_MAX_TABLE_NAME + 1];
    caskit_shardcounter_database database;
};

/* Set `table`, and zero the rest. */
typedef struct statement {
    const caskit_shardcounter_table *table;
    ck_buffer sql;
    ck_buffer parameters; /* Each ends in a NUL. */
    size_t parameter_count;
} statement;

/* A failure ends the statement with that status. */
typedef caskit_status (*sql_row_fn)(void *context, const char *const *cells, caskit_error *error);

struct caskit_shardcounter_result {
    sql_row_fn on_row;
    void *context;
    size_t columns;
    caskit_error failure;
};

/* Whether a database can hold these bytes as text. */
bool caskit__is_sql_text(caskit_bytes bytes);

/* Appends SQL of our own, in which "{}" stands for the table, and "{_x}" for its name plus "_x". */
void caskit__sql(statement *self, const char *sql);
void caskit__sql_number(statement *self, int64_t number);
void caskit__sql_parameter(statement *self, caskit_bytes text);

/* Frees the statement. `result` is NULL for one that gives no rows. */
caskit_status caskit__sql_run(statement *self, caskit_shardcounter_result *result,
                              caskit_error *error);

/* For a statement with no parameters and no rows. */
caskit_status caskit__sql_do(const caskit_shardcounter_table *table, const char *sql,
                             caskit_error *error);

#endif
