/* The transaction that moves a table's cursor and writes its rows. */
#include "sql/callbacks.h"
#include "sql/rows.h"

#include <caskit-private/checks.h>

#include <string.h>

typedef caskit_shardcounter_change *const *change_list;

/* The cursor is moved first, so that its row's lock puts syncers in line. No two of them store the
 * same text, so reading the cursor back shows who won. */
static caskit_status move_cursor(const caskit_shardcounter_table *table, const char *old_cursor,
                                 const char *new_cursor, caskit_error *error) {
    statement update = {.table = table};
    caskit__sql(&update, "UPDATE {cursor} SET state = ");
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
static caskit_status try_rows(transaction *self,
                              caskit_status (*work)(const row_group *, caskit_error *),
                              const row_group *group, caskit_error *refusal, caskit_error *error) {
    CK_TRY(caskit__sql_do(self->table, "SAVEPOINT caskit", error));
    caskit_error failure = {0};
    if (work(group, &failure) == CASKIT_INVALID_ARGUMENT) {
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
    row_group alone = {self->table, 1, {change}};
    CK_TRY(try_rows(self, caskit__rows_store, &alone, refusal, error));
    if (refusal->status == CASKIT_OK ||
        (!change->is_new && strcmp(refusal->message, NOT_KEPT) != 0)) {
        return CASKIT_OK;
    }
    caskit_error absence = {0};
    CK_TRY(try_rows(self, caskit__rows_find, &alone, &absence, error));
    bool is_as_loaded = (absence.status == CASKIT_OK) == !change->is_new;
    return is_as_loaded ? CASKIT_OK
                        : CK_FAIL(error, CASKIT_CONTENTION, "a row was changed meanwhile");
}

/* Leaves the group empty. */
static caskit_status write_group(transaction *self, row_group *group, caskit_error *error) {
    CK_TRY(caskit__rows_lock(group, error));
    caskit_error refusal = {0};
    CK_TRY(group->count > 0 ? try_rows(self, caskit__rows_store, group, &refusal, error)
                            : CASKIT_OK);
    for (size_t i = 0; refusal.status != CASKIT_OK && i < group->count; i++) {
        CK_TRY(write_alone(self, group->changes[i], error));
    }
    group->count = 0;
    return CASKIT_OK;
}

static caskit_status write_kind(transaction *self, bool is_new, caskit_error *error) {
    row_group group = {.table = self->table};
    for (change_list each = self->changes; each < self->changes + self->count; each++) {
        if (!caskit__is_sql_text((*each)->name)) {
            caskit__describe(&(*each)->refusal, CASKIT_INVALID_ARGUMENT,
                             "a name in SQL must be UTF-8 with no NUL");
        } else if (((*each)->is_new != 0) == is_new && (*each)->refusal.status == CASKIT_OK) {
            group.changes[group.count++] = *each;
        }
        CK_TRY(group.count == ROWS_PER_STATEMENT ? write_group(self, &group, error) : CASKIT_OK);
    }
    return write_group(self, &group, error);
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
    CK_TRY(write_kind(self, false, error));
    CK_TRY(write_kind(self, true, error));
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
    /* At its usual level, InnoDB would wait for locked rows that a statement only passes over. */
    if (self.table->options.dialect == CASKIT_SHARDCOUNTER_MYSQL) {
        CK_TRY(
            caskit__sql_do(table, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED", error));
    }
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
