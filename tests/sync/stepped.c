/*
 * Linked into a copy of the command, so that a test can see each SQL statement and strike between
 * any two. There is a moment before each statement, and one after it if work on memcached may
 * follow. They are numbered from 0, and at $STEP_AT the command sends itself the signal
 * $STEP_SIGNAL. It logs to the file "steps".
 */
#include <caskit/shardcounter_sql.h>

#include <signal.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,concurrency-mt-unsafe) */
__typeof__(caskit_shardcounter_table_open) __real_caskit_shardcounter_table_open,
    __wrap_caskit_shardcounter_table_open;
__typeof__(sqlite3_finalize) __real_sqlite3_finalize, __wrap_sqlite3_finalize;

static caskit_shardcounter_execute_fn real_execute;
static FILE *steps;

static void pass_moment(void) {
    static long moment;
    const char *at = getenv("STEP_AT");
    const char *signal_number = getenv("STEP_SIGNAL");
    if (at && signal_number && moment++ == strtol(at, NULL, 10)) {
        fputs("signal\n", steps);
        raise((int)strtol(signal_number, NULL, 10));
    }
}

static caskit_status execute(void *context, const char *sql, const char *const *parameters,
                             size_t count, caskit_shardcounter_result *result,
                             caskit_error *error) {
    pass_moment();
    caskit_status status = real_execute(context, sql, parameters, count, result, error);
    if (status == CASKIT_OK) {
        fprintf(steps, "%.*s\n", (int)strcspn(sql, " "), sql);
    }
    static bool in_transaction;
    in_transaction = strcmp(sql, "BEGIN") == 0 ||
                     (in_transaction && strcmp(sql, "COMMIT") != 0 && strcmp(sql, "ROLLBACK") != 0);
    if (!in_transaction) {
        pass_moment();
    }
    return status;
}

caskit_status
__wrap_caskit_shardcounter_table_open(caskit_shardcounter_table **table,
                                      const caskit_shardcounter_table_options *options,
                                      caskit_error *error) {
    steps = fopen("steps", "w");
    if (!steps) {
        abort();
    }
    setvbuf(steps, NULL, _IOLBF, 0);
    caskit_shardcounter_table_options stepped = *options;
    real_execute = options->execute;
    stepped.execute = execute;
    return __real_caskit_shardcounter_table_open(table, &stepped, error);
}

/* The instructions that SQLite ran show whether a statement searched an index or the table. */
int __wrap_sqlite3_finalize(sqlite3_stmt *statement) {
    if (statement) {
        fprintf(steps, "%d\n", sqlite3_stmt_status(statement, SQLITE_STMTSTATUS_VM_STEP, 0));
    }
    return __real_sqlite3_finalize(statement);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,concurrency-mt-unsafe) */
