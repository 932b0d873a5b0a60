/*
 * The dispatcher's check that a server owns the keys which it is sent. Each link keeps its last
 * reading of the server's record. While that is young and calm, requests just go out. Otherwise a
 * read of the record goes behind them, and one in front too if the reading is old; the readings on
 * both sides then decide whether an answer counts. guard.c has the part inside a round, under the
 * links' mutex, and review.c what follows it.
 */
#ifndef CASKIT_CLUSTER_GUARD_H
#define CASKIT_CLUSTER_GUARD_H

#include "client/server_clock.h"
#include "cluster/view.h"

#include <caskit-private/call.h>

struct ck_delivery;
struct ck_link;

typedef struct ck_reading {
    const ck_view *view; /* NULL for none. The plain view if the server had no record. */
    size_t self;         /* Whom the record names as its holder. */
    ck_moment sent;
} ck_reading;

typedef struct ck_record_read {
    bool is_sent;
    ck_request request;
    ck_buffer value;
} ck_record_read;

/* One delivery's check in one round. */
typedef struct ck_guard {
    struct ck_delivery *next; /* Among those that need a review. */
    ck_record_read lead;
    ck_record_read trail;
    ck_request *parked; /* Kept back until the lead has been answered. */
    const ck_view *routed_by;
    uint64_t link_id;
    ck_moment sent;
    ck_moment ended;
    ck_reading before;
    ck_reading after;
    bool any_answer;
    bool failed;
    bool met_proxy;       /* Its reads may have failed only because of the record's. */
    bool trusted;         /* Its answers count with no further look. */
    const char *obstacle; /* Why its requests cannot be served at all. */
} ck_guard;

/* What a round leaves for the review. Zeroed is nothing. */
typedef struct ck_review {
    struct ck_delivery *deliveries;
    bool any_held;
    bool any_placeholder;
    const ck_view *routed_by;
    int64_t began_us; /* Of the dispatch, by the system's clock. */
} ck_review;

/* Picks the request's server, and holds the request if it must not go out yet. */
void caskit__guard_route(const ck_call *call, ck_review *review, ck_request *request);

/* Before a shipment is submitted: holds what the link's reading forbids, and adds the reads. */
void caskit__guard_wrap(const ck_call *call, ck_review *review, struct ck_delivery *delivery,
                        const struct ck_link *link, int64_t now_us);

/* When it has ended: takes the reads out again. If the lead alone was sent and has failed, the
 * parked requests come back as unsent. Returns whether the server answered one of the reads. */
bool caskit__guard_unwrap(const ck_call *call, struct ck_delivery *delivery, int64_t now_us);

/* Lists the delivery for the review, unless its answers plainly count. */
void caskit__guard_conclude(ck_review *review, struct ck_delivery *delivery);

bool caskit__reading_is_fresh(const ck_reading *reading, ck_moment now);
void caskit__guard_free(ck_guard *guard);

/* How one dispatch has waited so far. Set `until_us`, and zero the rest. */
typedef struct ck_detour {
    int64_t until_us;
    uint64_t pauses;
    uint64_t quick_retries;
} ck_detour;

/* Judges the answers, and waits for what is held. Returns whether any request is pending again. */
bool caskit__guard_review(ck_call *call, const ck_review *review, ck_request *batch,
                          ck_detour *detour);

#endif
