/* The transaction that moves a table's cursor and writes its rows. */
#include "sql/callbacks.h"

#include <caskit-private/checks.h>

#include <string.h>

enum {
    /* Enough to make round trips cheap, and few enough for a CASE to be searched row by row. */
    ROWS_PER_STATEMENT = 100
};

typedef caskit_shardcounter_change *const *change_list;

static void spell_insert(statement *insert, change_list changes, size_t count) {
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

static void spell_when(statement *update, const caskit_shardcounter_change *change) {
    caskit__sql(update, " WHEN ");
    caskit__sql_parameter(update, change->name);
    caskit__sql(update, " THEN ");
}

/* Not an upsert, which would fail on any other column that is NOT NULL and has no default. */
static void spell_update(statement *update, change_list changes, size_t count) {
    caskit__sql(update, "UPDATE {} SET total = COALESCE(total, 0) + CASE name");
    for (size_t i = 0; i < count; i++) {
        spell_when(update, changes[i]);
        caskit__sql_number(update, changes[i]->gain);
    }
    caskit__sql(update, " END, caskit_checkpoint = CASE name");
    for (size_t i = 0; i < count; i++) {
        spell_when(update, changes[i]);
        caskit__sql_parameter(update, caskit_str(changes[i]->checkpoint));
    }
    caskit__sql(update, " END WHERE name IN ");
    for (size_t i = 0; i < count; i++) {
        caskit__sql(update, i == 0 ? "(" : ", ");
        caskit__sql_parameter(update, changes[i]->name);
    }
    caskit__sql(update, ")");
}

/* A failure in PostgreSQL spoils the whole transaction, unless it is rolled back to a savepoint. */
static caskit_status try_rows(const caskit_shardcounter_table *table, change_list changes,
                              size_t count, caskit_error *refusal, caskit_error *error) {
    CK_TRY(caskit__sql_do(table, "SAVEPOINT caskit", error));
    statement write = {.table = table};
    (changes[0]->is_new ? spell_insert : spell_update)(&write, changes, count);
    caskit_error failure = {0};
    if (caskit__sql_run(&write, NULL, &failure) == CASKIT_INVALID_ARGUMENT) {
        *refusal = failure;
        CK_TRY(caskit__sql_do(table, "ROLLBACK TO SAVEPOINT caskit", error));
    } else if (failure.status != CASKIT_OK) {
        return CK_FAIL(error, failure.status, "%s", failure.message);
    }
    return caskit__sql_do(table, "RELEASE SAVEPOINT caskit", error);
}

static caskit_status write_rows(const caskit_shardcounter_table *table, change_list changes,
                                size_t count, caskit_error *error) {
    caskit_error refusal = {0};
    CK_TRY(count > 0 ? try_rows(table, changes, count, &refusal, error) : CASKIT_OK);
    for (size_t i = 0; refusal.status != CASKIT_OK && i < count; i++) {
        CK_TRY(try_rows(table, &changes[i], 1, &changes[i]->refusal, error));
    }
    return CASKIT_OK;
}

static caskit_status write_kind(const caskit_shardcounter_table *table, change_list changes,
                                size_t count, bool is_new, caskit_error *error) {
    caskit_shardcounter_change *group[ROWS_PER_STATEMENT];
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        if (!caskit__is_sql_text(changes[i]->name)) {
            caskit__describe(&changes[i]->refusal, CASKIT_INVALID_ARGUMENT,
                             "a name in SQL must be UTF-8 with no NUL");
        } else if ((changes[i]->is_new != 0) == is_new) {
            group[size++] = changes[i];
        }
        if (size == ROWS_PER_STATEMENT) {
            CK_TRY(write_rows(table, group, size, error));
            size = 0;
        }
    }
    return write_rows(table, group, size, error);
}

static caskit_status expect_cursor(void *expected, const char *const *cells, caskit_error *error) {
    return strcmp(cells[0], *(const char **)expected) == 0
               ? CASKIT_OK
               : CK_FAIL(error, CASKIT_CONTENTION, "another syncer has committed first");
}

/* It comes first, so that the cursor's row lock puts syncers in line. No two of them store the
 * same text, so reading it back shows who won. */
static caskit_status move_cursor(const caskit_shardcounter_table *table, const char *old_cursor,
                                 const char *new_cursor, caskit_error *error) {
    statement update = {.table = table};
    caskit__sql(&update, "UPDATE {_sync} SET state = ");
    caskit__sql_parameter(&update, caskit_str(new_cursor));
    caskit__sql(&update, " WHERE id = 1 AND state = ");
    caskit__sql_parameter(&update, caskit_str(old_cursor));
    CK_TRY(caskit__sql_run(&update, NULL, error));
    return caskit__table_query_cursor(table, expect_cursor, &new_cursor, error);
}

caskit_status caskit__table_commit(void *table, const char *old_cursor, const char *new_cursor,
                                   caskit_shardcounter_change *const *changes, size_t count,
                                   caskit_error *error) {
    CK_TRY(caskit__sql_do(table, "BEGIN", error));
    caskit_status status = move_cursor(table, old_cursor, new_cursor, error);
    if (status == CASKIT_OK) {
        status = write_kind(table, changes, count, false, error);
    }
    if (status == CASKIT_OK) {
        status = write_kind(table, changes, count, true, error);
    }
    if (status == CASKIT_OK) {
        status = caskit__sql_do(table, "COMMIT", error);
    }
    if (status != CASKIT_OK) {
        /* Not through a statement, whose allocation could fail and leave the transaction open. If
         * this fails, the connection is gone and the transaction with it. */
        const caskit_shardcounter_table_options *options =
            &((caskit_shardcounter_table *)table)->options;
        (void)options->execute(options->context, "ROLLBACK", &(const char *){NULL}, 0,
                               &(caskit_shardcounter_result){0}, &(caskit_error){0});
    }
    return status;
}
