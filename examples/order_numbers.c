/*
 * Order numbers from 1000 up, which never repeat. The database gives out a range at a time, and
 * memcached shares it among the processes. If memcached forgets, the rest of that range is skipped.
 *
 *     order_numbers cache1:11211 shop.db
 */
#include <caskit/idgen.h>

#include <sqlite3.h>

#include <inttypes.h>
#include <stdio.h>

enum {
    ORDER_COUNT = 3,
    RANGE_SIZE = 100,
};

static const char advance[] = "INSERT INTO sequence VALUES ('orders', 1000 + ?1) "
                              "ON CONFLICT (name) DO UPDATE SET next = next + ?1 "
                              "RETURNING next - ?1";

static caskit_status take_range(void *context, uint64_t count, uint64_t *first,
                                caskit_error *error) {
    sqlite3 *database = context;
    sqlite3_stmt *update = NULL;
    int failed = sqlite3_prepare_v2(database, advance, -1, &update, NULL) ||
                 sqlite3_bind_int64(update, 1, (sqlite3_int64)count) ||
                 sqlite3_step(update) != SQLITE_ROW;
    if (!failed) {
        *first = (uint64_t)sqlite3_column_int64(update, 0);
        /* The commit is in this last step. A range must not be used without it. */
        failed = sqlite3_step(update) != SQLITE_DONE;
    }
    snprintf(error->message, sizeof error->message, "%s", sqlite3_errmsg(database));
    sqlite3_finalize(update);
    return failed ? CASKIT_IO_ERROR : CASKIT_OK;
}

static int print_orders(const char *servers, sqlite3 *database) {
    caskit_error error;
    caskit_client *client = NULL;
    caskit_idgen *orders = NULL;
    uint64_t numbers[ORDER_COUNT] = {0};
    caskit_idgen_options options =
        CASKIT_IDGEN_OPTIONS(.take_range = take_range, .range_context = database,
                             .range_size = RANGE_SIZE);

    int failed = caskit_client_new(&client, &CASKIT_CLIENT_OPTIONS(.servers = servers), &error) ||
                 caskit_idgen_open(&orders, client, "orders", &options, &error) ||
                 caskit_idgen_next_many(orders, numbers, ORDER_COUNT, &error);
    if (failed) {
        fprintf(stderr, "%s\n", error.message);
    }
    for (size_t i = 0; !failed && i < ORDER_COUNT; i++) {
        printf("%" PRIu64 "\n", numbers[i]);
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("standard output");
        failed = 1;
    }
    caskit_idgen_close(orders);
    caskit_client_free(client);
    return failed;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: order_numbers SERVERS DATABASE\n", stderr);
        return 2;
    }
    sqlite3 *database = NULL;
    int failed =
        sqlite3_open(argv[2], &database) || sqlite3_busy_timeout(database, 5000) ||
        sqlite3_exec(database,
                     "CREATE TABLE IF NOT EXISTS sequence (name TEXT PRIMARY KEY, next INTEGER)",
                     NULL, NULL, NULL);
    if (failed) {
        fprintf(stderr, "%s: %s\n", argv[2], sqlite3_errmsg(database));
    } else {
        failed = print_orders(argv[1], database);
    }
    sqlite3_close(database);
    return failed;
}
