#include "storm.h"

#include "workload.h"

#include <harness/harness.h>

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    SERVER_COUNT = 3,
    MAX_WORKLOADS = 16,
    CLAIM_SLOTS = 1 << 21,
    TIMEOUT_MS = 250,
    RECOVERY_US = 30000000,
};

typedef struct score {
    _Atomic uint64_t turns;
    _Atomic uint64_t answered;
} score;

static struct board {
    _Atomic uint64_t era;
    atomic_bool calm;
    atomic_bool broken;
    score scores[MAX_WORKLOADS];
    _Atomic uint64_t claims[CLAIM_SLOTS];
} * board;

static const char *workload_name;

void soak_fail(const worker *self, const char *broken_promise) {
    fprintf(stderr, "%s, turn %" PRIu64 ": %s (last error: %s)\n", workload_name, self->turn,
            broken_promise, self->error.message);
    board->broken = true;
    _exit(1);
}

bool soak_answered(const worker *self, caskit_status status) {
    if (status != CASKIT_OK && status != CASKIT_UNAVAILABLE && status != CASKIT_OUTCOME_UNKNOWN &&
        status != CASKIT_CONTENTION && status != CASKIT_NOT_FOUND && status != CASKIT_STATE_LOST) {
        soak_fail(self, caskit_status_name(status));
    }
    return status == CASKIT_OK;
}

bool soak_claim(uint64_t scope, uint64_t number) {
    uint64_t mixed = next_random(&scope) + number;
    uint64_t mark = next_random(&mixed);
    return atomic_exchange(&board->claims[mark % CLAIM_SLOTS], mark) != mark;
}

uint64_t soak_era(void) {
    return board->era;
}

static bool take_turn(size_t kind, worker *self) {
    self->turn = board->scores[kind].turns++;
    bool answered = workloads[kind].step(self);
    board->scores[kind].answered += answered;
    sleep_ms(1);
    return answered;
}

static _Noreturn void work(size_t kind, worker self, const char *servers) {
    workload_name = workloads[kind].name;
    caskit_client_options options =
        CASKIT_CLIENT_OPTIONS(.servers = servers, .timeout_ms = TIMEOUT_MS);
    if (caskit_client_new(&self.client, &options, &self.error) != CASKIT_OK) {
        soak_fail(&self, "there is no client");
    }
    while (!board->calm) {
        take_turn(kind, &self);
    }
    for (int64_t until_us = monotonic_us() + RECOVERY_US; !take_turn(kind, &self);) {
        if (monotonic_us() > until_us) {
            soak_fail(&self, "it did not recover with its servers");
        }
    }
    _exit(0);
}

static void strike(server *victim, uint64_t *random_state) {
    uint64_t choice = random_between(random_state, 1, 6);
    int64_t outage_ms = (int64_t)random_between(random_state, 0, 2 * (uint64_t)TIMEOUT_MS);
    if (choice == 1) {
        server_pause(victim);
        sleep_ms(outage_ms);
        server_resume(victim);
        return;
    }
    board->era++;
    if (choice == 2) {
        server_flush(victim);
    } else {
        server_kill(victim);
        sleep_ms(choice == 3 ? outage_ms : 0);
        server_restart(victim);
    }
    board->era++;
}

static uint64_t rage(server *servers, uint64_t seconds) {
    uint64_t random_state = (uint64_t)monotonic_us();
    uint64_t strikes = 0;
    for (int64_t until_us = monotonic_us() + (int64_t)seconds * 1000000;
         monotonic_us() < until_us && !board->broken; strikes++) {
        /* Some strikes come in quick succession. */
        uint64_t most_ms = next_random(&random_state) % 3 ? 1000 : 20;
        sleep_ms((int64_t)random_between(&random_state, 0, most_ms));
        strike(&servers[next_random(&random_state) % SERVER_COUNT], &random_state);
    }
    board->calm = true;
    return strikes;
}

static bool collect(size_t kind, const pid_t *pids) {
    bool held = true;
    for (size_t i = 0; i < WORKERS_EACH; i++) {
        held &= process_wait(pids[i]) == 0;
    }
    const score *final = &board->scores[kind];
    printf("  %-14s %10" PRIu64 " steps, %10" PRIu64 " answered  %s\n", workloads[kind].name,
           final->turns, final->answered, held ? "ok" : "FAILED");
    return held;
}

bool storm_run(uint64_t seconds) {
    board = shared_memory(sizeof *board);
    server servers[SERVER_COUNT];
    for (size_t i = 0; i < SERVER_COUNT; i++) {
        server_start(&servers[i], "-m 256");
    }
    char list[SERVER_COUNT * sizeof servers[0].address];
    snprintf(list, sizeof list, "%s,%s,%s", servers[0].address, servers[1].address,
             servers[2].address);
    pid_t pids[MAX_WORKLOADS][WORKERS_EACH];
    size_t kinds = workload_count;
    for (size_t kind = 0; kind < kinds; kind++) {
        void *shared = shared_memory(workloads[kind].shared_size + 1);
        for (size_t i = 0; i < WORKERS_EACH; i++) {
            pids[kind][i] = process_fork();
            if (pids[kind][i] == 0) {
                work(kind, (worker){.index = i, .shared = shared}, list);
            }
        }
    }
    printf("  %" PRIu64 " restarts, flushes and pauses\n", rage(servers, seconds));
    bool held = true;
    for (size_t kind = 0; kind < kinds; kind++) {
        held &= collect(kind, pids[kind]);
    }
    for (size_t i = 0; i < SERVER_COUNT; i++) {
        server_stop(&servers[i]);
    }
    return held;
}
