#include "record.h"

#include <stdio.h>
#include <stdlib.h>

static void check(sqlite3 *record, bool went_well) {
    if (!went_well) {
        fprintf(stderr, "flash_sale: the record failed: %s\n", sqlite3_errmsg(record));
        _Exit(1);
    }
}

static void execute(sqlite3 *record, const char *script) {
    check(record, sqlite3_exec(record, script, NULL, NULL, NULL) == SQLITE_OK);
}

/* Binds ?1 and ?2 where they occur, keeps the first column of up to `most` rows, and counts them.
 */
static size_t query(sqlite3 *record, const char *sql, uint64_t first, uint64_t second,
                    uint64_t *rows, size_t most) {
    sqlite3_stmt *statement;
    check(record, sqlite3_prepare_v2(record, sql, -1, &statement, NULL) == SQLITE_OK);
    for (int i = 1; i <= sqlite3_bind_parameter_count(statement); i++) {
        sqlite3_bind_int64(statement, i, (sqlite3_int64)(i == 1 ? first : second));
    }
    size_t count = 0;
    while (sqlite3_step(statement) == SQLITE_ROW && count < most) {
        rows[count++] = (uint64_t)sqlite3_column_int64(statement, 0);
    }
    check(record, sqlite3_finalize(statement) == SQLITE_OK);
    return count;
}

/* 0 if there is no row. */
static uint64_t number(sqlite3 *record, const char *sql, uint64_t first, uint64_t second) {
    uint64_t value = 0;
    query(record, sql, first, second, &value, 1);
    return value;
}

sqlite3 *record_open(const char *path) {
    sqlite3 *record;
    int opened = sqlite3_open(path, &record);
    check(record, opened == SQLITE_OK);
    sqlite3_busy_timeout(record, 60000);
    /* This record is thrown away after the run. A real one must be synced. */
    execute(record, "PRAGMA synchronous = OFF");
    return record;
}

void record_create(const char *path, uint64_t units) {
    sqlite3 *record = record_open(path);
    execute(record, "CREATE TABLE sale (units, epoch, peak);"
                    "CREATE TABLE reservations (id INTEGER PRIMARY KEY, held);"
                    "CREATE TRIGGER audit AFTER INSERT ON reservations BEGIN"
                    "  UPDATE sale SET peak = max(peak, (SELECT sum(held) FROM reservations));"
                    "END");
    number(record, "INSERT INTO sale VALUES (?1, 0, 0)", units, 0);
    sqlite3_close(record);
}

void record_next_epoch(sqlite3 *record, stock *seed) {
    execute(record, "BEGIN IMMEDIATE; UPDATE sale SET epoch = epoch + 1");
    seed->epoch = number(record, "SELECT epoch FROM sale", 0, 0);
    seed->units = number(record, "SELECT units FROM sale", 0, 0);
    seed->holder_count =
        query(record, "SELECT id FROM reservations WHERE held", 0, 0, seed->holders, MAX_UNITS);
    execute(record, "COMMIT");
}

record_answer record_confirm(sqlite3 *record, uint64_t id, uint64_t epoch) {
    number(record, "INSERT OR IGNORE INTO reservations SELECT ?1, 1 FROM sale WHERE epoch = ?2", id,
           epoch);
    uint64_t held;
    if (query(record, "SELECT held FROM reservations WHERE id = ?1", id, 0, &held, 1) == 0) {
        return RECORD_STALE;
    }
    return held ? RECORD_HELD : RECORD_RELEASED;
}

uint64_t record_release(sqlite3 *record, uint64_t id) {
    number(record, "INSERT OR REPLACE INTO reservations VALUES (?1, 0)", id, 0);
    return number(record, "SELECT epoch FROM sale", 0, 0);
}

uint64_t record_held(sqlite3 *record) {
    return number(record, "SELECT count(*) FROM reservations WHERE held", 0, 0);
}

uint64_t record_peak(sqlite3 *record) {
    return number(record, "SELECT peak FROM sale", 0, 0);
}
