#include "exchange/session.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#include <stdlib.h>

enum {
    MAX_SCRATCH_COUNT = 32,
    MAX_SCRATCH_SIZE = 128 << 10,
};

typedef struct session_pool {
    ck_process_state local;
    ck_session *idle; /* A stack, so that a lone thread gets the session whose cache it filled. */
    size_t session_count;
    ck_connection_set *connection_sets;
    ck_connection_set *next_shared;
    size_t scratch_count;
    ck_buffer scratch[MAX_SCRATCH_COUNT];
} session_pool;

/* With the pool's mutex held. The first sessions get connections of their own, and later ones
 * share. */
static ck_connection_set *choose_connections(session_pool *pool, ck_call *call) {
    if (pool->session_count >= call->scope->max_connection_sets) {
        ck_connection_set *shared = pool->next_shared ? pool->next_shared : pool->connection_sets;
        pool->next_shared = shared->next;
        return shared;
    }
    ck_connection_set *connections =
        caskit__connection_set_new(call->client, call->scope, &call->error);
    if (connections) {
        connections->next = pool->connection_sets;
        pool->connection_sets = connections;
    }
    return connections;
}

static caskit_status make_session(session_pool *pool, ck_call *call) {
    const caskit_client *client = call->client;
    ck_session *session = calloc(1, sizeof *session);
    if (!session) {
        return CK_NO_MEMORY(&call->error);
    }
    pthread_mutex_lock(&pool->local.mutex);
    session->connections = choose_connections(pool, call);
    session->number = pool->session_count += session->connections != NULL;
    pthread_mutex_unlock(&pool->local.mutex);
    if (!session->connections) {
        free(session);
        return call->error.status;
    }
    session->writer = caskit__random(client);
    call->session = session;
    return CASKIT_OK;
}

caskit_status caskit__session_take(ck_call *call) {
    if (call->session) {
        return CASKIT_OK;
    }
    session_pool *pool =
        caskit__process_local_get(&call->scope->sessions, call->client, sizeof *pool);
    if (!pool) {
        return CK_NO_MEMORY(&call->error);
    }
    pthread_mutex_lock(&pool->local.mutex);
    call->session = pool->idle;
    if (call->session) {
        pool->idle = call->session->next;
    }
    pthread_mutex_unlock(&pool->local.mutex);
    return call->session ? CASKIT_OK : make_session(pool, call);
}

void caskit__session_return(ck_call *call) {
    session_pool *pool =
        call->session ? caskit__process_local_find(&call->scope->sessions, call->client) : NULL;
    if (pool) {
        pthread_mutex_lock(&pool->local.mutex);
        call->session->next = pool->idle;
        pool->idle = call->session;
        pthread_mutex_unlock(&pool->local.mutex);
    }
    call->session = NULL;
}

ck_buffer caskit__scratch_take(const ck_call *call) {
    session_pool *pool = caskit__process_local_find(&call->scope->sessions, call->client);
    ck_buffer scratch = {0};
    if (pool) {
        pthread_mutex_lock(&pool->local.mutex);
        scratch = pool->scratch_count > 0 ? pool->scratch[--pool->scratch_count] : scratch;
        pthread_mutex_unlock(&pool->local.mutex);
    }
    caskit__buffer_clear(&scratch);
    return scratch;
}

void caskit__scratch_return(const ck_call *call, ck_buffer scratch) {
    session_pool *pool = caskit__process_local_find(&call->scope->sessions, call->client);
    if (pool && scratch.capacity <= MAX_SCRATCH_SIZE) {
        pthread_mutex_lock(&pool->local.mutex);
        if (pool->scratch_count < MAX_SCRATCH_COUNT) {
            pool->scratch[pool->scratch_count++] = scratch;
            scratch = (ck_buffer){0};
        }
        pthread_mutex_unlock(&pool->local.mutex);
    }
    caskit__buffer_free(&scratch);
}

ck_server_batch *caskit__session_server_batch(ck_session *session, size_t server) {
    if (server >= session->server_batch_count) {
        ck_server_batch **grown =
            realloc(session->server_batches, (server + 1) * sizeof(ck_server_batch *));
        if (!grown) {
            return NULL;
        }
        session->server_batches = grown;
        while (session->server_batch_count <= server) {
            grown[session->server_batch_count++] = NULL;
        }
    }
    ck_server_batch **place = &session->server_batches[server];
    if (!*place && (*place = calloc(1, sizeof **place))) {
        (*place)->server = server;
    }
    return *place;
}

ck_connection_set *caskit__scope_connections(ck_scope *scope, const caskit_client *client) {
    const session_pool *pool = caskit__process_local_find(&scope->sessions, client);
    return pool ? pool->connection_sets : NULL;
}

void caskit__scope_disconnect(ck_scope *scope, const caskit_client *client) {
    session_pool *pool = caskit__process_local_find(&scope->sessions, client);
    if (!pool) {
        return;
    }
    pthread_mutex_lock(&pool->local.mutex);
    ck_connection_set *set = pool->connection_sets;
    pthread_mutex_unlock(&pool->local.mutex);
    for (; set; set = set->next) {
        pthread_mutex_lock(&set->mutex);
        caskit__connection_set_retire(set);
        pthread_mutex_unlock(&set->mutex);
    }
}

static void free_attachment(ck_attachment *attachment) {
    if (attachment) {
        attachment->free(attachment);
    }
}

static void free_session(ck_session *session) {
    for (size_t i = 0; i < session->server_batch_count; i++) {
        if (session->server_batches[i]) {
            free_attachment(session->server_batches[i]->owner_check);
        }
        free(session->server_batches[i]);
    }
    free(session->server_batches);
    free_attachment(session->cache);
    free(session);
}

void caskit__scope_free(ck_scope *scope, const caskit_client *client) {
    session_pool *pool = caskit__process_local_find(&scope->sessions, client);
    while (pool && pool->idle) {
        ck_session *session = pool->idle;
        pool->idle = session->next;
        free_session(session);
    }
    while (pool && pool->scratch_count > 0) {
        caskit__buffer_free(&pool->scratch[--pool->scratch_count]);
    }
    while (pool && pool->connection_sets) {
        ck_connection_set *connections = pool->connection_sets;
        pool->connection_sets = connections->next;
        caskit__connection_set_free(connections);
    }
    caskit__process_local_free(&scope->sessions, client);
    caskit__process_local_free(&scope->queues, client);
    caskit__process_local_free(&scope->turnstiles, client);
}
