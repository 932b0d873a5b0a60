/*
 * A connection belongs to the client, and outlives a call that gives up on it: a time-out may only
 * mean that the caller came late, or that its loop was busy. Only silence is held against a
 * connection or a server. A server is silent if it has had its request, and the socket is still
 * empty when we look.
 */
#ifndef CASKIT_EXCHANGE_SILENCE_H
#define CASKIT_EXCHANGE_SILENCE_H

#include "exchange/exchange.h"

/* For a connection that is overdue, under its set's mutex. Returns whether to replace it, and marks
 * a silent server down. `has_timed_out` says that the caller has just waited on it in vain. */
bool caskit__connection_is_lost(caskit_client *client, ck_connection *connection,
                                bool has_timed_out);

/* However well a connection is getting on, it is given up if no call gets through for this long. */
static inline int64_t longest_overdue_us(const caskit_client *client) {
    return 1000000 + 4 * client_timeout_us(client);
}

#endif
