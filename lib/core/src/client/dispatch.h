/* One use of a link: connecting, the time allowed, and what a failure says about the server. */
#ifndef CASKIT_EXCHANGE_H
#define CASKIT_EXCHANGE_H

#include "client/session.h"

typedef struct ck_exchange {
    ck_call *call;
    size_t server;
    ck_link *link;
    bool reused; /* The link was open before, so it may have died unnoticed. */
    int64_t began_us;
    int64_t until_us;
    ck_io io;
} ck_exchange;

/* Connects if need be. The exchange must be over by `until_us`. On failure nothing was sent. */
caskit_status caskit__exchange_begin(ck_exchange *exchange, ck_call *call, size_t server,
                                     int64_t until_us);

/* The argument for the next store operation. */
ck_io *caskit__exchange_io(ck_exchange *exchange);

/* Returns whether the server gave a proper answer. If not, it closes the link and puts the cause
 * in the call's error. */
bool caskit__exchange_end(ck_exchange *exchange, ck_reply reply);

/* caskit__read and caskit__execute for the update loop, which sets its own time limits. */
caskit_status caskit__read_until(ck_call *call, ck_item *const *items, size_t count,
                                 int64_t until_us);
caskit_status caskit__execute_until(ck_call *call, const ck_command *command, ck_answer *answer,
                                    int64_t until_us);

#endif
