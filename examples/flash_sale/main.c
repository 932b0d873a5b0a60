/* Runs a sale with racing buyers on a private memcached, and restarts that server halfway. */
#include "sale.h"

#include <support/process.h>
#include <support/race.h>
#include <support/server.h>

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    UNITS = 100,
    BUYERS = 8,
    TRIES_EACH = 40,
    RELEASE_EVERY = 4,
    PATIENCE_US = 60000000,
};

/* In memory that all the processes share. */
typedef struct event {
    caskit_client *client;
    char record_path[64];
    int64_t give_up_at_us;
    _Atomic uint64_t reserved;
    _Atomic uint64_t released;
    _Atomic uint64_t turned_away;
    _Atomic uint64_t refused_as_lost;
    _Atomic bool server_killed;
} event;

static bool must_wait(const event *all, bool condition) {
    if (condition) {
        sleep_ms(2);
    }
    return condition && monotonic_us() < all->give_up_at_us;
}

static bool must_repeat(event *all, caskit_status status) {
    all->refused_as_lost += status == CASKIT_STATE_LOST;
    return must_wait(all, status != CASKIT_OK);
}

static caskit_status buy(event *all, sale *shop, uint64_t id) {
    bool reserved;
    caskit_status status;
    do {
        status = sale_reserve(shop, id, &reserved);
    } while (must_repeat(all, status));
    if (status != CASKIT_OK || !reserved) {
        all->turned_away++;
        return status;
    }
    all->reserved++;
    /* Never a buyer's last, so that it comes back for what it has released. */
    if (id % RELEASE_EVERY == 1) {
        do {
            status = sale_release(shop, id);
        } while (must_repeat(all, status));
        all->released++;
    }
    return status;
}

static bool buyer(void *context, size_t index) {
    event *all = context;
    sale shop;
    caskit_status status = sale_open(&shop, all->client, all->record_path);
    for (uint64_t i = 1; i <= TRIES_EACH && status == CASKIT_OK; i++) {
        /* However slow the machine, the sale must not end before the restart. */
        while (must_wait(all, i == TRIES_EACH / 2 && !all->server_killed)) {
        }
        status = buy(all, &shop, index * TRIES_EACH + i);
    }
    if (status != CASKIT_OK) {
        fprintf(stderr, "flash_sale: %s\n", shop.error.message);
    }
    sale_close(&shop);
    return status == CASKIT_OK;
}

/* Opens the record anew, since a connection to SQLite must not cross a fork. */
static bool seed(const event *all) {
    sale shop;
    caskit_status status = sale_open(&shop, all->client, all->record_path);
    if (status == CASKIT_OK) {
        do {
            status = sale_seed(&shop);
        } while (must_wait(all, status != CASKIT_OK));
    }
    sale_close(&shop);
    return status == CASKIT_OK;
}

static bool run_sale(event *all, server *cache) {
    if (!seed(all)) {
        return false;
    }
    pid_t crowd = process_fork();
    if (crowd == 0) {
        _exit(race_processes(BUYERS, buyer, all) != 0);
    }
    while (must_wait(all, all->reserved < UNITS / 2)) {
    }
    server_kill(cache);
    all->server_killed = true;
    server_restart(cache);
    while (must_wait(all, all->refused_as_lost < BUYERS)) {
    }
    bool seeded = seed(all);
    return process_wait(crowd) == 0 && seeded;
}

static bool report(const event *all) {
    sqlite3 *record = record_open(all->record_path);
    uint64_t held = record_held(record);
    uint64_t peak = record_peak(record);
    sqlite3_close(record);
    printf("%d buyers reserved %" PRIu64 ", released %" PRIu64 " and were turned away %" PRIu64
           " times\n",
           BUYERS, all->reserved, all->released, all->turned_away);
    printf("memcached restarted; %" PRIu64 " calls were refused until it was seeded again\n",
           all->refused_as_lost);
    printf("sold %" PRIu64 " of %d, and at most %" PRIu64 " at once\n", held, UNITS, peak);
    return peak <= UNITS && held == all->reserved - all->released;
}

int main(void) {
    event *all = shared_memory(sizeof *all);
    char directory[] = "/tmp/flash_sale.XXXXXX";
    if (!mkdtemp(directory)) {
        die("mkdtemp");
    }
    snprintf(all->record_path, sizeof all->record_path, "%s/record", directory);
    record_create(all->record_path, UNITS);
    all->give_up_at_us = monotonic_us() + PATIENCE_US;

    server cache;
    server_start(&cache, "");
    caskit_error error;
    bool went_well =
        !caskit_client_new(&all->client, &CASKIT_CLIENT_OPTIONS(.servers = cache.address), &error);
    if (!went_well) {
        fprintf(stderr, "flash_sale: %s\n", error.message);
    }
    went_well = went_well && run_sale(all, &cache) && report(all);

    caskit_client_free(all->client);
    server_stop(&cache);
    unlink(all->record_path);
    rmdir(directory);
    return !went_well;
}
