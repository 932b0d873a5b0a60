/* The transaction that moves a table's cursor and writes its rows. */
#include "sql/callbacks.h"
#include "statuses.h"

#include <caskit-private/checks.h>

#include <string.h>

#define NOT_KEPT "the table has not kept the row as written; look at its triggers and column types"

enum {
    /* Enough to make round trips cheap, and few enough for a CASE to be searched row by row. */
    ROWS_PER_STATEMENT = 100
};

typedef caskit_shardcounter_change *const *change_list;

static void append_insert(statement *insert, change_list changes, size_t count) {
    caskit__sql(insert, "INSERT INTO {} (name, total, caskit_checkpoint) VALUES ");
    for (size_t i = 0; i < count; i++) {
        caskit__sql(insert, i == 0 ? "(" : ", (");
        caskit__sql_parameter(insert, changes[i]->name);
        caskit__sql(insert, ", ");
        caskit__sql_number(insert, changes[i]->total);
        caskit__sql(insert, ", ");
        caskit__sql_parameter(insert, caskit_str(changes[i]->checkpoint));
        caskit__sql(insert, ")");
    }
}

static void append_when(statement *update, const caskit_shardcounter_change *change) {
    caskit__sql(update, " WHEN ");
    caskit__sql_parameter(update, change->name);
    caskit__sql(update, " THEN ");
}

static void append_where(statement *self, change_list changes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        caskit__sql(self, i == 0 ? " WHERE name IN (" : ", ");
        caskit__sql_parameter(self, changes[i]->name);
    }
    caskit__sql(self, ")");
}

/* Not an upsert, which would fail on any other column that is NOT NULL and has no default. */
static void append_update(statement *update, change_list changes, size_t count) {
    caskit__sql(update, "UPDATE {} SET total = COALESCE(total, 0) + CASE name");
    for (size_t i = 0; i < count; i++) {
        append_when(update, changes[i]);
        caskit__sql_number(update, changes[i]->gain);
    }
    caskit__sql(update, " END, caskit_checkpoint = CASE name");
    for (size_t i = 0; i < count; i++) {
        append_when(update, changes[i]);
        caskit__sql_parameter(update, caskit_str(changes[i]->checkpoint));
    }
    caskit__sql(update, " END");
    append_where(update, changes, count);
}

/* Whether a row of the table is as a change expects it. Its cells are name, total and checkpoint.
 */
typedef bool (*row_test)(const caskit_shardcounter_change *change, const char *const *cells);

static bool has_loaded_total(const caskit_shardcounter_change *change, const char *const *cells) {
    int64_t total;
    return caskit__sql_total(cells[1], &total) && total == change->total - change->gain;
}

static bool is_there(const caskit_shardcounter_change *change, const char *const *cells) {
    (void)change, (void)cells;
    return true;
}

/* The total need not be the change's, since the application may have added to it as well. */
static bool is_written(const caskit_shardcounter_change *change, const char *const *cells) {
    return cells[2] && strcmp(cells[2], change->checkpoint) == 0 &&
           caskit__sql_total(cells[1], &(int64_t){0}) &&
           (change->gain == 0 || !has_loaded_total(change, cells));
}

typedef struct row_search {
    change_list changes;
    size_t count;
    row_test test;
    size_t passed;
} row_search;

/* Names must match byte for byte. A column of numbers stores "007" as 7, which would give one
 * counter's adds to another. */
static caskit_status test_row(void *context, const char *const *cells, caskit_error *error) {
    (void)error;
    row_search *search = context;
    caskit_bytes name = caskit_str(cells[0]);
    for (change_list each = search->changes; each < search->changes + search->count; each++) {
        search->passed += caskit__bytes_equal((*each)->name, name) && search->test(*each, cells);
    }
    return CASKIT_OK;
}

/* CASKIT_INVALID_ARGUMENT unless each change has a row that passes the test. */
static caskit_status check_rows(const caskit_shardcounter_table *table, change_list changes,
                                size_t count, row_test test, caskit_error *error) {
    statement query = {.table = table};
    caskit__sql(&query, SELECT_ROWS);
    append_where(&query, changes, count);
    row_search search = {changes, count, test, 0};
    CK_TRY(
        caskit__sql_run(&query, &(caskit_shardcounter_result){test_row, &search, 3, {0}}, error));
    return search.passed >= count ? CASKIT_OK : CK_INVALID(error, NOT_KEPT);
}

typedef caskit_status (*rows_fn)(const caskit_shardcounter_table *table, change_list changes,
                                 size_t count, caskit_error *error);

/* All of them are new, or none. A trigger can skip a write with no error, so they are read back. */
static caskit_status store_rows(const caskit_shardcounter_table *table, change_list changes,
                                size_t count, caskit_error *error) {
    statement write = {.table = table};
    (changes[0]->is_new ? append_insert : append_update)(&write, changes, count);
    CK_TRY(caskit__sql_run(&write, NULL, error));
    return check_rows(table, changes, count, is_written, error);
}

static caskit_status find_rows(const caskit_shardcounter_table *table, change_list changes,
                               size_t count, caskit_error *error) {
    return check_rows(table, changes, count, changes[0]->is_new ? is_there : has_loaded_total,
                      error);
}

/* The cursor is moved first, so that its row's lock puts syncers in line. No two of them store the
 * same text, so reading the cursor back shows who won. */
static caskit_status move_cursor(const caskit_shardcounter_table *table, const char *old_cursor,
                                 const char *new_cursor, caskit_error *error) {
    statement update = {.table = table};
    caskit__sql(&update, "UPDATE {_sync} SET state = ");
    caskit__sql_parameter(&update, caskit_str(new_cursor));
    caskit__sql(&update, " WHERE id = 1 AND state = ");
    caskit__sql_parameter(&update, caskit_str(old_cursor));
    CK_TRY(caskit__sql_run(&update, NULL, error));
    return caskit__table_query_cursor(table, new_cursor, NULL, error);
}

typedef struct transaction {
    const caskit_shardcounter_table *table;
    const char *old_cursor;
    const char *new_cursor;
    change_list changes;
    size_t count;
    caskit_error undone; /* Why a row has rolled back all that was written before it. */
} transaction;

/* In SQLite a trigger or a constraint may roll back the whole transaction. Another one then serves
 * to find the rest of the rows to refuse, and is never committed. */
static caskit_status go_on_after_undoing(transaction *self, const caskit_error *cause,
                                         caskit_error *error) {
    self->undone = *cause;
    CK_TRY(caskit__sql_do(self->table, "BEGIN", error));
    return move_cursor(self->table, self->old_cursor, self->new_cursor, error);
}

/* A failure in PostgreSQL spoils the whole transaction, unless it is rolled back to a savepoint. */
static caskit_status try_rows(transaction *self, rows_fn work, change_list changes, size_t count,
                              caskit_error *refusal, caskit_error *error) {
    CK_TRY(caskit__sql_do(self->table, "SAVEPOINT caskit", error));
    caskit_error failure = {0};
    if (work(self->table, changes, count, &failure) == CASKIT_INVALID_ARGUMENT) {
        *refusal = failure;
        failure.status = caskit__sql_do(self->table, "ROLLBACK TO SAVEPOINT caskit", &failure);
        if (failure.status == CASKIT_MISMATCH) {
            return go_on_after_undoing(self, refusal, error);
        }
    }
    CK_TRY(ck_pass_on(&failure, error));
    return caskit__sql_do(self->table, "RELEASE SAVEPOINT caskit", error);
}

/* A write also fails, or seems not to have been kept, if the application has inserted, deleted or
 * changed the row since the load. That calls for another load, and not for a refusal. */
static caskit_status write_alone(transaction *self, caskit_shardcounter_change *change,
                                 caskit_error *error) {
    caskit_error *refusal = &change->refusal;
    CK_TRY(try_rows(self, store_rows, &change, 1, refusal, error));
    if (refusal->status == CASKIT_OK ||
        (!change->is_new && strcmp(refusal->message, NOT_KEPT) != 0)) {
        return CASKIT_OK;
    }
    caskit_error absence = {0};
    CK_TRY(try_rows(self, find_rows, &change, 1, &absence, error));
    bool is_as_loaded = (absence.status == CASKIT_OK) == !change->is_new;
    return is_as_loaded ? CASKIT_OK
                        : CK_FAIL(error, CASKIT_CONTENTION, "a row was changed meanwhile");
}

static caskit_status write_rows(transaction *self, change_list changes, size_t count,
                                caskit_error *error) {
    caskit_error refusal = {0};
    CK_TRY(count > 0 ? try_rows(self, store_rows, changes, count, &refusal, error) : CASKIT_OK);
    for (size_t i = 0; refusal.status != CASKIT_OK && i < count; i++) {
        CK_TRY(write_alone(self, changes[i], error));
    }
    return CASKIT_OK;
}

static caskit_status write_kind(transaction *self, change_list changes, size_t count, bool is_new,
                                caskit_error *error) {
    caskit_shardcounter_change *group[ROWS_PER_STATEMENT];
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        if (!caskit__is_sql_text(changes[i]->name)) {
            caskit__describe(&changes[i]->refusal, CASKIT_INVALID_ARGUMENT,
                             "a name in SQL must be UTF-8 with no NUL");
        } else if ((changes[i]->is_new != 0) == is_new && changes[i]->refusal.status == CASKIT_OK) {
            group[size++] = changes[i];
        }
        if (size == ROWS_PER_STATEMENT) {
            CK_TRY(write_rows(self, group, size, error));
            size = 0;
        }
    }
    return write_rows(self, group, size, error);
}

static size_t count_refused(const transaction *self) {
    size_t refused = 0;
    for (size_t i = 0; i < self->count; i++) {
        refused += self->changes[i]->refusal.status != CASKIT_OK;
    }
    return refused;
}

static caskit_status write_and_commit(transaction *self, const char *preamble,
                                      caskit_error *error) {
    self->undone.status = CASKIT_OK;
    CK_TRY(preamble ? caskit__sql_do(self->table, preamble, error) : CASKIT_OK);
    CK_TRY(move_cursor(self->table, self->old_cursor, self->new_cursor, error));
    CK_TRY(write_kind(self, self->changes, self->count, false, error));
    CK_TRY(write_kind(self, self->changes, self->count, true, error));
    CK_TRY(ck_pass_on(&self->undone, error));
    return caskit__sql_do(self->table, "COMMIT", error);
}

/* `preamble` may be NULL. A transaction that a row has undone is made again without that row. */
static caskit_status transact(transaction *self, const char *preamble, caskit_error *error) {
    for (;;) {
        CK_TRY(caskit__sql_do(self->table, "BEGIN", error));
        size_t refused = count_refused(self);
        caskit_error failure = {0};
        if (write_and_commit(self, preamble, &failure) == CASKIT_OK) {
            return CASKIT_OK;
        }
        /* Not through a statement, whose allocation could fail and leave the transaction open. If
         * this fails, the connection is gone and the transaction with it. */
        const caskit_shardcounter_table_options *options = &self->table->options;
        (void)options->execute(options->context, "ROLLBACK", &(const char *){NULL}, 0,
                               &(caskit_shardcounter_result){0}, &(caskit_error){0});
        if (failure.status != self->undone.status || count_refused(self) == refused) {
            return ck_pass_on(&failure, error);
        }
    }
}

/* A deferred constraint, as Django's foreign keys are, fails only the COMMIT and names no row.
 * PostgreSQL can check it at once instead. SQLite cannot, so there the failure stands. */
caskit_status caskit__table_commit(void *table, const char *old_cursor, const char *new_cursor,
                                   caskit_shardcounter_change *const *changes, size_t count,
                                   caskit_error *error) {
    transaction self = {table, old_cursor, new_cursor, changes, count, {0}};
    caskit_error deferred = {0};
    if (transact(&self, NULL, &deferred) != CASKIT_INVALID_ARGUMENT) {
        return ck_pass_on(&deferred, error);
    }
    for (size_t i = 0; i < count; i++) {
        changes[i]->refusal.status = CASKIT_OK;
    }
    caskit_status status = transact(&self, "SET CONSTRAINTS ALL IMMEDIATE", error);
    return status == CASKIT_MISMATCH ? CK_FAIL(error, status, "%s", deferred.message) : status;
}
