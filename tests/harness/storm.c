#include "storm.h"

#include <stdlib.h>
#include <string.h>

bool full_scale(void) {
    const char *scale = getenv("TEST_SCALE"); // NOLINT(concurrency-mt-unsafe): nothing sets one
    return scale && strcmp(scale, "full") == 0;
}

void strike_server(server *target, uint64_t *seed) {
    for (uint64_t left = random_between(seed, 1, 3); left > 0; left--) {
        if (random_between(seed, 1, 3) == 1) {
            server_restart(target);
        } else {
            server_flush(target);
        }
        sleep_ms((int64_t)random_between(seed, 0, 5));
    }
}

static int64_t read_skewed(void *skew_us) {
    return TEST_CLOCK_START_MS * 1000 + monotonic_us() + *(int64_t *)skew_us;
}

caskit_client *skewed_client(int64_t *skew_us) {
    return test_client(
        &CASKIT_CLIENT_OPTIONS(.hook_context = skew_us, .wall_clock_us = read_skewed), NULL);
}
