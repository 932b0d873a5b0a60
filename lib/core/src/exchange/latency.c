#include "exchange/latency.h"

#include <caskit-private/checks.h>

#include <stdatomic.h>

const int64_t caskit__latency_bounds_us[LATENCY_BOUND_COUNT] = {
    50,    100,   250,    500,    1000,   2500,    5000,    10000,
    25000, 50000, 100000, 250000, 500000, 1000000, 2500000, 10000000,
};

void caskit__latency_add(ck_latency *latency, int64_t duration_us) {
    size_t bucket = 0;
    while (bucket < LATENCY_BOUND_COUNT && duration_us > caskit__latency_bounds_us[bucket]) {
        bucket++;
    }
    atomic_fetch_add_explicit(&latency->buckets[bucket], 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&latency->sum_us, (uint64_t)CK_MAX(duration_us, 0),
                              memory_order_relaxed);
}
