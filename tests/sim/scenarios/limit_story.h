/* Traffic on one subject of a limiter, and the checks of what its callers were told. */
#ifndef TESTS_LIMIT_STORY_H
#define TESTS_LIMIT_STORY_H

#include <sim/sim.h>

#include <caskit/ratelimit.h>

enum {
    MAX_HITS = 700,
    MAX_CLIENTS = 8,
    MAX_SKEW_MS = 10,
};

#define LIMIT_SCENARIO(name) SIM_SCENARIO(name, .faults = SIM_ALL, .max_skew_ms = MAX_SKEW_MS)

typedef struct plan {
    size_t clients, threads, calls;
    uint64_t limit, window_ms, most_rest_us, max_attempts;
    bool refunds, floods, resets, unit_costs;
    caskit_ratelimit_options options;
    sim_watch_fn watch;
    void *watcher;
} plan;

/* Traffic of about twice the limit, over a few windows. */
plan usual_plan(void);
/* Permits are reserved while there is room and used a while later, and then a flood comes. */
plan plan_with_permits(void);

void play(plan chosen);

/* Skew, and the rounding of times to milliseconds. */
int64_t blur_us(void);

#endif
