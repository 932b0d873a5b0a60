/* Runs the enlisted scenarios over ranges of seeds. */
#ifndef TESTS_RUNNER_H
#define TESTS_RUNNER_H

#include "sim.h"

size_t runner_scenario_count(void);
const sim_scenario *runner_scenario(size_t index);

/* How many seeds it gets where most scenarios get `usual`. */
uint64_t runner_share(const sim_scenario *scenario, uint64_t usual);

/* Shares the seeds among child processes. Prints the seed of a failure, and returns false. */
bool runner_run(const sim_scenario *scenario, uint64_t first_seed, uint64_t count, size_t workers);

#endif
