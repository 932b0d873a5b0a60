/*
 * Shields a SQLite table from look-ups of keys that it does not have.
 *
 * Usage: sqlite_shield SERVERS
 *
 * Two rules keep the answers right. A key goes into the filter before its row goes into the table,
 * and only "absent" skips the query, so a lost page or a dead server costs queries and no rows.
 */
#include <caskit/bloom.h>

#include <sqlite3.h>
#include <stdbool.h>
#include <stdio.h>

enum {
    USERS = 2000,
    LOOK_UPS = 10000,
    NAME_SIZE = 32,
};

typedef struct directory {
    sqlite3 *database;
    caskit_bloom *names;
    caskit_error error;
    unsigned queries;
} directory;

/* SQLITE_ROW, SQLITE_DONE or an error. */
static int run_query(sqlite3 *database, const char *sql, const char *name) {
    sqlite3_stmt *statement;
    int code = sqlite3_prepare_v2(database, sql, -1, &statement, NULL);
    code = code ? code : sqlite3_bind_text(statement, 1, name, -1, SQLITE_STATIC);
    code = code ? code : sqlite3_step(statement);
    sqlite3_finalize(statement);
    return code;
}

static bool add_user(directory *self, const char *name) {
    caskit_bloom_answer answer;
    return caskit_bloom_add(self->names, CASKIT_STR(name), &answer, &self->error) == CASKIT_OK &&
           run_query(self->database, "INSERT INTO users VALUES (?)", name) == SQLITE_DONE;
}

static int find_user(directory *self, const char *name) {
    /* A failed check answers "unknown", so its status need not be looked at. */
    caskit_bloom_answer answer;
    caskit_bloom_check(self->names, CASKIT_STR(name), &answer, NULL);
    if (answer == CASKIT_BLOOM_ABSENT) {
        return SQLITE_DONE;
    }
    self->queries++;
    return run_query(self->database, "SELECT 1 FROM users WHERE name = ?", name);
}

static bool fill_and_query(directory *self) {
    char name[NAME_SIZE];
    for (unsigned i = 0; i < USERS; i++) {
        snprintf(name, sizeof name, "user%u", i);
        if (!add_user(self, name)) {
            return false;
        }
    }
    unsigned found = 0;
    for (unsigned i = 0; i < LOOK_UPS; i++) {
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
    if (argc != 2) {
        fputs("usage: sqlite_shield SERVERS\n", stderr);
        return 2;
    }
    directory self = {0};
    caskit_client *client = NULL;
    caskit_bloom_settings settings = CASKIT_BLOOM_SETTINGS(.capacity = USERS, .error_rate = 0.01);
    /* This process makes all the adds, so its local copy is never out of date. */
    caskit_bloom_options options = CASKIT_BLOOM_OPTIONS(.local_copy_bytes = 1 << 20);
    const char *schema = "CREATE TABLE users (name TEXT PRIMARY KEY)";

    bool done =
        sqlite3_open(":memory:", &self.database) == SQLITE_OK &&
        sqlite3_exec(self.database, schema, NULL, NULL, NULL) == SQLITE_OK &&
        !caskit_client_new(&client, &CASKIT_CLIENT_OPTIONS(.servers = argv[1]), &self.error) &&
        !caskit_bloom_create(&self.names, client, CASKIT_STR("shield-example"), &settings, &options,
                             &self.error) &&
        fill_and_query(&self);
    if (!done) {
        fprintf(stderr, "%s\n",
                self.error.status ? self.error.message : sqlite3_errmsg(self.database));
    }
    caskit_bloom_close(self.names);
    caskit_client_free(client);
    sqlite3_close(self.database);
    return !done;
}
