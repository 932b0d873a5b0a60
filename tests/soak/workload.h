/* What each real process does to one structure, over and over, while its servers come and go. */
#ifndef TESTS_WORKLOAD_H
#define TESTS_WORKLOAD_H

#include <caskit/core.h>

#include <stdatomic.h>
#include <stdbool.h>

enum {
    WORKERS_EACH = 3
};

typedef struct worker {
    caskit_client *client;
    size_t index;  /* Among the processes of its workload. */
    uint64_t turn; /* Numbers the steps of all of them, from 0. */
    void *shared;  /* Zeroed at the start, and common to the processes of its workload. */
    caskit_error error;
} worker;

typedef struct workload {
    const char *name;
    /* Makes a call or a few, checks the answers, and returns whether it got any. It has a process
     * to itself, so it keeps its handles in static variables. */
    bool (*step)(worker *self);
    size_t shared_size;
} workload;

extern const workload workloads[];
extern const size_t workload_count;

/* Ends the process, and with it the soak. */
_Noreturn void soak_fail(const worker *self, const char *broken_promise);

/* Whether the call succeeded. A status that no fault of a server explains ends the soak. */
bool soak_answered(const worker *self, caskit_status status);

/* False if any process has claimed this pair before. It remembers about the last million. */
bool soak_claim(uint64_t scope, uint64_t number);

/* Rises before and after each loss of data, so it is odd during one. */
uint64_t soak_era(void);

#endif
