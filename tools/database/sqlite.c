#include "database/driver.h"

#include <sqlite3.h>
#include <string.h>

static const char *path_of(const char *url) {
    return url + strlen(SQLITE_SCHEME);
}

/* SQLite would take either for a database that vanishes with the process. */
static const char *find_fault(const char *url) {
    const char *path = path_of(url);
    return path[0] == '\0' || strcmp(path, ":memory:") == 0 ? "give the path of a file" : NULL;
}

static caskit_status status_for(int code) {
    switch (code) {
    case SQLITE_CONSTRAINT:
    case SQLITE_MISMATCH:
    case SQLITE_TOOBIG:
        return CASKIT_INVALID_ARGUMENT;
    case SQLITE_ERROR:
    case SQLITE_READONLY:
        return CASKIT_MISMATCH;
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_PROTOCOL:
        return CASKIT_UNAVAILABLE;
    default:
        return CASKIT_IO_ERROR;
    }
}

static caskit_status open_file(database *self, bool may_create, caskit_error *error) {
    const char *path = path_of(self->url);
    sqlite3 *file = NULL;
    int code = sqlite3_open_v2(path, &file,
                               SQLITE_OPEN_READWRITE | (may_create ? SQLITE_OPEN_CREATE : 0), NULL);
    self->connection = file;
    if (code != SQLITE_OK) {
        return database_fail(error, status_for(code), path, sqlite3_errstr(code));
    }
    sqlite3_busy_timeout(file, self->timeout_ms);
    return CASKIT_OK;
}

static void close_file(void *file) {
    sqlite3_close(file);
}

static int take_rows(sqlite3_stmt *statement, caskit_shardcounter_result *result) {
    int code;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
        const char *cells[CASKIT_SHARDCOUNTER_MAX_COLUMNS];
        int count = 0;
        for (; count < sqlite3_column_count(statement); count++) {
            bool is_null = sqlite3_column_type(statement, count) == SQLITE_NULL;
            cells[count] = (const char *)sqlite3_column_text(statement, count);
            if (!cells[count] && !is_null) {
                return SQLITE_NOMEM;
            }
        }
        caskit_shardcounter_result_add(result, cells, (size_t)count);
    }
    return code;
}

static caskit_status execute(void *self, const char *sql, const char *const *parameters,
                             size_t count, caskit_shardcounter_result *result,
                             caskit_error *error) {
    sqlite3 *file = ((database *)self)->connection;
    sqlite3_stmt *statement = NULL;
    int code = sqlite3_prepare_v2(file, sql, -1, &statement, NULL);
    for (size_t i = 0; i < count && code == SQLITE_OK; i++) {
        code = sqlite3_bind_text(statement, (int)i + 1, parameters[i], -1, SQLITE_STATIC);
    }
    code = code == SQLITE_OK ? take_rows(statement, result) : code;
    caskit_status status = code == SQLITE_DONE ? CASKIT_OK
                                               : database_fail(error, status_for(code), "SQLite",
                                                               sqlite3_errmsg(file));
    sqlite3_finalize(statement);
    return status;
}

const database_driver sqlite_driver = {CASKIT_SHARDCOUNTER_SQLITE,
                                       CASKIT_SHARDCOUNTER_QUESTION_MARKS,
                                       find_fault,
                                       open_file,
                                       close_file,
                                       execute};
