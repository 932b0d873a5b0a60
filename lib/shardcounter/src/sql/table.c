/* Opening a table, and making what it lacks. */
#include "sql/callbacks.h"
#include "statuses.h"

#include <caskit-private/checks.h>

#include <stdio.h>
#include <stdlib.h>

typedef enum part_use {
    ALWAYS,
    IN_OUR_TABLE,
    IN_OUR_TABLE_BUT_FOR_MYSQL,
    IN_SITES_TABLE,
    WITH_RECOUNTS,
} part_use;

/* `probe` succeeds if the part is there. NULL stands for a look at the cursor, or for no cure. */
typedef struct schema_part {
    part_use use;
    const char *probe;
    const char *cure;
} schema_part;

/* The site's tables come first, so that a misspelt name makes nothing. */
static const schema_part schema[] = {
    {IN_SITES_TABLE, "SELECT {key}, {total} FROM {table} WHERE 1 = 0", NULL},
    {WITH_RECOUNTS, "SELECT {source_key} FROM {source} WHERE 1 = 0", NULL},
    {IN_SITES_TABLE, "SELECT name, caskit_checkpoint FROM {checkpoints} WHERE 1 = 0",
     "CREATE TABLE IF NOT EXISTS {checkpoints} (name {exact_column} NOT NULL PRIMARY KEY, "
     "caskit_checkpoint TEXT NOT NULL){engine}"},
    {IN_OUR_TABLE, "SELECT name, total FROM {table} WHERE 1 = 0",
     "CREATE TABLE IF NOT EXISTS {table} (name {name_column} NOT NULL PRIMARY KEY, total BIGINT "
     "NOT NULL DEFAULT 0, caskit_checkpoint TEXT){engine}"},
    {IN_OUR_TABLE_BUT_FOR_MYSQL,
     "INSERT INTO {table} (name) SELECT name FROM {table} WHERE 1 = 0 ON CONFLICT (name) DO "
     "NOTHING",
     "CREATE UNIQUE INDEX {index} ON {indexed} (name)"},
    {IN_OUR_TABLE, "SELECT caskit_checkpoint FROM {table} WHERE 1 = 0",
     "ALTER TABLE {table} ADD COLUMN caskit_checkpoint TEXT"},
    {ALWAYS, "SELECT id, state FROM {cursor} WHERE 1 = 0",
     "CREATE TABLE IF NOT EXISTS {cursor} (id INTEGER NOT NULL PRIMARY KEY, state TEXT NOT "
     "NULL){engine}"},
    {ALWAYS, NULL, "INSERT INTO {cursor} (id, state) VALUES (1, '')"},
};

static bool needs(const caskit_shardcounter_table *table, part_use use) {
    bool is_ours = !table->database.only_updates;
    switch (use) {
    case IN_OUR_TABLE:
        return is_ours;
    case IN_OUR_TABLE_BUT_FOR_MYSQL:
        return is_ours && table->options.dialect != CASKIT_SHARDCOUNTER_MYSQL;
    case IN_SITES_TABLE:
        return !is_ours;
    case WITH_RECOUNTS:
        return table->database.recount != NULL;
    default:
        return true;
    }
}

static caskit_status probe(const caskit_shardcounter_table *table, const schema_part *part,
                           caskit_error *error) {
    return part->probe ? caskit__sql_do(table, part->probe, error)
                       : caskit__table_query_cursor(table, NULL, NULL, error);
}

/* A cure also fails if another syncer has just made the part, so the second probe decides. */
static caskit_status ensure(const caskit_shardcounter_table *table, const schema_part *part,
                            caskit_error *error) {
    caskit_status status = probe(table, part, error);
    if (status != CASKIT_MISMATCH || !part->cure) {
        return status;
    }
    caskit_error uncured = {0};
    caskit__sql_do(table, part->cure, &uncured);
    caskit_error lack = {0};
    lack.status = probe(table, part, &lack);
    if (lack.status != CASKIT_MISMATCH) {
        return ck_pass_on(&lack, error);
    }
    if (uncured.status == CASKIT_OK) {
        return CK_FAIL(error, lack.status, "%s%s", lack.message,
                       part->use == IN_OUR_TABLE
                           ? "; for a table of your own, give its key column and its total column"
                           : "");
    }
    status = uncured.status == CASKIT_INVALID_ARGUMENT ? CASKIT_MISMATCH : uncured.status;
    return CK_FAIL(error, status, "%s", uncured.message);
}

static caskit_status refuse_engine(void *unused, const char *const *cells, caskit_error *error) {
    (void)unused;
    return CK_FAIL(error, CASKIT_MISMATCH,
                   "its engine %s cannot roll back, so adds could count twice; alter it to ENGINE "
                   "= InnoDB",
                   cells[0]);
}

/* A total and its checkpoint must be written together or not at all. */
static caskit_status check_engine(const caskit_shardcounter_table *table, caskit_error *error) {
    statement query = {.table = table};
    caskit__sql(&query, "SELECT t.ENGINE FROM information_schema.TABLES t JOIN "
                        "information_schema.ENGINES e ON e.ENGINE = t.ENGINE WHERE e.TRANSACTIONS "
                        "= 'NO' AND t.TABLE_NAME = ");
    caskit__sql_parameter(&query, caskit_str(table->name));
    caskit__sql(&query, " AND t.TABLE_SCHEMA = ");
    if (*table->schema) {
        caskit__sql_parameter(&query, caskit_str(table->schema));
    } else {
        caskit__sql(&query, "DATABASE()");
    }
    return caskit__sql_run(&query, &(caskit_shardcounter_result){refuse_engine, NULL, 1, {0}},
                           error);
}

caskit_status caskit_shardcounter_table_set_up(caskit_shardcounter_table *table,
                                               caskit_error *error) {
    CK_TRY(ck_check_given(table, "table", error));
    /* A dot was once part of the name, and a new, empty table must not take that one's place. */
    if (*table->schema && !table->database.only_updates &&
        caskit__sql_do(table, "SELECT id FROM {dotted_cursor} WHERE 1 = 0", NULL) == CASKIT_OK) {
        return CK_FAIL(error, CASKIT_MISMATCH,
                       "there is a synced table with a dot in its name; to use it, give the name "
                       "in double quotes, as \"%s\"",
                       table->shown_name);
    }
    caskit_error failure;
    caskit_status status = table->options.dialect == CASKIT_SHARDCOUNTER_MYSQL
                               ? check_engine(table, &failure)
                               : CASKIT_OK;
    for (size_t i = 0; i < CK_COUNT(schema) && status == CASKIT_OK; i++) {
        status = needs(table, schema[i].use) ? ensure(table, &schema[i], &failure) : CASKIT_OK;
    }
    return status == CASKIT_OK ? CASKIT_OK
                               : CK_FAIL(error, status, "cannot set up the table %s: %s",
                                         table->shown_name, failure.message);
}

caskit_status caskit_shardcounter_table_open(caskit_shardcounter_table **table,
                                             const caskit_shardcounter_table_options *options,
                                             caskit_error *error) {
    CK_TRY(ck_check_given(table, "place for the table", error));
    *table = NULL;
    caskit_shardcounter_table_options given;
    CK_TRY(caskit__struct_in(&given, sizeof given, options, error));
    if (!given.execute || given.placeholders > CASKIT_SHARDCOUNTER_PERCENT_S ||
        given.dialect > CASKIT_SHARDCOUNTER_MYSQL) {
        return CK_INVALID(error,
                          "a table needs `execute`, and a known dialect and style of placeholders");
    }
    caskit_shardcounter_table *opened = calloc(1, sizeof *opened);
    if (!opened) {
        return CK_NO_MEMORY(error);
    }
    opened->options = given;
    caskit_status status = caskit__table_define_terms(opened, error);
    if (status != CASKIT_OK) {
        caskit_shardcounter_table_close(opened);
        return status;
    }
    (void)snprintf(opened->shown_name, sizeof opened->shown_name, "%s", given.name);
    opened->database =
        CASKIT_SHARDCOUNTER_DATABASE(.context = opened, .load = caskit__table_load,
                                     .list = caskit__table_list,
                                     .read_cursor = caskit__table_read_cursor,
                                     .commit = caskit__table_commit,
                                     .only_updates = given.key_column != NULL,
                                     .recount = given.recount_from ? caskit__table_recount : NULL,
                                     .list_source = given.recount_from && !given.key_column
                                                        ? caskit__table_list_source
                                                        : NULL);
    *table = opened;
    return CASKIT_OK;
}

void caskit_shardcounter_table_close(caskit_shardcounter_table *table) {
    if (table) {
        caskit__buffer_free(&table->terms);
        free(table);
    }
}

const caskit_shardcounter_database *
caskit_shardcounter_table_database(const caskit_shardcounter_table *table) {
    return table ? &table->database : NULL;
}
