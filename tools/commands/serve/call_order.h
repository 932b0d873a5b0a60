/* What a request asks of the limiter, however it was worded. */
#ifndef TOOLS_SERVE_CALL_ORDER_H
#define TOOLS_SERVE_CALL_ORDER_H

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

#endif
