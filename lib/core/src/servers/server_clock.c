#include "servers/server_clock.h"

#include <caskit-private/checks.h>
#include <caskit-private/store.h>

#include <stdlib.h>

enum {
    /* Monotonic clocks may differ in rate by one part in this many. */
    DRIFT_DIVISOR = 1000,
    /* Each of these two bounds how much later than need be a value expires. */
    READING_LASTS_US = 100000000,
    YOUNG_US = 250000,
    /* An age or a freeze below this is lost in the slack that every TTL has. */
    GRAIN_MS = 100,
};

static int64_t age_us(const ck_server_clock *clock, ck_moment now) {
    return now.monotonic_us - clock->opened.monotonic_us;
}

static bool is_younger(const ck_server_clock *clock, ck_moment now, int64_t most_us) {
    int64_t frozen_us = now.wall_us - clock->opened.wall_us - age_us(clock, now);
    return age_us(clock, now) < most_us && llabs(frozen_us) / 1000 < GRAIN_MS;
}

bool caskit__server_clock_known(const ck_server_clock *clock, ck_moment now) {
    return clock->server_s != 0 && is_younger(clock, now, READING_LASTS_US);
}

bool caskit__server_clock_young(const ck_server_clock *clock, ck_moment now) {
    return is_younger(clock, now, clock->set_up_us + YOUNG_US);
}

uint32_t caskit__server_clock_exptime(const ck_server_clock *clock, ck_moment now,
                                      uint32_t ttl_ms) {
    int64_t age_ms = age_us(clock, now) / 1000;
    if (!caskit__server_clock_known(clock, now)) {
        int64_t ttl_s = (ttl_ms + age_ms - age_ms % GRAIN_MS) / 1000;
        return (uint32_t)CK_MIN(ttl_s, CK_MAX_TTL_S);
    }
    int64_t date_s = clock->server_s + (age_ms + age_ms / DRIFT_DIVISOR + ttl_ms) / 1000;
    return date_s <= INT32_MAX ? (uint32_t)date_s : ttl_ms / 1000;
}
