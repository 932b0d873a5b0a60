/*
 * A job that cron starts on every host, and that runs on one:
 *
 *     0 3 * * *  cron_job cache1:11211 reports.db
 *
 * The lock picks the host. It cannot stop a holder that pauses past its lease and then writes, so
 * the database checks the fencing token. SQLite stands in for one that the hosts share.
 */
#include <caskit/lock.h>

#include <sqlite3.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LEASE_MS = 60000,
    /* Longer than the hosts' clocks differ, and shorter than the time between two runs. */
    HOLD_MS = 300000,
};

static const char schema[] =
    "CREATE TABLE IF NOT EXISTS report (name TEXT PRIMARY KEY, fence INTEGER, author TEXT)";

/* The check and the write are one statement, so nothing can come between them. */
static const char fenced_write[] =
    "INSERT INTO report VALUES ('nightly', ?1, ?2) "
    "ON CONFLICT (name) DO UPDATE SET fence = ?1, author = ?2 WHERE fence <= ?1";

static int write_report(const char *path, uint64_t fence, const char *author) {
    sqlite3 *database = NULL;
    sqlite3_stmt *write = NULL;
    int failed = sqlite3_open(path, &database) || sqlite3_busy_timeout(database, 5000) ||
                 sqlite3_exec(database, schema, NULL, NULL, NULL) ||
                 sqlite3_prepare_v2(database, fenced_write, -1, &write, NULL) ||
                 sqlite3_bind_int64(write, 1, (sqlite3_int64)fence) ||
                 sqlite3_bind_text(write, 2, author, -1, SQLITE_STATIC) ||
                 sqlite3_step(write) != SQLITE_DONE;
    if (failed) {
        fprintf(stderr, "%s: %s\n", path, sqlite3_errmsg(database));
    } else if (sqlite3_changes(database) == 0) {
        fputs("refused: a later holder has written the report\n", stderr);
        failed = 1;
    } else {
        puts("wrote the report");
    }
    sqlite3_finalize(write);
    sqlite3_close(database);
    return failed;
}

static void say_why(void *context, uint64_t wait_ms, const char *message) {
    (void)context, (void)wait_ms;
    fprintf(stderr, "%s\n", message);
}

/* Tests start a new memcached, and have no wish to wait. The library reads no variable itself. */
static caskit_lock_guard chosen_guard(void) {
    const char *setting = getenv("CASKIT_LOCK_GUARD"); // NOLINT(concurrency-mt-unsafe): one thread
    return setting && strcmp(setting, "off") == 0 ? CASKIT_LOCK_GUARD_OFF
                                                  : CASKIT_LOCK_GUARD_DEFAULT;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: cron_job SERVERS DATABASE\n", stderr);
        return 2;
    }
    char host[CASKIT_LOCK_MAX_LABEL_SIZE + 1] = "";
    gethostname(host, sizeof host - 1);
    caskit_error error;
    caskit_client *client = NULL;
    caskit_lock *jobs = NULL;
    caskit_lock_lease *lease = NULL;
    caskit_lock_options options = CASKIT_LOCK_OPTIONS(.guard = chosen_guard());
    /* Just after a restart of memcached, the job is to run late and not to be skipped. */
    caskit_lock_request request =
        CASKIT_LOCK_REQUEST(.label = host, .lease_ms = LEASE_MS, .hold_ms = HOLD_MS,
                            .wait_out_loss = 1, .on_guard_wait = say_why);

    int failed = caskit_client_new(&client, &CASKIT_CLIENT_OPTIONS(.servers = argv[1]), &error) ||
                 caskit_lock_open(&jobs, client, "cron", &options, &error) ||
                 caskit_lock_acquire(jobs, CASKIT_STR("nightly"), &request, &lease, &error);
    if (failed) {
        fprintf(stderr, "%s\n", error.message);
    } else if (!lease) {
        puts("another host has the job");
    } else {
        failed = write_report(argv[2], caskit_lock_lease_fence(lease), host);
        /* After a success the lock stays taken for HOLD_MS, for hosts whose cron fires late. */
        if (failed) {
            caskit_lock_lease_drop_hold(lease);
        }
        if (caskit_lock_release(lease, &error) != CASKIT_OK) {
            fprintf(stderr, "%s\n", error.message);
        }
    }

    caskit_lock_lease_free(lease);
    caskit_lock_close(jobs);
    caskit_client_free(client);
    return failed;
}
