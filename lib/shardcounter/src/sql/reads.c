/* The queries of a table. */
#include "sql/callbacks.h"
#include "statuses.h"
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

/* Only a syncer makes caskit's tables, and a reader may come before it. */
static caskit_status run_query(statement *query, caskit_shardcounter_result *result,
                               caskit_error *error) {
    caskit_error failure = {0};
    failure.status = caskit__sql_run(query, result, &failure);
    return failure.status == CASKIT_MISMATCH
               ? CK_FAIL(error, failure.status,
                         "%s; check the names and rights, and set up or sync the table first",
                         failure.message)
               : ck_pass_on(&failure, error);
}

typedef struct row_query {
    caskit_shardcounter_rows *rows;
    const caskit_bytes *names; /* Sorted, as the library passes them. */
    size_t count;
} row_query;

static caskit_status take_row(void *context, const char *const *cells, caskit_error *error) {
    (void)error;
    const row_query *query = context;
    /* A column of numbers answers a query for "007" with the row 7, which another query may have.
     */
    if (caskit__names_find(query->names, query->count, caskit_str(cells[0])) == query->count) {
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

/* The database makes the total's text, since a driver's own could hide that it was rounded. */
void caskit__sql_select_rows(statement *query, const caskit_bytes *names, size_t count) {
    caskit__sql(query, "SELECT CAST(t.{key} AS {text}), CAST(t.{total} AS {text}), ");
    caskit__sql(query, query->table->database.only_updates
                           ? "(SELECT c.caskit_checkpoint FROM {checkpoints} c WHERE c.name = "
                             "CAST(CAST(t.{key} AS {text}) AS {exact}))"
                           : "t.caskit_checkpoint");
    caskit__sql(query, " FROM {table} t WHERE t.{key} IN (");
    caskit__sql_names(query, names, count);
}

static void select_counts(statement *query, const caskit_bytes *names, size_t count) {
    caskit__sql(query, "SELECT CAST({source_key} AS {text}), COUNT(*), NULL FROM {source} WHERE "
                       "{source_key} IN (");
    caskit__sql_names(query, names, count);
    caskit__sql(query, " GROUP BY {source_key}");
}

typedef void (*select_fn)(statement *query, const caskit_bytes *names, size_t count);

/* A column of numbers or UUIDs rejects other names, which therefore have no row. Halving finds
 * them. */
/* NOLINTNEXTLINE(misc-no-recursion): it goes ten deep at most. */
static caskit_status query_names(const caskit_shardcounter_table *table, select_fn select,
                                 const caskit_bytes *names, size_t count,
                                 caskit_shardcounter_rows *rows, caskit_error *error) {
    statement query = {.table = table};
    select(&query, names, count);
    row_query taker = {rows, names, count};
    caskit_status status =
        run_query(&query, &(caskit_shardcounter_result){take_row, &taker, 3, {0}}, error);
    if (status != CASKIT_INVALID_ARGUMENT || count <= 1) {
        return status == CASKIT_INVALID_ARGUMENT ? CASKIT_OK : status;
    }
    CK_TRY(query_names(table, select, names, count / 2, rows, error));
    return query_names(table, select, names + count / 2, count - count / 2, rows, error);
}

caskit_status caskit__table_load(void *table, const caskit_bytes *names, size_t count,
                                 caskit_shardcounter_rows *rows, caskit_error *error) {
    return query_names(table, caskit__sql_select_rows, names, count, rows, error);
}

caskit_status caskit__table_recount(void *table, const caskit_bytes *names, size_t count,
                                    caskit_shardcounter_rows *rows, caskit_error *error) {
    return query_names(table, select_counts, names, count, rows, error);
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

/* `select` ends in the column to go by, and so does `order`. */
static caskit_status list_names(const caskit_shardcounter_table *table, const char *select,
                                const char *order, const caskit_bytes *after, size_t limit,
                                caskit_shardcounter_rows *rows, caskit_error *error) {
    statement query = {.table = table};
    caskit__sql(&query, select);
    caskit__sql(&query, after ? " > " : " IS NOT NULL");
    int64_t number;
    if (after && caskit__sql_is_bare_number(&query, *after, &number)) {
        caskit__sql_number(&query, number);
    } else if (after) {
        caskit__sql_parameter(&query, *after);
    }
    caskit__sql(&query, order);
    caskit__sql(&query, " LIMIT ");
    caskit__sql_number(&query, (int64_t)limit);
    name_query taker = {rows, after};
    return caskit__sql_run(&query, &(caskit_shardcounter_result){take_name, &taker, 1, {0}}, error);
}

caskit_status caskit__table_list(void *table, const caskit_bytes *after, size_t limit,
                                 caskit_shardcounter_rows *rows, caskit_error *error) {
    return list_names(table, "SELECT CAST(t.{key} AS {text}) FROM {table} t WHERE t.{key}",
                      " ORDER BY t.{key}", after, limit, rows, error);
}

caskit_status caskit__table_list_source(void *table, const caskit_bytes *after, size_t limit,
                                        caskit_shardcounter_rows *rows, caskit_error *error) {
    return list_names(
        table, "SELECT CAST(t.{source_key} AS {text}) FROM {source} t WHERE t.{source_key}",
        " GROUP BY t.{source_key} ORDER BY t.{source_key}", after, limit, rows, error);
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
    caskit__sql(&query, "SELECT state FROM {cursor} WHERE id = 1");
    ck_buffer text = {0};
    caskit_status status =
        run_query(&query, &(caskit_shardcounter_result){take_cursor, &text, 1, {0}}, error);
    if (status == CASKIT_OK && text.size == 0) {
        status = text.failed ? CK_NO_MEMORY(error)
                             : CK_FAIL(error, CASKIT_MISMATCH, "%s has no cursor; set the table up",
                                       table->shown_name);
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
