/* One public call: its deadline, its connections, and why it failed. */
#ifndef CASKIT_PRIVATE_CALL_H
#define CASKIT_PRIVATE_CALL_H

#include <caskit-private/servers.h>
#include <caskit-private/store.h>

#define CK_ANY_SERVER SIZE_MAX

#define CK_CAS_IS_DISABLED "CAS is disabled; start memcached without -C"

typedef struct ck_call {
    caskit_client *client;
    int64_t deadline_us; /* On the monotonic clock. */
    int64_t began_us;
    int64_t set_aside_us; /* Taken off the deadline for now. */
    size_t only_server;   /* All requests go there directly, unless it is CK_ANY_SERVER. */
    struct ck_scope *scope;
    struct ck_session *session; /* Taken from the scope at first need. */
    /* A connection with a higher ID was opened since the deadline began. */
    uint64_t connections_before;
    uint64_t rounds;    /* Of requests, with those that were sent again. */
    bool one_deadline;  /* Set it to make caskit__call_renew do nothing. */
    bool contended;     /* It has lost a race for a value. */
    bool timed_out;     /* A request has run out of time. */
    caskit_error error; /* Why the last step failed. */
} ck_call;

CASKIT_API void caskit__call_begin(ck_call *call, caskit_client *client);

/* Returns `status`, and on failure passes the call's message to `error`. */
CASKIT_API caskit_status caskit__call_end(ck_call *call, caskit_status status, caskit_error *error);

/* That of a call which begins now. */
CASKIT_API int64_t caskit__deadline_us(const caskit_client *client);

/* Starts the deadline again, for the next chunk of a batch. */
CASKIT_API void caskit__call_renew(ck_call *call);
CASKIT_API int64_t caskit__call_left_us(const ck_call *call);

/* Keeps some time for later steps, in case a server is silent. A wait for a key that is moving to
 * another server may still use it. */
CASKIT_API void caskit__call_set_aside(ck_call *call, int64_t duration_us);
CASKIT_API void caskit__call_take_back(ck_call *call);

/* Returns `status`, with a message in the call's error that names the key and its server. */
CASKIT_API caskit_status caskit__key_fault(ck_call *call, const ck_key *key, caskit_status status,
                                           const char *cause);

/* Says that a rival has won a race for a value. */
CASKIT_API void caskit__call_note_conflict(ck_call *call);

/* Whether enough of the deadline is left to begin something that must not end in doubt. */
CASKIT_API bool caskit__call_has_time(const ck_call *call);

/*
 * CASKIT_OK if the reply is CK_DONE, CK_EXISTS, CK_MISSING, CK_NOT_NUMERIC or CK_STALE_TOKEN.
 * A write whose reply was lost is CASKIT_OUTCOME_UNKNOWN. Ask before the call sends
 * anything more, which may replace the cause.
 */
CASKIT_API caskit_status caskit__request_status(const ck_call *call, const ck_request *request,
                                                caskit_error *error);

#endif
