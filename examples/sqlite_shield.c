/*
 * Shields a SQLite table from look-ups of keys that it does not have.
 *
 * Usage: sqlite_shield SERVERS [DATABASE]
 *
 * Two rules keep the answers right. A key goes into the filter before its row is committed, and
 * only "absent" skips the query. Run it twice on one database file, and restart memcached between
 * or during the runs: the filter fills itself from the table, and no row is missed.
 */
#include <caskit/bloom.h>

#include <sqlite3.h>
#include <stdbool.h>
#include <stdio.h>

enum {
    USERS = 2000,
    LOOK_UPS = 10000,
    NAME_SIZE = 32,
    BUSY_TIMEOUT_MS = 10000,
};

typedef struct directory {
    sqlite3 *database;
    caskit_bloom *names;
    caskit_error error;
    unsigned queries;
} directory;

/* SQLITE_ROW, SQLITE_DONE or an error. `name` may be NULL. */
static int run_query(const directory *self, const char *sql, const char *name) {
    sqlite3_stmt *statement;
    int code = sqlite3_prepare_v2(self->database, sql, -1, &statement, NULL);
    code = code || !name ? code : sqlite3_bind_text(statement, 1, name, -1, SQLITE_STATIC);
    code = code ? code : sqlite3_step(statement);
    sqlite3_finalize(statement);
    return code;
}

/* Insert, add, commit. If the add fails, the row must not be committed. */
static bool add_user(directory *self, const char *name) {
    caskit_bloom_answer answer;
    bool is_added =
        run_query(self, "BEGIN IMMEDIATE", NULL) == SQLITE_DONE &&
        run_query(self, "INSERT OR IGNORE INTO users VALUES (?)", name) == SQLITE_DONE &&
        caskit_bloom_add(self->names, CASKIT_STR(name), &answer, &self->error) == CASKIT_OK;
    return run_query(self, is_added ? "COMMIT" : "ROLLBACK", NULL) == SQLITE_DONE && is_added;
}

static int give_row(void *fill, int columns, char **values, char **names) {
    (void)columns;
    (void)names;
    return caskit_bloom_repair_add(fill, (caskit_bytes[]){caskit_str(values[0])}, 1, NULL) !=
           CASKIT_OK;
}

/* The scan first waits for a writer that has yet to commit, whose add may have been lost. A failure
 * heals nothing, and a later look-up tries again. */
static void fill_filter(const directory *self) {
    const char *scan = "BEGIN IMMEDIATE; COMMIT; SELECT name FROM users";
    caskit_bloom_repair *fill;
    caskit_bloom_fill_begin(&fill, self->names, NULL, NULL);
    caskit_bloom_repair_report report = CASKIT_BLOOM_REPAIR_REPORT();
    if (fill && sqlite3_exec(self->database, scan, give_row, fill, NULL) == SQLITE_OK &&
        caskit_bloom_repair_finish(fill, &report, NULL) == CASKIT_OK) {
        fprintf(stderr, "filled the filter from %u rows\n", (unsigned)report.items);
    }
    caskit_bloom_repair_free(fill);
}

static int find_user(directory *self, const char *name) {
    /* A server would leave this to a thread of its own. */
    if (caskit_bloom_needs_fill(self->names)) {
        fill_filter(self);
    }
    /* A failed check answers "unknown", so its status need not be looked at. */
    caskit_bloom_answer answer;
    caskit_bloom_check(self->names, CASKIT_STR(name), &answer, NULL);
    if (answer == CASKIT_BLOOM_ABSENT) {
        return SQLITE_DONE;
    }
    self->queries++;
    return run_query(self, "SELECT 1 FROM users WHERE name = ?", name);
}

static bool add_users_once(directory *self) {
    bool has_users = run_query(self, "SELECT 1 FROM users", NULL) == SQLITE_ROW;
    for (unsigned i = 0; i < USERS && !has_users; i++) {
        char name[NAME_SIZE];
        snprintf(name, sizeof name, "user%u", i);
        if (!add_user(self, name)) {
            return false;
        }
    }
    return true;
}

static bool look_up_users(directory *self) {
    unsigned found = 0;
    for (unsigned i = 0; i < LOOK_UPS; i++) {
        char name[NAME_SIZE];
        snprintf(name, sizeof name, "user%u", i);
        int code = find_user(self, name);
        if (code != SQLITE_ROW && code != SQLITE_DONE) {
            return false;
        }
        found += code == SQLITE_ROW;
    }
    printf("%d look-ups found %u of %d users with %u queries; the filter saved %u\n", LOOK_UPS,
           found, USERS, self->queries, LOOK_UPS - self->queries);
    return true;
}

int main(int argc, char **argv) {
    if (argc != 2 && argc != 3) {
        fputs("usage: sqlite_shield SERVERS [DATABASE]\n", stderr);
        return 2;
    }
    directory self = {0};
    caskit_client *client = NULL;
    caskit_bloom_settings settings =
        CASKIT_BLOOM_SETTINGS(.capacity = USERS, .error_rate = 0.01, .has_source = 1);
    /* The example does not wait for the disk. */
    const char *schema =
        "PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS users (name TEXT PRIMARY KEY)";

    bool done =
        sqlite3_open(argc == 3 ? argv[2] : ":memory:", &self.database) == SQLITE_OK &&
        sqlite3_busy_timeout(self.database, BUSY_TIMEOUT_MS) == SQLITE_OK &&
        sqlite3_exec(self.database, schema, NULL, NULL, NULL) == SQLITE_OK &&
        !caskit_client_new(&client, &CASKIT_CLIENT_OPTIONS(.servers = argv[1]), &self.error) &&
        !caskit_bloom_create(&self.names, client, CASKIT_STR("shield-users"), &settings, NULL,
                             &self.error) &&
        add_users_once(&self) && look_up_users(&self);
    if (!done) {
        fprintf(stderr, "%s\n",
                self.error.status ? self.error.message : sqlite3_errmsg(self.database));
    }
    caskit_bloom_close(self.names);
    caskit_client_free(client);
    sqlite3_close(self.database);
    return !done;
}
