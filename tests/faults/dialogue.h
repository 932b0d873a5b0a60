/* Every kind of request that core makes, through a relay, with each answer held to the truth. */
#ifndef TESTS_DIALOGUE_H
#define TESTS_DIALOGUE_H

#include "relay.h"

typedef struct dialogue_outcome {
    size_t spoiled_size; /* 0 if the dialogue ended before the fault. */
    size_t failures;
    size_t unsettled; /* Updates of an existing value whose outcome stayed unknown. */
    int64_t worst_overrun_us;
} dialogue_outcome;

/*
 * Fails the test if a failed read passes for a miss, a reply that was cut short passes for a whole
 * one, or the fixture's first server ends up with other changes than the calls reported.
 */
dialogue_outcome dialogue_run(relay_fault fault, uint64_t timeout_ms);

#endif
