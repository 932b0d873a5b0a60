#include "storm.h"

#include <sim/runner.h>
#include <support/process.h>

#include <caskit-private/checks.h>

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

static const char usage[] =
    "Usage: ./run soak [OPTION...]\n"
    "\n"
    "Runs every scenario of the simulation on all cores. Then runs real processes on every\n"
    "structure, against private servers that are killed, restarted, flushed and paused.\n"
    "\n"
    "  --seeds N       seeds for each scenario (default 10000; 0 skips the simulation)\n"
    "  --first-seed N  where they begin (default 1)\n"
    "  --seconds N     how long the real servers suffer (default 60; 0 skips them)\n"
    "  --help\n";

typedef struct option {
    const char *name;
    uint64_t value, least, most;
} option;

static option seeds = {"--seeds", 10000, 0, 1000000000};
static option first_seed = {"--first-seed", 1, 1, INT64_MAX};
static option seconds = {"--seconds", 60, 0, 86400};

/* `text` is NULL at the end of the arguments. */
static bool set_option(const char *name, const char *text) {
    option *const options[] = {&seeds, &first_seed, &seconds};
    for (size_t i = 0; i < CK_COUNT(options); i++) {
        option *match = options[i];
        if (strcmp(name, match->name) != 0) {
            continue;
        }
        bool valid = caskit__parse_uint(caskit_str(text), &match->value) &&
                     match->value >= match->least && match->value <= match->most;
        if (!valid) {
            fprintf(stderr, "soak: %s takes a number from %" PRIu64 " to %" PRIu64 "\n", name,
                    match->least, match->most);
        }
        return valid;
    }
    fprintf(stderr, "soak: there is no option %s; try --help\n", name);
    return false;
}

static bool simulate(void) {
    cpu_set_t cores;
    size_t workers = sched_getaffinity(0, sizeof cores, &cores) ? 1 : (size_t)CPU_COUNT(&cores);
    printf("Simulation: seeds %" PRIu64 " to %" PRIu64 ", on %zu cores\n", first_seed.value,
           first_seed.value + seeds.value - 1, workers);
    bool all_held = true;
    for (size_t i = 0; i < runner_scenario_count(); i++) {
        int64_t began_us = monotonic_us();
        uint64_t count = runner_share(runner_scenario(i), seeds.value);
        bool held = runner_run(runner_scenario(i), first_seed.value, count, workers);
        printf("  %-48s %6.1f s  %s\n", runner_scenario(i)->name,
               (double)(monotonic_us() - began_us) / 1e6, held ? "ok" : "FAILED");
        all_held &= held;
    }
    return all_held;
}

int main(int count, char **arguments) {
    for (int i = 1; i < count; i += 2) {
        if (strcmp(arguments[i], "--help") == 0) {
            fputs(usage, stdout);
            return 0;
        }
        if (!set_option(arguments[i], arguments[i + 1])) {
            return 2;
        }
    }
    bool held = seeds.value == 0 || simulate();
    if (seconds.value > 0) {
        printf("Real servers: %" PRIu64 " s\n", seconds.value);
        held &= storm_run(seconds.value);
    }
    puts(held ? "No promise was broken." : "A PROMISE WAS BROKEN.");
    return !held;
}
