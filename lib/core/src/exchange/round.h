/* One round: the requests go to their servers, and the call waits once for all replies. */
#ifndef CASKIT_EXCHANGE_ROUND_H
#define CASKIT_EXCHANGE_ROUND_H

#include "exchange/session.h"

/* What routing must do while it is certain which connection carries a server batch. Both run under
 * the connections' mutex. */
typedef struct ck_round_hooks {
    /* May take requests out, and add reads of its own. */
    void (*before_submit)(struct ck_round_hooks *self, ck_server_batch *server_batch,
                          const ck_connection *connection, int64_t now_us);
    /* Takes those reads out again, and returns whether the server has answered one. */
    bool (*after_replies)(struct ck_round_hooks *self, ck_server_batch *server_batch,
                          int64_t now_us);
} ck_round_hooks;

/* Set the fields up to `unawaited`. The call must have a session. */
typedef struct ck_round {
    ck_call *call;
    ck_round_hooks *hooks; /* May be NULL. */
    bool is_internal;      /* On the client's own behalf, so a time-out is not the call's. */
    bool unawaited;        /* The replies are dropped. */

    ck_server_batch *server_batches; /* They last until the call's next round. */
    uint64_t waits;
    int64_t allowed_us; /* From `began_us`, which is on the system's clock. */
    int64_t began_us;
    int64_t ended_us;
} ck_round;

/* Takes a session, and makes the requests pending. Returns false if they have all failed instead.
 */
bool caskit__round_begin(ck_call *call, ck_request *batch);

/* Sends each request that is CK_PENDING to its `server`, once, and gives it a reply by `until_us`,
 * on the call's clock. */
void caskit__round_run(ck_round *round, ck_request *batch, int64_t until_us);

#endif
