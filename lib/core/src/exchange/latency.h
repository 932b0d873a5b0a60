/* A histogram of how long calls take. Zeroed is empty, and any thread may add to it. */
#ifndef CASKIT_EXCHANGE_LATENCY_H
#define CASKIT_EXCHANGE_LATENCY_H

#include <stdint.h>

enum {
    LATENCY_BOUND_COUNT = 16
};

extern const int64_t caskit__latency_bounds_us[LATENCY_BOUND_COUNT];

typedef struct ck_latency {
    /* A call is in the first bucket whose bound it is within. The last has no bound. */
    _Atomic uint64_t buckets[LATENCY_BOUND_COUNT + 1];
    _Atomic uint64_t sum_us;
} ck_latency;

void caskit__latency_add(ck_latency *latency, int64_t duration_us);

#endif
