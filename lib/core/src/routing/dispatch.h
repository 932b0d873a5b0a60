/* Takes a batch to its servers, and decides in one place what a broken connection means for each.
 */
#ifndef CASKIT_ROUTING_DISPATCH_H
#define CASKIT_ROUTING_DISPATCH_H

#include "exchange/session.h"

/*
 * Gives each request a reply by `until_us`, on the call's clock. Only a read, or a request of
 * which nothing was written, is ever sent again. The cause of a failure lasts until the call's next
 * dispatch.
 */
void caskit__dispatch(ck_call *call, ck_request *batch, int64_t until_us);

/* Inside the dispatcher. connection_clock.c has the last three, of which two need the connections'
 * mutex.
 */

/* A dispatch on the client's own behalf, which is not counted and says nothing of health. */
void caskit__send_once(ck_call *call, ck_request *batch, int64_t until_us);

/* The same, but it also sends again what a dead connection has lost. For direct requests. */
void caskit__send_with_retry(ck_call *call, ck_request *batch, int64_t until_us);

/* Whether the connection has to be replaced, since TTLs on it would not be safe from a pause. */
bool caskit__connection_lacks_clock(const ck_call *call, const ck_connection *connection,
                                    bool has_ttls);
void caskit__connection_date_requests(const ck_call *call, ck_connection *connection,
                                      ck_request *first);
/* Reads the clocks that the connections of these server batches need and lack. */
void caskit__connections_read_clocks(ck_call *call, const ck_server_batch *server_batches);

static inline bool has_ttl(const ck_command *command) {
    return command->ttl_ms != 0 && !command->plain_ttl;
}

#endif
