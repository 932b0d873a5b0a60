#include "database.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static void insist(sqlite3 *database, bool worked) {
    if (!worked) {
        fprintf(stderr, "likes: SQLite: %s\n", sqlite3_errmsg(database));
        _Exit(1);
    }
}

void database_run(sqlite3 *database, const char *sql) {
    insist(database, sqlite3_exec(database, sql, NULL, NULL, NULL) == SQLITE_OK);
}

sqlite3 *database_open(const char *path) {
    sqlite3 *database;
    int opened = sqlite3_open(path, &database);
    insist(database, opened == SQLITE_OK);
    database_run(database, "CREATE TABLE IF NOT EXISTS likes (post TEXT PRIMARY KEY, total INTEGER,"
                           " epoch INTEGER, n INTEGER, incarnation INTEGER)");
    return database;
}

static sqlite3_stmt *prepare(sqlite3 *database, const char *sql, caskit_bytes post) {
    sqlite3_stmt *statement;
    insist(database, sqlite3_prepare_v2(database, sql, -1, &statement, NULL) == SQLITE_OK &&
                         sqlite3_bind_text(statement, 1, post.data, (int)post.size,
                                           SQLITE_STATIC) == SQLITE_OK);
    return statement;
}

/* All zeros if there is none. */
static caskit_shardcounter_total read_row(sqlite3 *database, caskit_bytes post) {
    sqlite3_stmt *select =
        prepare(database, "SELECT total, epoch, incarnation FROM likes WHERE post = ?", post);
    caskit_shardcounter_total row = CASKIT_SHARDCOUNTER_TOTAL();
    int step = sqlite3_step(select);
    insist(database, step == SQLITE_ROW || step == SQLITE_DONE);
    if (step == SQLITE_ROW) {
        row.total = sqlite3_column_int64(select, 0);
        row.epoch = (uint64_t)sqlite3_column_int64(select, 1);
        row.incarnation = (uint64_t)sqlite3_column_int64(select, 2);
    }
    sqlite3_finalize(select);
    return row;
}

int64_t database_likes(sqlite3 *database, caskit_bytes post) {
    return read_row(database, post).total;
}

/* A total that comes late or twice changes nothing. */
static void write_row(sqlite3 *database, caskit_bytes post,
                      const caskit_shardcounter_total *merged) {
    sqlite3_stmt *upsert =
        prepare(database,
                "INSERT INTO likes VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (post) DO UPDATE"
                " SET total = ?2, epoch = ?3, n = ?4, incarnation = ?5"
                " WHERE ?3 > epoch OR (?3 = epoch AND ?5 = incarnation AND ?4 > n)",
                post);
    sqlite3_bind_int64(upsert, 2, merged->total);
    sqlite3_bind_int64(upsert, 3, (int64_t)merged->epoch);
    sqlite3_bind_int64(upsert, 4, (int64_t)merged->n);
    sqlite3_bind_int64(upsert, 5, (int64_t)merged->incarnation);
    insist(database, sqlite3_step(upsert) == SQLITE_DONE);
    sqlite3_finalize(upsert);
}

caskit_status database_take(sqlite3 *database, caskit_shardcounter *likes, caskit_bytes post,
                            caskit_shardcounter_total merged, caskit_error *error) {
    if (merged.status != CASKIT_NOT_FOUND) {
        write_row(database, post, &merged);
    }
    caskit_shardcounter_total row = read_row(database, post);
    if (merged.lost == 0 && merged.incarnation == row.incarnation) {
        return CASKIT_OK;
    }
    caskit_status status = caskit_shardcounter_restore(likes, post, row.total, row.epoch + 1,
                                                       row.incarnation, &merged, error);
    if (status == CASKIT_OK) {
        write_row(database, post, &merged);
    }
    return status;
}
