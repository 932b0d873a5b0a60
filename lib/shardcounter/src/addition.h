/* One add, alone or in a flush: one `incr`, and a reconciliation only if that finds no number. */
#ifndef CASKIT_SHARDCOUNTER_ADDITION_H
#define CASKIT_SHARDCOUNTER_ADDITION_H

#include "handle.h"
#include "routes.h"

/* Set the first five fields, and zero the rest. */
typedef struct addition {
    caskit_shardcounter *counters;
    ck_call *call;
    caskit_bytes name;
    int64_t delta;
    herald *herald;

    route_table *routes;
    ck_hash hash;
    counter_route route;
    amount_table *touched; /* Non-NULL while it holds a place there. */
    uint32_t shard;        /* The one that was tried last. */
    ck_request request;
    ck_key key; /* That shard's. It is large, and need not be cleared. */
} addition;

static inline bool may_be_applied(caskit_status status) {
    return status == CASKIT_OK || status == CASKIT_OUTCOME_UNKNOWN;
}

/* Finds the route, and takes a place among the touched counters. End it even if this fails. */
caskit_status caskit__addition_begin(addition *self);
void caskit__addition_end(addition *self, caskit_status status);

/* The request for the shard whose turn it is, or for one `later` than that. */
ck_request *caskit__addition_request(addition *self, uint32_t later);
caskit_status caskit__addition_send(addition *self, uint32_t later);

/* Makes the counter ready for adds, with at least that many shards. */
caskit_status caskit__addition_prepare(addition *self, uint32_t shards, bool partial);

/* Goes on from the reply to the first request, which has `status`, until the add has an outcome. */
caskit_status caskit__addition_finish(addition *self, caskit_status status);

#endif
