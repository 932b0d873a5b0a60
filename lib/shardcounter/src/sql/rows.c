#include "sql/rows.h"

#include "sql/callbacks.h"

#include <caskit-private/checks.h>

#include <string.h>

typedef const caskit_shardcounter_change *change_of_row;

/* Ends an `IN (`, or makes an empty statement the query for these rows. */
static void append_names(statement *self, const row_group *group) {
    caskit_bytes names[ROWS_PER_STATEMENT];
    for (size_t i = 0; i < group->count; i++) {
        names[i] = group->changes[i]->name;
    }
    if (self->sql.size == 0) {
        caskit__sql_select_rows(self, names, group->count);
    } else {
        caskit__sql_names(self, names, group->count);
    }
}

/* `sql` ends in "IN (". */
static caskit_status run_on_names(const row_group *group, const char *sql, caskit_error *error) {
    statement self = {.table = group->table};
    caskit__sql(&self, sql);
    append_names(&self, group);
    return caskit__sql_run(&self, NULL, error);
}

static caskit_status insert(const row_group *group, bool with_totals, caskit_error *error) {
    statement self = {.table = group->table};
    caskit__sql(&self, with_totals ? "INSERT INTO {table} (name, caskit_checkpoint, total) VALUES "
                                   : "INSERT INTO {checkpoints} (name, caskit_checkpoint) VALUES ");
    for (size_t i = 0; i < group->count; i++) {
        caskit__sql(&self, i == 0 ? "(" : ", (");
        caskit__sql_parameter(&self, group->changes[i]->name);
        caskit__sql(&self, ", ");
        caskit__sql_parameter(&self, caskit_str(group->changes[i]->checkpoint));
        if (with_totals) {
            caskit__sql(&self, ", ");
            caskit__sql_number(&self, group->changes[i]->total);
        }
        caskit__sql(&self, ")");
    }
    return caskit__sql_run(&self, NULL, error);
}

/* Keys are told apart as text, since MySQL would compare a large number with a name as floats. */
static void append_case(statement *self, const row_group *group, bool of_gains) {
    caskit__sql(self, "CASE CAST({key} AS {text})");
    for (size_t i = 0; i < group->count; i++) {
        caskit__sql(self, " WHEN CAST(");
        caskit__sql_parameter(self, group->changes[i]->name);
        caskit__sql(self, " AS {exact}) THEN ");
        if (of_gains) {
            caskit__sql_number(self, group->changes[i]->gain);
        } else {
            caskit__sql_parameter(self, caskit_str(group->changes[i]->checkpoint));
        }
    }
    caskit__sql(self, of_gains ? " ELSE 0 END" : " ELSE caskit_checkpoint END");
}

/* Not an upsert, which would fail on any other column that is NOT NULL and has no default. */
static caskit_status update(const row_group *group, caskit_error *error) {
    statement self = {.table = group->table};
    caskit__sql(&self, "UPDATE {table} SET {total} = COALESCE({total}, 0) + ");
    append_case(&self, group, true);
    if (!group->table->database.only_updates) {
        caskit__sql(&self, ", caskit_checkpoint = ");
        append_case(&self, group, false);
    }
    caskit__sql(&self, " WHERE {key} IN (");
    append_names(&self, group);
    return caskit__sql_run(&self, NULL, error);
}

/* A row of the site's is left alone unless its total changes, since a write may run its triggers.
 */
static row_group rows_to_update(const row_group *group) {
    row_group some = {.table = group->table};
    for (size_t i = 0; i < group->count; i++) {
        caskit_shardcounter_change *change = group->changes[i];
        if (!change->is_new && (change->gain != 0 || !group->table->database.only_updates)) {
            some.changes[some.count++] = change;
        }
    }
    return some;
}

/* Whether a row of the table is as a change expects it. Its cells are name, total and checkpoint.
 */
typedef bool (*row_test)(change_of_row change, const char *const *cells);

static bool has_loaded_total(change_of_row change, const char *const *cells) {
    int64_t total;
    return caskit__sql_total(cells[1], &total) && total == change->total - change->gain;
}

static bool is_there(change_of_row change, const char *const *cells) {
    (void)change, (void)cells;
    return true;
}

/* The total need not be the change's, since the application may have added to it as well. */
static bool is_written(change_of_row change, const char *const *cells) {
    return cells[2] && strcmp(cells[2], change->checkpoint) == 0 &&
           caskit__sql_total(cells[1], &(int64_t){0}) &&
           (change->gain == 0 || !has_loaded_total(change, cells));
}

typedef struct row_search {
    const row_group *group;
    row_test test;
    size_t passed;
    bool has_passed[ROWS_PER_STATEMENT];
} row_search;

/* Names must match byte for byte. A column of numbers stores "007" as 7, which would give one
 * counter's adds to another. */
static caskit_status test_row(void *context, const char *const *cells, caskit_error *error) {
    (void)error;
    row_search *search = context;
    caskit_bytes name = caskit_str(cells[0]);
    for (size_t i = 0; i < search->group->count; i++) {
        change_of_row each = search->group->changes[i];
        if (caskit__bytes_equal(each->name, name) && search->test(each, cells)) {
            search->has_passed[i] = true;
            search->passed++;
        }
    }
    return CASKIT_OK;
}

static caskit_status search_rows(row_search *search, bool locks, caskit_error *error) {
    statement query = {.table = search->group->table};
    caskit__sql(&query,
                locks ? "SELECT CAST({key} AS {text}), NULL, NULL FROM {table} WHERE {key} IN ("
                      : "");
    append_names(&query, search->group);
    caskit__sql(&query, locks ? " {lock} SKIP LOCKED" : "");
    return caskit__sql_run(&query, &(caskit_shardcounter_result){test_row, search, 3, {0}}, error);
}

static caskit_status check_rows(const row_group *group, row_test test, caskit_error *error) {
    row_search search = {.group = group, .test = test};
    CK_TRY(search_rows(&search, false, error));
    return search.passed >= group->count ? CASKIT_OK : CK_INVALID(error, NOT_KEPT);
}

caskit_status caskit__rows_lock(row_group *group, caskit_error *error) {
    uint64_t dialect = group->table->options.dialect;
    row_group wanted = rows_to_update(group);
    if (wanted.count == 0 ||
        (dialect != CASKIT_SHARDCOUNTER_POSTGRESQL && dialect != CASKIT_SHARDCOUNTER_MYSQL)) {
        return CASKIT_OK;
    }
    row_search locked = {.group = &wanted, .test = is_there};
    CK_TRY(search_rows(&locked, true, error));
    row_search present = {.group = &wanted, .test = is_there};
    CK_TRY(locked.passed < wanted.count ? search_rows(&present, false, error) : CASKIT_OK);
    for (size_t i = 0; i < wanted.count; i++) {
        if (present.has_passed[i] && !locked.has_passed[i]) {
            caskit__describe(&wanted.changes[i]->refusal, CASKIT_CONTENTION,
                             "another transaction has locked the row");
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < group->count; i++) {
        if (group->changes[i]->refusal.status == CASKIT_OK) {
            group->changes[kept++] = group->changes[i];
        }
    }
    group->count = kept;
    return CASKIT_OK;
}

caskit_status caskit__rows_store(const row_group *group, caskit_error *error) {
    change_of_row first = group->changes[0];
    row_group updated = rows_to_update(group);
    if (group->table->database.only_updates) {
        CK_TRY(updated.count > 0 ? update(&updated, error) : CASKIT_OK);
        CK_TRY(run_on_names(group, "DELETE FROM {checkpoints} WHERE name IN (", error));
        CK_TRY(first->removes ? CASKIT_OK : insert(group, false, error));
    } else if (first->removes) {
        CK_TRY(run_on_names(group, "DELETE FROM {table} WHERE total = 0 AND name IN (", error));
    } else {
        CK_TRY(first->is_new ? insert(group, true, error) : update(group, error));
    }
    return first->removes ? CASKIT_OK : check_rows(group, is_written, error);
}

caskit_status caskit__rows_find(const row_group *group, caskit_error *error) {
    return check_rows(group, group->changes[0]->is_new ? is_there : has_loaded_total, error);
}
