/* Takes a batch to the servers that own its keys, in as many rounds as that needs. */
#ifndef CASKIT_ROUTING_DISPATCH_H
#define CASKIT_ROUTING_DISPATCH_H

#include "exchange/session.h"

/*
 * Gives each request a reply by `until_us`, on the call's clock. Only a read, or a request of
 * which nothing was written, is ever sent again. The cause of a failure lasts until the call's next
 * dispatch.
 */
void caskit__dispatch(ck_call *call, ck_request *batch, int64_t until_us);

#endif
