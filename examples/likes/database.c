#include "database.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static void insist(bool worked, const char *cause) {
    if (!worked) {
        fprintf(stderr, "likes: %s\n", cause);
        _Exit(1);
    }
}

/* The library writes the SQL, so this function is all that it needs of a database. */
static caskit_status execute(void *file, const char *sql, const char *const *parameters,
                             size_t count, caskit_shardcounter_result *result,
                             caskit_error *error) {
    sqlite3_stmt *statement = NULL;
    int code = sqlite3_prepare_v2(file, sql, -1, &statement, NULL);
    for (size_t i = 0; i < count && code == SQLITE_OK; i++) {
        code = sqlite3_bind_text(statement, (int)i + 1, parameters[i], -1, SQLITE_STATIC);
    }
    while ((code == SQLITE_OK || code == SQLITE_ROW) &&
           (code = sqlite3_step(statement)) == SQLITE_ROW) {
        const char *cells[CASKIT_SHARDCOUNTER_MAX_COLUMNS];
        int columns = sqlite3_column_count(statement);
        for (int i = 0; i < columns; i++) {
            cells[i] = (const char *)sqlite3_column_text(statement, i);
        }
        caskit_shardcounter_result_add(result, cells, (size_t)columns);
    }
    snprintf(error->message, sizeof error->message, "%s", sqlite3_errmsg(file));
    sqlite3_finalize(statement);
    return code == SQLITE_DONE         ? CASKIT_OK
           : code == SQLITE_CONSTRAINT ? CASKIT_INVALID_ARGUMENT
           : code == SQLITE_ERROR      ? CASKIT_MISMATCH
                                       : CASKIT_UNAVAILABLE;
}

database database_open(const char *path) {
    database self = {0};
    int code = sqlite3_open(path, &self.file);
    insist(code == SQLITE_OK, sqlite3_errstr(code));
    sqlite3_busy_timeout(self.file, 10000);
    caskit_error error;
    caskit_shardcounter_table_options options =
        CASKIT_SHARDCOUNTER_TABLE_OPTIONS(.name = "likes", .execute = execute,
                                          .context = self.file);
    bool failed = caskit_shardcounter_table_open(&self.table, &options, &error) ||
                  caskit_shardcounter_table_set_up(self.table, &error);
    insist(!failed, error.message);
    self.callbacks = caskit_shardcounter_table_database(self.table);
    return self;
}

void database_close(database *self) {
    caskit_shardcounter_table_close(self->table);
    sqlite3_close(self->file);
}

int64_t database_likes(const database *self, const char *post) {
    sqlite3_stmt *select = NULL;
    bool found =
        sqlite3_prepare_v2(self->file, "SELECT COALESCE(SUM(total), 0) FROM likes WHERE name = ?",
                           -1, &select, NULL) == SQLITE_OK &&
        sqlite3_bind_text(select, 1, post, -1, SQLITE_STATIC) == SQLITE_OK &&
        sqlite3_step(select) == SQLITE_ROW;
    insist(found, sqlite3_errmsg(self->file));
    int64_t total = sqlite3_column_int64(select, 0);
    sqlite3_finalize(select);
    return total;
}
