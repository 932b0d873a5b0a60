/* What follows a round whose answers do not plainly count: see owner_check.h. */
#ifndef CASKIT_ROUTING_REVIEW_H
#define CASKIT_ROUTING_REVIEW_H

#include "routing/owner_check.h"

/* How one dispatch has waited so far. Set `until_us`, and zero the rest. */
typedef struct ck_hold_state {
    int64_t until_us;
    uint64_t pauses;
    uint64_t quick_retries;
} ck_hold_state;

/* Judges the answers, and waits for what is held. Returns whether any request is pending again. */
bool caskit__review_run(const ck_review *review, ck_request *batch, ck_hold_state *hold);

#endif
