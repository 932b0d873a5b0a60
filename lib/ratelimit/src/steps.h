/* The limiter's operations as steps of the update loop. Pure. */
#ifndef CASKIT_RATELIMIT_STEPS_H
#define CASKIT_RATELIMIT_STEPS_H

#include "history.h"

#include <caskit-private/update.h>

/* What a step answers for a value that has more than a history, and that it must leave alone. */
#define HAS_JOURNAL CASKIT_NOT_FOUND

typedef struct limit_hit {
    const limit_rules *rules;
    const caskit_ratelimit_options *options;
    uint64_t cost;
    bool spends;
    bool named;
    uint64_t name;
    uint64_t wanted_permits;

    caskit_ratelimit_decision decision;
    uint64_t granted_permits;
    bool created;
    bool would_write; /* A peek has met something that a refused hit would store. */
    int64_t judged_at_ms;
} limit_hit;

typedef struct limit_refund {
    uint64_t name;
    uint64_t refunded;
} limit_refund;

caskit_status caskit__limit_hit_step(void *hit, ck_step *step, caskit_error *error);
caskit_status caskit__limit_refund_step(void *refund, ck_step *step, caskit_error *error);
caskit_status caskit__limit_give_back_step(void *admission, ck_step *step, caskit_error *error);
caskit_status caskit__limit_reset_step(void *nothing, ck_step *step, caskit_error *error);

#endif
