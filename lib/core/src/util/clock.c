#include "client/client.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#include <errno.h>
#include <sys/random.h>
#include <time.h>

static int64_t read_clock_us(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static int64_t system_wall_us(void *context) {
    (void)context;
    return read_clock_us(CLOCK_REALTIME);
}

/* BOOTTIME goes on while the host is suspended, as a lease does on the server. */
static int64_t system_monotonic_us(void *context) {
    (void)context;
    return read_clock_us(CLOCK_BOOTTIME);
}

static void system_sleep_us(void *context, int64_t duration_us) {
    int64_t until_us = system_monotonic_us(context) + duration_us;
    struct timespec until = {.tv_sec = until_us / 1000000, .tv_nsec = until_us % 1000000 * 1000};
    while (clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &until, NULL) == EINTR) {
    }
}

/* Asks the kernel each time, so that no state is shared after fork. 0 on failure. */
static uint64_t system_random(void *context) {
    (void)context;
    uint64_t bits;
    return getentropy(&bits, sizeof bits) == 0 ? bits : 0;
}

caskit_status caskit__hooks_complete(caskit_client_options *options, caskit_error *error) {
    if (!options->wall_clock_us) {
        options->wall_clock_us = system_wall_us;
    }
    if (!options->monotonic_clock_us) {
        options->monotonic_clock_us = system_monotonic_us;
    }
    if (!options->sleep_us) {
        options->sleep_us = system_sleep_us;
    }
    if (!options->random) {
        options->random = system_random;
        if (system_random(NULL) == 0) {
            return CK_FAIL(error, CASKIT_IO_ERROR, "the system gives no random bytes");
        }
    }
    return CASKIT_OK;
}

int64_t caskit__wall_us(const caskit_client *client) {
    int64_t now_us = client->options.wall_clock_us(client->options.hook_context);
    return CK_MAX(now_us, 0);
}

int64_t caskit__wall_ms(const caskit_client *client) {
    return caskit__wall_us(client) / 1000;
}

int64_t caskit__coarse_wall_us(const caskit_client *client) {
    return client->options.wall_clock_us == system_wall_us ? read_clock_us(CLOCK_REALTIME_COARSE)
                                                           : caskit__wall_us(client);
}

int64_t caskit__monotonic_us(const caskit_client *client) {
    return client->options.monotonic_clock_us(client->options.hook_context);
}

void caskit__sleep_us(const caskit_client *client, int64_t duration_us) {
    if (duration_us > 0) {
        client->options.sleep_us(client->options.hook_context, duration_us);
    }
}

uint64_t caskit__random(const caskit_client *client) {
    uint64_t bits = client->options.random(client->options.hook_context);
    return bits ? bits : 1;
}

int64_t caskit__backoff_us(const caskit_client *client, uint64_t attempt, int64_t first_us,
                           int64_t most_us) {
    int64_t ceiling_us = first_us;
    for (; attempt > 0 && ceiling_us < most_us; attempt--) {
        ceiling_us *= 2;
    }
    return 1 + (int64_t)(caskit__random(client) % (uint64_t)CK_MIN(ceiling_us, most_us));
}
