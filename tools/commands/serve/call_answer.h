/* The inside of a call, and how its result becomes an HTTP answer. */
#ifndef TOOLS_SERVE_CALL_ANSWER_H
#define TOOLS_SERVE_CALL_ANSWER_H

#include "call_order.h"

struct limit_call {
    LIST_ENTRY(limit_call) place;
    service *owner;
    http_request *request;
    serve_config *config; /* Held, since the policies are its own. */
    call_order order;
    caskit_call *call;

    caskit_ratelimit_decision decision;
    uint64_t refunded;
    uint32_t forgotten;

    /* For each subject, in the request's order. */
    size_t subject_count;
    const char *tickets[CASKIT_RATELIMIT_MAX_PARTS]; /* NULL where none is due. */

    /* Subjects that have no limit are left out of these. */
    size_t count;
    const serve_limit *limits[CASKIT_RATELIMIT_MAX_PARTS];
    caskit_ratelimit_part parts[];
};

static inline bool needs_policy(call_verb verb) {
    return verb < CALL_REFUND;
}

void call_answer(limit_call *self, caskit_status status, const caskit_error *error);

#endif
