/* Builds one SQL statement, in which users' text is a parameter or a quoted name, and runs it. */
#ifndef CASKIT_SHARDCOUNTER_SQL_STATEMENT_H
#define CASKIT_SHARDCOUNTER_SQL_STATEMENT_H

#include <caskit/shardcounter_sql.h>

#include <caskit-private/buffer.h>

enum {
    MAX_PART_SIZE = 64
};

struct caskit_shardcounter_table {
    caskit_shardcounter_table_options options; /* Its texts are not kept. */
    caskit_shardcounter_database database;
    char shown_name[2 * CASKIT_SHARDCOUNTER_MAX_TABLE_NAME + 8];
    /* The parts of the name, with no quotes. `schema` is empty if none was given. */
    char schema[MAX_PART_SIZE + 1];
    char name[MAX_PART_SIZE + 1];
    /* Each term of the SQL, such as "{key}", and then what stands for it. All end in a NUL. */
    ck_buffer terms;
};

/* Checks the names in the options, and defines the terms. sql/names.c lists them. */
caskit_status caskit__table_define_terms(caskit_shardcounter_table *table, caskit_error *error);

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

/* Appends SQL of our own, with its terms replaced. */
void caskit__sql(statement *self, const char *sql);
void caskit__sql_number(statement *self, int64_t number);
void caskit__sql_parameter(statement *self, caskit_bytes text);

/* Whether it is how a database shows a 64-bit integer. SQLite matches no text with a number in a
 * column that has no type, so there it also takes the number. */
bool caskit__sql_is_bare_number(const statement *self, caskit_bytes name, int64_t *number);

/* The rest of `IN (`. It leaves out names that are no text, which have no row. */
void caskit__sql_names(statement *self, const caskit_bytes *names, size_t count);

/* Frees the statement. `result` is NULL for one that gives no rows. */
caskit_status caskit__sql_run(statement *self, caskit_shardcounter_result *result,
                              caskit_error *error);

/* For a statement with no parameters and no rows. */
caskit_status caskit__sql_do(const caskit_shardcounter_table *table, const char *sql,
                             caskit_error *error);

#endif
