/* The queries of a table. */
#include "sql/callbacks.h"
#include "sync/database.h"

#include <caskit-private/checks.h>

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* From here on, a floating-point column may have rounded a whole number. */
#define FIRST_INEXACT (INT64_C(1) << 53)

/* A column with fractions shows 5 as "5.00". A float turns to an exponent before it gets too large
 * to be exact, and that form is refused. */
bool caskit__sql_total(const char *cell, int64_t *total) {
    const char *digits = cell ? cell : "0";
    char *end;
    errno = 0;
    *total = strtoimax(digits, &end, 10);
    bool is_whole = *end == '\0' || (*end == '.' && end[1 + strspn(end + 1, "0")] == '\0' &&
                                     *total > -FIRST_INEXACT && *total < FIRST_INEXACT);
    return errno == 0 && end != digits && is_whole;
}

typedef struct row_query {
    caskit_shardcounter_rows *rows;
    const caskit_bytes *only; /* The name, if the query has just one. */
} row_query;

static caskit_status take_row(void *context, const char *const *cells, caskit_error *error) {
    (void)error;
    const row_query *query = context;
    /* A column of numbers answers a query for "007" with the row 7, which has a query of its own.
     */
    if (query->only && !caskit__bytes_equal(*query->only, caskit_str(cells[0]))) {
        return CASKIT_OK;
    }
    int64_t total;
    if (caskit__sql_total(cells[1], &total)) {
        caskit_shardcounter_rows_add(query->rows, caskit_str(cells[0]), total, cells[2]);
    } else {
        caskit__rows_add_bad_total(query->rows, caskit_str(cells[0]));
    }
    return CASKIT_OK;
}

static caskit_status load_some(const caskit_shardcounter_table *table, const caskit_bytes *names,
                               size_t count, caskit_shardcounter_rows *rows, caskit_error *error) {
    statement query = {.table = table};
    caskit__sql(&query, SELECT_ROWS " WHERE name IN (");
    for (size_t i = 0; i < count; i++) {
        if (caskit__is_sql_text(names[i])) {
            caskit__sql_parameter(&query, names[i]);
            caskit__sql(&query, ", ");
        }
    }
    caskit__sql(&query, "NULL)");
    row_query taker = {rows, count == 1 ? names : NULL};
    return caskit__sql_run(&query, &(caskit_shardcounter_result){take_row, &taker, 3, {0}}, error);
}

/* A column of numbers or UUIDs rejects other names, which therefore have no row. */
caskit_status caskit__table_load(void *table, const caskit_bytes *names, size_t count,
                                 caskit_shardcounter_rows *rows, caskit_error *error) {
    caskit_status status = load_some(table, names, count, rows, error);
    if (status != CASKIT_INVALID_ARGUMENT) {
        return status;
    }
    for (size_t i = 0; i < count; i++) {
        status = load_some(table, &names[i], 1, rows, error);
        CK_TRY(status == CASKIT_INVALID_ARGUMENT ? CASKIT_OK : status);
    }
    return CASKIT_OK;
}

typedef struct name_query {
    caskit_shardcounter_rows *rows;
    const caskit_bytes *after;
} name_query;

static caskit_status take_name(void *context, const char *const *cells, caskit_error *error) {
    const name_query *query = context;
    /* SQLite sorts blobs behind all text, so a sweep would never get past them. */
    if (query->after && caskit__bytes_equal(*query->after, caskit_str(cells[0]))) {
        return CK_FAIL(error, CASKIT_MISMATCH,
                       "the table has names that are neither text nor numbers");
    }
    caskit_shardcounter_rows_add(query->rows, caskit_str(cells[0]), 0, NULL);
    return CASKIT_OK;
}

caskit_status caskit__table_list(void *table, const caskit_bytes *after, size_t limit,
                                 caskit_shardcounter_rows *rows, caskit_error *error) {
    statement query = {.table = table};
    caskit__sql(&query, after ? "SELECT name FROM {} WHERE name > "
                              : "SELECT name FROM {} WHERE name IS NOT NULL");
    if (after) {
        caskit__sql_parameter(&query, *after);
    }
    caskit__sql(&query, " ORDER BY name LIMIT ");
    caskit__sql_number(&query, (int64_t)limit);
    name_query taker = {rows, after};
    return caskit__sql_run(&query, &(caskit_shardcounter_result){take_name, &taker, 1, {0}}, error);
}

static caskit_status take_cursor(void *text, const char *const *cells, caskit_error *error) {
    (void)error;
    caskit__buffer_append(text, cells[0], cells[0] ? strlen(cells[0]) + 1 : 0);
    return CASKIT_OK;
}

caskit_status caskit__table_query_cursor(const caskit_shardcounter_table *table,
                                         const char *expected, caskit_shardcounter_rows *rows,
                                         caskit_error *error) {
    statement query = {.table = table};
    caskit__sql(&query, "SELECT state FROM {_sync} WHERE id = 1");
    ck_buffer text = {0};
    caskit_status status =
        caskit__sql_run(&query, &(caskit_shardcounter_result){take_cursor, &text, 1, {0}}, error);
    if (status == CASKIT_OK && text.size == 0) {
        status = text.failed ? CK_NO_MEMORY(error)
                             : CK_FAIL(error, CASKIT_MISMATCH,
                                       "%s_sync has no cursor; set the table up", table->name);
    } else if (status == CASKIT_OK && expected && strcmp((const char *)text.data, expected) != 0) {
        status = CK_FAIL(error, CASKIT_CONTENTION, "another syncer has committed first");
    } else if (rows) {
        caskit_shardcounter_rows_set_cursor(rows, (const char *)text.data);
    }
    caskit__buffer_free(&text);
    return status;
}

caskit_status caskit__table_read_cursor(void *table, caskit_shardcounter_rows *rows,
                                        caskit_error *error) {
    return caskit__table_query_cursor(table, NULL, rows, error);
}
