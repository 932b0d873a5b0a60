#include "memory_table.h"

#include <caskit-private/checks.h>

#include <stdio.h>
#include <string.h>

static caskit_status reach(memory_table *table, table_moment moment) {
    table->calls[moment]++;
    return table->on_moment ? table->on_moment(moment) : CASKIT_OK;
}

/* The table's size if it cannot hold the name. */
static size_t place_of(const memory_table *table, caskit_bytes name) {
    size_t place = 0;
    while (place < table->size && !caskit__bytes_equal(table->names[place], name)) {
        place++;
    }
    return place;
}

/* Returns whether there is such a row. */
static bool hand_out(const memory_table *table, size_t place, caskit_shardcounter_rows *rows) {
    if (place == table->size || !table->rows[place].exists) {
        return false;
    }
    const memory_row *row = &table->rows[place];
    caskit_shardcounter_rows_add(rows, table->names[place], row->total,
                                 row->checkpoint[0] ? row->checkpoint : NULL);
    return true;
}

static caskit_status load(void *context, const caskit_bytes *names, size_t count,
                          caskit_shardcounter_rows *rows, caskit_error *error) {
    (void)error;
    memory_table *table = context;
    CK_TRY(reach(table, BEFORE_LOAD));
    table->names_loaded += count;
    for (size_t i = 0; i < count; i++) {
        hand_out(table, place_of(table, names[i]), rows);
    }
    return reach(table, AFTER_LOAD);
}

static caskit_status list(void *context, const caskit_bytes *after, size_t limit,
                          caskit_shardcounter_rows *rows, caskit_error *error) {
    (void)error;
    memory_table *table = context;
    CK_TRY(reach(table, BEFORE_LIST));
    for (size_t i = after ? place_of(table, *after) + 1 : 0; i < table->size && limit > 0; i++) {
        limit -= hand_out(table, i, rows);
    }
    return CASKIT_OK;
}

static caskit_status read_cursor(void *table, caskit_shardcounter_rows *rows, caskit_error *error) {
    (void)error;
    caskit_shardcounter_rows_set_cursor(rows, ((memory_table *)table)->cursor);
    return CASKIT_OK;
}

static void write_row(memory_table *table, caskit_shardcounter_change *change) {
    size_t place = place_of(table, change->name);
    if (place == table->size) {
        change->refusal = (caskit_error){CASKIT_INVALID_ARGUMENT, "no such post"};
        return;
    }
    memory_row *row = &table->rows[place];
    row->total = change->is_new ? change->total : row->total + change->gain;
    row->exists = !change->removes;
    (void)snprintf(row->checkpoint, sizeof row->checkpoint, "%s", change->checkpoint);
}

static caskit_status commit(void *context, const char *old_cursor, const char *new_cursor,
                            caskit_shardcounter_change *const *changes, size_t count,
                            caskit_error *error) {
    (void)error;
    memory_table *table = context;
    CK_TRY(reach(table, BEFORE_COMMIT));
    if (strcmp(old_cursor, table->cursor) != 0) {
        return CASKIT_CONTENTION;
    }
    (void)snprintf(table->cursor, sizeof table->cursor, "%s", new_cursor);
    for (size_t i = 0; i < count; i++) {
        write_row(table, changes[i]);
    }
    return reach(table, AFTER_COMMIT);
}

caskit_shardcounter_database memory_database(memory_table *table) {
    return CASKIT_SHARDCOUNTER_DATABASE(.context = table, .load = load, .list = list,
                                        .read_cursor = read_cursor, .commit = commit);
}
