/* One call of the limiter for one request: it is described, runs on the loop, and is answered. */
#ifndef TOOLS_SERVE_LIMIT_CALL_H
#define TOOLS_SERVE_LIMIT_CALL_H

#include "service.h"

typedef enum call_verb {
    CALL_HIT,
    CALL_PEEK,
    CALL_BOOK,
    CALL_CHARGE,
    /* Those from here on need no policy, and give no decision. */
    CALL_REFUND,
    CALL_RESET,
    CALL_BLOCK,
    CALL_SETTLE,
    CALL_RELEASE,
    CALL_RENEW,
} call_verb;

/* What a request asks of one limit. A text that was not given has NULL for its data. */
typedef struct call_subject {
    const serve_limit *limit;
    caskit_bytes subject;
    caskit_bytes address; /* Of the client. */
    caskit_bytes plan;
    uint64_t cost;
    bool wants_ticket; /* A hit that takes a slot gets one anyway. */
} call_subject;

typedef struct call_order {
    call_verb verb;
    /* The answer goes on to a stranger, so it says nothing of our servers. */
    bool is_forwarded;
    unsigned refusal_status;
    bool has_parts;
    caskit_bytes receipt; /* The ID or the ticket of an admission. */
    uint64_t duration_ms; /* Of a block, or the longest wait. */
} call_order;

typedef struct limit_call limit_call;

/* All that return NULL or false have answered the request. Each copies the texts that it is
 * given. */
limit_call *limit_call_new(service *owner, http_request *request, const call_order *order,
                           size_t subject_count);
bool limit_call_add(limit_call *self, const call_subject *subject);
void limit_call_start(limit_call *self);
/* For a call that will not be started. */
void limit_call_free(limit_call *self);

/* These answer the calls that are done, and all the others. */
void limit_calls_finish(service *owner);
void limit_calls_cancel(service *owner);

/* NULL after answering 404. */
const serve_limit *find_limit(const service *owner, http_request *request, caskit_bytes name);

#endif
