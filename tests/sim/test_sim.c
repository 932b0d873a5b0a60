/* Each scenario is one test. SIM_SEEDS sets how many seeds it gets, and SIM_SEED traces one. */
#include "runner.h"
#include "system/sanitizers.h"
#include "world.h"

#include <harness/harness.h>

#include <stdlib.h>

/* The sanitizers are here for the code's memory, which few seeds cover. */
enum {
    DEFAULT_SEEDS = CK_WITH_TSAN ? 20 : CK_WITH_ASAN ? 50 : 200
};

static uint64_t number_from(const char *variable, uint64_t otherwise) {
    const char *text = getenv(variable); // NOLINT(concurrency-mt-unsafe): there is one thread
    uint64_t number = text ? strtoull(text, NULL, 10) : otherwise;
    require(!text || number > 0);
    return number;
}

static void run_scenario(void **state) {
    uint64_t seed = number_from("SIM_SEED", 0);
    if (seed != 0) {
        world_run(*state, seed, true);
    } else {
        uint64_t usual = number_from("SIM_USUAL_SEEDS", DEFAULT_SEEDS);
        uint64_t count = number_from("SIM_SEEDS", runner_share(*state, usual));
        require(runner_run(*state, 1, count, 2));
    }
}

int main(void) {
    size_t count = runner_scenario_count();
    struct CMUnitTest *tests = calloc(count, sizeof *tests);
    if (!tests) {
        die("calloc");
    }
    for (size_t i = 0; i < count; i++) {
        const sim_scenario *scenario = runner_scenario(i);
        tests[i] = (struct CMUnitTest){
            .name = scenario->name, .test_func = run_scenario, .initial_state = (void *)scenario};
    }
    int failed = fixture_run(__FILE__, tests, count, 0);
    free(tests);
    return failed;
}
