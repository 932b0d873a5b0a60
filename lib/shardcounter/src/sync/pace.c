#include "sync/pace.h"

#include <caskit-private/clock.h>

enum {
    LEAST_PACED_TOTAL = 10000,
    /* About fifty times what it takes to count a row in an index. */
    REST_PER_ROW_US = 10,
    LONGEST_REST_US = 600000000,
    PLACES = 1024,
};

typedef struct recount_times {
    ck_process_state local;
    uint64_t names[PLACES]; /* Hashed. */
    int64_t due_us[PLACES];
} recount_times;

bool caskit__recount_must_wait(caskit_shardcounter *counters, caskit_bytes name, int64_t total) {
    recount_times *times = caskit__process_local_find(&counters->recounts, counters->client);
    if (!times || total < LEAST_PACED_TOTAL) {
        return false;
    }
    uint64_t hash = caskit__hash(name).low;
    pthread_mutex_lock(&times->local.mutex);
    int64_t due_us = times->names[hash % PLACES] == hash ? times->due_us[hash % PLACES] : 0;
    pthread_mutex_unlock(&times->local.mutex);
    return caskit__monotonic_us(counters->client) < due_us;
}

void caskit__recount_note(caskit_shardcounter *counters, caskit_bytes name, int64_t total) {
    recount_times *times =
        total < LEAST_PACED_TOTAL
            ? NULL
            : caskit__process_local_get(&counters->recounts, counters->client, sizeof *times);
    if (times) {
        uint64_t hash = caskit__hash(name).low;
        int64_t due_us = caskit__monotonic_us(counters->client) +
                         CK_MIN(total, LONGEST_REST_US / REST_PER_ROW_US) * REST_PER_ROW_US;
        pthread_mutex_lock(&times->local.mutex);
        times->names[hash % PLACES] = hash;
        times->due_us[hash % PLACES] = due_us;
        pthread_mutex_unlock(&times->local.mutex);
    }
}
