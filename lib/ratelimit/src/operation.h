/* One operation on one subject, by `cas` or through the subject's journal, whichever it needs. */
#ifndef CASKIT_RATELIMIT_OPERATION_H
#define CASKIT_RATELIMIT_OPERATION_H

#include "journal/change.h"
#include "limiter.h"
#include "steps.h"

/* Prepare it, and then set the part of its kind. */
typedef struct limit_operation {
    caskit_ratelimit *limiter;
    ck_key key;
    record_kind kind;
    const caskit_ratelimit_policy *policy; /* Of a hit. */
    limit_hit hit;
    limit_refund refund;
    limit_admission admission; /* To give back. */

    bool has_journal; /* A step has found one. */
    caskit_status status;
    caskit_error error;
} limit_operation;

/* Up to CASKIT_RATELIMIT_MAX_PARTS, on different keys. Each gets a status of its own. */
void caskit__limit_operate(ck_call *call, limit_operation *const *operations, size_t count);

/* Whether this process has lately seen the subject refused. */
bool caskit__limit_was_refused(const limit_operation *operation);
void caskit__limit_note_verdict(const limit_operation *operation);

/* Gives a hit that the servers failed the decision that its limiter's `on_failure` asks for. */
void caskit__limit_degrade(limit_operation *operation, bool contended);

/* Returns the operation's status. `error` also gets the cause of a degraded decision. */
caskit_status caskit__limit_end_call(ck_call *call, const limit_operation *operation,
                                     caskit_error *error);

/* Both check their arguments. */
caskit_status caskit__limit_prepare(limit_operation *operation, caskit_ratelimit *limiter,
                                    caskit_bytes subject, record_kind kind, caskit_error *error);
caskit_status caskit__limit_prepare_hit(limit_operation *operation, caskit_ratelimit *limiter,
                                        const caskit_ratelimit_policy *policy, caskit_bytes subject,
                                        uint64_t cost, caskit_error *error);

/* Checks the place, and clears it: a caller that misses a failure must not find "allowed" there. */
caskit_status caskit__limit_clear_decision(caskit_ratelimit_decision *decision,
                                           caskit_error *error);

static inline bool can_never_pass(const limit_hit *hit) {
    for (size_t i = 0; i < hit->rules->count; i++) {
        if (!hit->rules->at[i].shadow && hit->cost > hit->rules->at[i].limit) {
            return true;
        }
    }
    return false;
}

#endif
