/*
 * The dispatcher's check that a server owns the keys which it is sent. Each connection keeps its
 * last reading of the server's record. While that is young and calm, requests just go out.
 * Otherwise a read of the record goes behind them, and one in front too if the reading is old; the
 * readings on both sides then decide whether an answer counts. owner_check.c has the part inside a
 * round, under the connections' mutex, and review.c what follows it.
 */
#ifndef CASKIT_ROUTING_OWNER_CHECK_H
#define CASKIT_ROUTING_OWNER_CHECK_H

#include "servers/server_clock.h"
#include "servers/view.h"

#include <caskit-private/call.h>

struct ck_server_batch;
struct ck_connection;

typedef struct ck_record_reading {
    const ck_view *view; /* NULL for none. The plain view if the server had no record. */
    size_t self;         /* Whom the record names as its holder. */
    ck_moment sent;
} ck_record_reading;

typedef struct ck_record_read {
    bool is_sent;
    ck_request request;
    ck_buffer value;
} ck_record_read;

/* One server batch's check in one round. */
typedef struct ck_owner_check {
    struct ck_server_batch *next; /* Among those that need a review. */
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

/* What a round leaves for the review. Zeroed is nothing. */
typedef struct ck_review {
    struct ck_server_batch *server_batches;
    bool any_held;
    bool any_placeholder;
    const ck_view *routed_by;
    int64_t began_us; /* Of the dispatch, by the system's clock. */
} ck_review;

/* Picks the request's server, and holds the request if it must not go out yet. */
void caskit__owner_check_route(const ck_call *call, ck_review *review, ck_request *request);

/* Before a wire batch is submitted: holds what the connection's reading forbids, and adds the
 * reads. */
void caskit__owner_check_wrap(const ck_call *call, ck_review *review,
                              struct ck_server_batch *server_batch,
                              const struct ck_connection *connection, int64_t now_us);

/* When it has ended: takes the reads out again. If the lead alone was sent and has failed, the
 * parked requests come back as unsent. Returns whether the server answered one of the reads. */
bool caskit__owner_check_unwrap(const ck_call *call, struct ck_server_batch *server_batch,
                                int64_t now_us);

/* Lists the server batch for the review, unless its answers plainly count. */
void caskit__owner_check_conclude(ck_review *review, struct ck_server_batch *server_batch);

bool caskit__reading_is_fresh(const ck_record_reading *reading, ck_moment now);
void caskit__owner_check_free(ck_owner_check *check);

/* How one dispatch has waited so far. Set `until_us`, and zero the rest. */
typedef struct ck_hold_state {
    int64_t until_us;
    uint64_t pauses;
    uint64_t quick_retries;
} ck_hold_state;

/* Judges the answers, and waits for what is held. Returns whether any request is pending again. */
bool caskit__owner_check_review(ck_call *call, const ck_review *review, ck_request *batch,
                                ck_hold_state *hold);

#endif
