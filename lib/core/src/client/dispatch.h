/* Takes a batch to its servers, and decides in one place what a broken link means for each. */
#ifndef CASKIT_DISPATCH_H
#define CASKIT_DISPATCH_H

#include "client/session.h"

/*
 * Gives each request a reply by `until_us`, on the call's clock. Only a read, or a request of
 * which nothing was written, is ever sent again. The cause of a failure lasts until the call's next
 * dispatch.
 */
void caskit__dispatch(ck_call *call, ck_request *batch, int64_t until_us);

/* Inside the dispatcher. link_clock.c has the last three, of which two need the links' mutex. */

/* A dispatch on the client's own behalf, which is not counted and says nothing of health. */
void caskit__dispatch_aside(ck_call *call, ck_request *batch, int64_t until_us);

/* The same, but it also sends again what a dead link has lost. For direct requests. */
void caskit__dispatch_quietly(ck_call *call, ck_request *batch, int64_t until_us);

/* Whether the link has to be replaced, since TTLs on it would not be safe from a pause. */
bool caskit__link_lacks_clock(const ck_call *call, const ck_link *link, bool has_ttls);
void caskit__link_date_requests(const ck_call *call, ck_link *link, ck_request *first);
/* Reads the clocks that the links of these deliveries need and lack. */
void caskit__links_read_clocks(ck_call *call, const ck_delivery *deliveries);

static inline bool has_ttl(const ck_command *command) {
    return command->ttl_ms != 0 && !command->plain_ttl;
}

#endif
