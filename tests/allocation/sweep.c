#include "sweep.h"

#include "heap.h"

#include <stdio.h>
#include <string.h>

static void check_outcome(caskit_status status, bool starved, size_t number) {
    /* A connection that cannot be made is "unavailable", and a write may be left in doubt. */
    bool fitting = status == CASKIT_NO_MEMORY || status == CASKIT_UNAVAILABLE ||
                   status == CASKIT_OUTCOME_UNKNOWN;
    if (status != CASKIT_OK && !(starved && fitting && strstr(fixture.error.message, "memory"))) {
        fail_test(__FILE__, __LINE__, "with allocation %zu failing: %s (%s)", number,
                  caskit_status_name(status), fixture.error.message);
    }
}

/* Returns whether the work came as far as that allocation. */
static bool run_once(sweep_fn work, void (*check)(caskit_client *, caskit_status), size_t number,
                     bool for_good) {
    flush_servers();
    test_clock clock = TEST_CLOCK();
    caskit_client_options options = test_client_options(NULL, &clock);
    caskit_client *client;
    fixture.error = (caskit_error){0};
    heap_watch();
    heap_fail_after(number, for_good);
    caskit_status status = caskit_client_new(&client, &options, &fixture.error);
    if (status == CASKIT_OK) {
        status = work(client);
    }
    bool starved = heap_recover();
    check_outcome(status, starved, number);
    if (client && check) {
        check(client, status);
    }
    caskit_client_free(client);
    size_t leaks = heap_reclaim();
    if (leaks > 0) {
        fail_test(__FILE__, __LINE__, "with allocation %zu failing: %zu leaks", number, leaks);
    }
    return starved;
}

/* To list its keys a server walks its whole hash table, and a sweep may ask thousands of times. */
static void restart_with_small_tables(void) {
    for (size_t i = 0; i < fixture.server_count; i++) {
        server *each = &fixture.servers[i];
        if (!strstr(each->flags, "hashpower")) {
            snprintf(each->flags, sizeof each->flags, "-m 256 -o hashpower=12");
            server_restart(each);
        }
    }
}

void sweep_allocations(sweep_fn work, void (*check)(caskit_client *client, caskit_status status)) {
    restart_with_small_tables();
    size_t number = 0;
    while (run_once(work, check, number, false)) {
        run_once(work, check, number++, true);
    }
    /* Or the program was linked without --wrap. */
    require(number > 0);
}
