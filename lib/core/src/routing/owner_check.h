/*
 * The check that a server owns the keys which it is sent. Each connection keeps its
 * last reading of the server's record. While that is young and calm, requests just go out.
 * Otherwise a read of the record goes behind them, and one in front too if the reading is old; the
 * readings on both sides then decide whether an answer counts. owner_check.c has the part inside a
 * round, under the connections' mutex, and review.c what follows it.
 */
#ifndef CASKIT_ROUTING_OWNER_CHECK_H
#define CASKIT_ROUTING_OWNER_CHECK_H

#include "exchange/round.h"

typedef struct ck_record_read {
    bool is_sent;
    ck_request request;
    ck_buffer value;
} ck_record_read;

/* One server batch's check in one round. */
typedef struct ck_owner_check {
    ck_attachment attachment;
    struct ck_owner_check *next; /* Among those that need a review. */
    size_t server;
    bool is_active; /* The round has requests for its server that go by the ring. */
    ck_record_read lead;
    ck_record_read trail;
    ck_request *parked; /* Kept back until the lead has been answered. */
    const ck_view *routed_by;
    uint64_t connection_id;
    ck_moment sent;
    ck_moment ended;
    ck_record_reading before;
    ck_record_reading after;
    bool any_answer;
    bool failed;
    bool met_proxy;       /* Its reads may have failed only because of the record's. */
    bool trusted;         /* Its answers count with no further look. */
    const char *obstacle; /* Why its requests cannot be served at all. */
} ck_owner_check;

/* The checks of one dispatch. */
typedef struct ck_review {
    ck_round_hooks hooks;
    ck_call *call;
    int64_t began_us; /* Of the first round, by the system's clock. */

    /* Of the last round. */
    const ck_view *routed_by;
    ck_owner_check *checks; /* Those whose answers do not plainly count. */
    bool any_held;
} ck_review;

ck_review caskit__review_begin(ck_call *call);

/* Picks the request's server, and holds the request if it must not go out yet. */
void caskit__owner_check_route(ck_review *review, ck_request *request);

/* Ends the server batch's check, and lists it for the review unless its answers plainly count.
 * NULL if the batch had none. */
ck_owner_check *caskit__owner_check_conclude(ck_review *review,
                                             const ck_server_batch *server_batch);

ck_request *caskit__record_read_begin(ck_record_read *read, const ck_call *call, size_t server);
bool caskit__reading_is_fresh(const ck_record_reading *reading, ck_moment now);

static inline ck_owner_check *check_of(const ck_server_batch *server_batch) {
    return (ck_owner_check *)server_batch->owner_check;
}

static inline bool is_answered(const ck_record_read *read) {
    return read->is_sent && (read->request.reply == CK_DONE || read->request.reply == CK_MISSING);
}

#endif
