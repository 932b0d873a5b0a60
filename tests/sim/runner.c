#include "runner.h"

#include "world.h"

#include <support/race.h>

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MAX_SCENARIOS = 128,
    MAX_WORKERS = 256,
    /* A seed takes milliseconds, unless it waits for a mutex that another actor holds. */
    SEED_TIMEOUT_S = 60,
};

static sim_scenario scenarios[MAX_SCENARIOS];
static size_t scenario_count;

void sim_enlist(sim_scenario scenario) {
    sim_check(scenario_count < MAX_SCENARIOS, "too many scenarios");
    scenarios[scenario_count++] = scenario;
}

size_t runner_scenario_count(void) {
    return scenario_count;
}

const sim_scenario *runner_scenario(size_t index) {
    return &scenarios[index];
}

uint64_t runner_share(const sim_scenario *scenario, uint64_t usual) {
    return scenario->percent_of_seeds ? (usual * scenario->percent_of_seeds + 99) / 100 : usual;
}

/* Shared with the workers, so that the seed is known however one ends. */
typedef struct progress {
    const sim_scenario *scenario;
    uint64_t first_seed;
    uint64_t count;
    size_t workers;
    uint64_t seeds[MAX_WORKERS]; /* 0 once a worker is through. */
} progress;

static bool work(void *context, size_t index) {
    progress *shared = context;
    /* cmocka's handlers would go on with the next test in this process. */
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    for (size_t i = 0; i < sizeof fatal / sizeof fatal[0]; i++) {
        sigaction(fatal[i], &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    }
    for (uint64_t i = index; i < shared->count; i += shared->workers) {
        shared->seeds[index] = shared->first_seed + i;
        alarm(SEED_TIMEOUT_S);
        world_run(shared->scenario, shared->seeds[index], false);
    }
    shared->seeds[index] = 0;
    return true;
}

bool runner_run(const sim_scenario *scenario, uint64_t first_seed, uint64_t count, size_t workers) {
    static progress *shared;
    shared = shared ? shared : shared_memory(sizeof *shared);
    workers = workers < MAX_WORKERS ? workers : MAX_WORKERS;
    *shared = (progress){scenario, first_seed, count, workers, {0}};
    size_t failures = race_processes(workers, work, shared);
    for (size_t i = 0; i < workers; i++) {
        if (shared->seeds[i] != 0) {
            fprintf(stderr,
                    "Scenario %s fails at seed %" PRIu64 ". To see each step:\n"
                    "    TEST_FILTER=%s SIM_SEED=%" PRIu64 " build/tests/sim/test_sim\n",
                    scenario->name, shared->seeds[i], scenario->name, shared->seeds[i]);
        }
    }
    return failures == 0;
}
