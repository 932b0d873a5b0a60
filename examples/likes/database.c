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

static sqlite3 *open_file(const char *path) {
    sqlite3 *file;
    int code = sqlite3_open(path, &file);
    insist(code == SQLITE_OK, sqlite3_errstr(code));
    sqlite3_busy_timeout(file, 30000);
    /* An example need not outlast a power cut. */
    sqlite3_exec(file, "PRAGMA synchronous = OFF", NULL, NULL, NULL);
    return file;
}

static sqlite3_stmt *prepare(sqlite3 *file, const char *sql, const int *numbers, int count) {
    sqlite3_stmt *statement;
    insist(sqlite3_prepare_v2(file, sql, -1, &statement, NULL) == SQLITE_OK, sqlite3_errmsg(file));
    for (int i = 0; i < count && i < sqlite3_bind_parameter_count(statement); i++) {
        sqlite3_bind_int(statement, i + 1, numbers[i]);
    }
    return statement;
}

static void finish(sqlite3 *file, sqlite3_stmt *statement) {
    insist(sqlite3_finalize(statement) == SQLITE_OK, sqlite3_errmsg(file));
}

static void run(sqlite3 *file, const char *sql, const int *numbers, int count) {
    sqlite3_stmt *statement = prepare(file, sql, numbers, count);
    sqlite3_step(statement);
    finish(file, statement);
}

void database_create(const char *path, int posts) {
    sqlite3 *file = open_file(path);
    run(file, "PRAGMA journal_mode = WAL", NULL, 0);
    run(file, "CREATE TABLE posts (id INTEGER PRIMARY KEY, like_count INTEGER NOT NULL DEFAULT 0)",
        NULL, 0);
    run(file,
        "CREATE TABLE post_likes (post_id INTEGER, user_id INTEGER, PRIMARY KEY (post_id, "
        "user_id))",
        NULL, 0);
    for (int post = 1; post <= posts; post++) {
        run(file, "INSERT INTO posts (id) VALUES (?)", &post, 1);
    }
    sqlite3_close(file);
}

database database_open(const char *path) {
    database self = {.file = open_file(path)};
    caskit_error error;
    caskit_shardcounter_table_options options =
        CASKIT_SHARDCOUNTER_TABLE_OPTIONS(.name = "posts", .key_column = "id",
                                          .total_column = "like_count",
                                          .recount_from = "post_likes.post_id",
                                          .dialect = CASKIT_SHARDCOUNTER_SQLITE, .execute = execute,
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

bool database_set_like(const database *self, int post, int user, bool likes) {
    run(self->file,
        likes ? "INSERT INTO post_likes VALUES (?, ?) ON CONFLICT DO NOTHING"
              : "DELETE FROM post_likes WHERE post_id = ? AND user_id = ?",
        (int[]){post, user}, 2);
    return sqlite3_changes(self->file) > 0;
}

void database_liked_by(const database *self, int user, int first, int count, bool *liked) {
    sqlite3_stmt *query = prepare(
        self->file, "SELECT post_id FROM post_likes WHERE user_id = ? AND post_id BETWEEN ? AND ?",
        (int[]){user, first, first + count - 1}, 3);
    while (sqlite3_step(query) == SQLITE_ROW) {
        liked[sqlite3_column_int(query, 0) - first] = true;
    }
    finish(self->file, query);
}

int64_t database_number(const database *self, const char *sql, int post) {
    sqlite3_stmt *query = prepare(self->file, sql, &post, 1);
    sqlite3_step(query);
    int64_t number = sqlite3_column_int64(query, 0);
    finish(self->file, query);
    return number;
}
