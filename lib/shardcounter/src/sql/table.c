/* Opening a table, and making what it lacks. */
#include "sql/callbacks.h"

#include <caskit-private/checks.h>

#include <stdlib.h>
#include <string.h>

/* `probe` succeeds if the part is there. NULL stands for a look at the cursor. */
typedef struct schema_part {
    const char *probe;
    const char *cure;
} schema_part;

static const schema_part schema[] = {
    {"SELECT name, total FROM {} WHERE 1 = 0",
     "CREATE TABLE IF NOT EXISTS {} (name TEXT NOT NULL PRIMARY KEY, total BIGINT NOT NULL DEFAULT "
     "0, caskit_checkpoint TEXT)"},
    {"INSERT INTO {} (name) SELECT name FROM {} WHERE 1 = 0 ON CONFLICT (name) DO NOTHING",
     "CREATE UNIQUE INDEX {_name} ON {} (name)"},
    {"SELECT caskit_checkpoint FROM {} WHERE 1 = 0",
     "ALTER TABLE {} ADD COLUMN caskit_checkpoint TEXT"},
    {"SELECT id, state FROM {_sync} WHERE 1 = 0",
     "CREATE TABLE IF NOT EXISTS {_sync} (id INTEGER NOT NULL PRIMARY KEY, state TEXT NOT NULL)"},
    {NULL, "INSERT INTO {_sync} (id, state) VALUES (1, '')"},
};

static caskit_status probe(const caskit_shardcounter_table *table, const schema_part *part,
                           caskit_error *error) {
    return part->probe ? caskit__sql_do(table, part->probe, error)
                       : caskit__table_query_cursor(table, NULL, NULL, error);
}

/* A cure also fails if another syncer has just made the part, so the second probe decides. */
static caskit_status ensure(const caskit_shardcounter_table *table, const schema_part *part,
                            caskit_error *error) {
    caskit_status status = probe(table, part, error);
    if (status != CASKIT_MISMATCH) {
        return status;
    }
    caskit_error uncured = {0};
    caskit__sql_do(table, part->cure, &uncured);
    status = probe(table, part, error);
    if (status != CASKIT_MISMATCH || uncured.status == CASKIT_OK) {
        return status;
    }
    status = uncured.status == CASKIT_INVALID_ARGUMENT ? CASKIT_MISMATCH : uncured.status;
    return CK_FAIL(error, status, "%s", uncured.message);
}

caskit_status caskit_shardcounter_table_set_up(caskit_shardcounter_table *table,
                                               caskit_error *error) {
    if (!table) {
        return CK_INVALID(error, "the table is NULL");
    }
    for (size_t i = 0; i < CK_COUNT(schema); i++) {
        caskit_error failure;
        caskit_status status = ensure(table, &schema[i], &failure);
        if (status != CASKIT_OK) {
            return CK_FAIL(error, status, "cannot set up the table %s: %s", table->name,
                           failure.message);
        }
    }
    return CASKIT_OK;
}

caskit_status caskit_shardcounter_table_open(caskit_shardcounter_table **table,
                                             const caskit_shardcounter_table_options *options,
                                             caskit_error *error) {
    if (!table) {
        return CK_INVALID(error, "the place for the table is NULL");
    }
    *table = NULL;
    caskit_shardcounter_table_options given;
    CK_TRY(caskit__struct_in(&given, sizeof given, options, error));
    caskit_bytes name = caskit_str(given.name ? given.name : "");
    if (name.size == 0 || name.size > CASKIT_SHARDCOUNTER_MAX_TABLE_NAME ||
        !caskit__is_sql_text(name)) {
        return CK_INVALID(error, "a table's name must be 1 to %d bytes of UTF-8",
                          CASKIT_SHARDCOUNTER_MAX_TABLE_NAME);
    }
    if (!given.execute || given.placeholders > CASKIT_SHARDCOUNTER_PERCENT_S) {
        return CK_INVALID(error, "a table needs `execute`, and a known style of placeholders");
    }
    caskit_shardcounter_table *opened = calloc(1, sizeof *opened);
    if (!opened) {
        return CK_NO_MEMORY(error);
    }
    memcpy(opened->name, name.data, name.size);
    opened->options = given;
    opened->options.name = opened->name;
    opened->database = CASKIT_SHARDCOUNTER_DATABASE(.context = opened, .load = caskit__table_load,
                                                    .list = caskit__table_list,
                                                    .read_cursor = caskit__table_read_cursor,
                                                    .commit = caskit__table_commit);
    *table = opened;
    return CASKIT_OK;
}

void caskit_shardcounter_table_close(caskit_shardcounter_table *table) {
    free(table);
}

const caskit_shardcounter_database *
caskit_shardcounter_table_database(const caskit_shardcounter_table *table) {
    return table ? &table->database : NULL;
}
