/* What one call uses alone: a writer ID and a cache. Sessions are pooled, and keep their
 * connections. */
#ifndef CASKIT_EXCHANGE_SESSION_H
#define CASKIT_EXCHANGE_SESSION_H

#include "exchange/exchange.h"

typedef struct ck_session {
    struct ck_session *next;
    ck_connection_set
        *connections; /* Always the same, since the cached tokens are good only there. */
    uint64_t writer;
    size_t number;                    /* From 1, in the order of their making. */
    ck_attachment *cache;             /* The update loop's. */
    ck_server_batch **server_batches; /* By server, each made at first need. */
    size_t server_batch_count;
    /* How the check of the server list has last failed a batch. */
    ck_request list_failure;
    char list_cause[sizeof(caskit_error)];
} ck_session;

/* Gives the call a session, unless it has one. */
caskit_status caskit__session_take(ck_call *call);
void caskit__session_return(ck_call *call);

/* NULL when out of memory. */
ck_server_batch *caskit__session_server_batch(ck_session *session, size_t server);

/* An empty buffer for a call's work, with an earlier call's memory if there is any. Memory that was
 * freed after each batch would go back to the system, and its page faults cost as much as the work.
 */
ck_buffer caskit__scratch_take(const ck_call *call);
void caskit__scratch_return(const ck_call *call, ck_buffer scratch);

/* For a scope with one set of connections. NULL until a call has needed it. */
ck_connection_set *caskit__scope_connections(ck_scope *scope, const caskit_client *client);
void caskit__scope_disconnect(ck_scope *scope, const caskit_client *client);
void caskit__scope_free(ck_scope *scope, const caskit_client *client);

#endif
