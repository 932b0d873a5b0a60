/* The part of a client that its calls share: their connections, and their counts. */
#ifndef CASKIT_EXCHANGE_EXCHANGE_H
#define CASKIT_EXCHANGE_EXCHANGE_H

#include "connection/connection_set.h"
#include "exchange/latency.h"
#include "store/transports.h"

#include <caskit-private/call.h>

typedef struct ck_exchange {
    ck_servers servers;
    ck_pipelined *pipelined;
    ck_scope blocking;
    _Atomic uint64_t calls, round_trips, conflicts, retries, errors;
    ck_latency latency;
    _Atomic(struct ck_metric *) metric_families;
} ck_exchange;

static inline ck_exchange *exchange_of(const caskit_client *client) {
    return (ck_exchange *)client;
}

#define CK_TALLY(client, count)                                                                    \
    atomic_fetch_add_explicit(&exchange_of(client)->count, 1, memory_order_relaxed)

/* A scope with one connection to each server, on the pipelined transport. */
static inline ck_scope pipelined_scope(const caskit_client *client) {
    return (ck_scope){.transport = caskit__pipelined_transport(exchange_of(client)->pipelined),
                      .max_connection_sets = 1};
}

#endif
