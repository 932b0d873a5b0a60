/* Races 8 processes on each structure, on a private memcached, and checks the counts. */
#include "demo.h"

#include <support/race.h>
#include <support/server.h>

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

caskit_error demo_error;

void must(caskit_status status) {
    if (status != CASKIT_OK) {
        fprintf(stderr, "demo: %s\n", demo_error.message);
        _exit(1);
    }
}

typedef struct heat {
    const race *race;
    const arena *shared;
} heat;

static bool run_process(void *context, size_t process) {
    const heat *self = context;
    self->race->run(self->shared, process);
    return true;
}

static bool run_race(const race *chosen, const arena *shared) {
    shared->board->score = 0;
    size_t failures = race_processes(PROCESSES, run_process, &(heat){chosen, shared});
    uint64_t counted = chosen->count ? chosen->count(shared) : shared->board->score;
    bool right = failures == 0 && counted == chosen->expected;
    printf("%-52s %8" PRIu64 " %8" PRIu64 "  ", chosen->title, chosen->expected, counted);
    if (chosen->is_the_bad_example && counted < chosen->expected) {
        printf("lost %" PRIu64 "\n", chosen->expected - counted);
    } else {
        puts(right ? "ok" : "WRONG");
    }
    return right || (failures == 0 && chosen->is_the_bad_example);
}

int main(void) {
    const race *const races[] = {&plain_cart_race, &cart_race, &limiter_race, &bloom_race,
                                 &counter_race,    &lock_race, &id_race};
    server memcached;
    server_start(&memcached, "");
    arena shared = {
        .socket = memcached.address,
        .board = shared_memory(sizeof(scoreboard) + MAX_NOTES * sizeof(uint64_t)),
    };
    must(caskit_client_new(&shared.client,
                           &CASKIT_CLIENT_OPTIONS(.servers = shared.socket, .timeout_ms = 10000),
                           &demo_error));
    printf("%d processes race on one memcached.\n\n%-52s %8s %8s\n", PROCESSES, "", "expected",
           "counted");
    bool all_right = true;
    for (size_t i = 0; i < sizeof races / sizeof(const race *); i++) {
        all_right &= run_race(races[i], &shared);
    }
    caskit_client_free(shared.client);
    server_stop(&memcached);
    return all_right ? 0 : 1;
}
