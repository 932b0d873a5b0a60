#include "client/session.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#include <stdlib.h>

enum {
    /* A loop may have thousands of tasks, and the last sessions are the least used. */
    MAX_CACHES_IN_A_LOOP = 8
};

typedef struct session_pool {
    ck_process_state local;
    ck_session *idle; /* A stack, so that a lone thread gets the session whose cache it filled. */
    size_t session_count;
    ck_link_set *link_sets;
    ck_link_set *next_shared;
} session_pool;

/* With the pool's mutex held. The first sessions get links of their own, and later ones share. */
static ck_link_set *choose_links(session_pool *pool, ck_call *call) {
    if (pool->session_count >= call->scope->max_link_sets) {
        ck_link_set *shared = pool->next_shared ? pool->next_shared : pool->link_sets;
        pool->next_shared = shared->next;
        return shared;
    }
    ck_link_set *links = caskit__link_set_new(call->client, call->scope, &call->error);
    if (links) {
        links->next = pool->link_sets;
        pool->link_sets = links;
    }
    return links;
}

static caskit_status make_session(session_pool *pool, ck_call *call) {
    const caskit_client *client = call->client;
    ck_session *session = calloc(1, sizeof *session);
    if (!session) {
        return CK_NO_MEMORY(&call->error);
    }
    pthread_mutex_lock(&pool->local.mutex);
    session->links = choose_links(pool, call);
    size_t number = pool->session_count += session->links != NULL;
    pthread_mutex_unlock(&pool->local.mutex);
    if (!session->links) {
        free(session);
        return call->error.status;
    }
    bool caches = client->options.cache_bytes != CASKIT_NO_CACHE &&
                  (!call->scope->addresses || number <= MAX_CACHES_IN_A_LOOP);
    session->cache_bytes = caches ? client->options.cache_bytes : 0;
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

ck_delivery *caskit__session_delivery(ck_session *session, size_t server) {
    if (server >= session->delivery_count) {
        ck_delivery **grown = realloc(session->deliveries, (server + 1) * sizeof(ck_delivery *));
        if (!grown) {
            return NULL;
        }
        session->deliveries = grown;
        while (session->delivery_count <= server) {
            grown[session->delivery_count++] = NULL;
        }
    }
    ck_delivery **place = &session->deliveries[server];
    if (!*place && (*place = calloc(1, sizeof **place))) {
        (*place)->server = server;
    }
    return *place;
}

ck_link_set *caskit__scope_links(ck_scope *scope, const caskit_client *client) {
    const session_pool *pool = caskit__process_local_find(&scope->sessions, client);
    return pool ? pool->link_sets : NULL;
}

static void free_session(ck_session *session) {
    for (size_t i = 0; i < session->delivery_count; i++) {
        if (session->deliveries[i]) {
            caskit__guard_free(&session->deliveries[i]->guard);
        }
        free(session->deliveries[i]);
    }
    free(session->deliveries);
    caskit__cache_free(&session->cache);
    caskit__buffer_free(&session->bodies[0]);
    caskit__buffer_free(&session->bodies[1]);
    free(session);
}

void caskit__scope_free(ck_scope *scope, const caskit_client *client) {
    session_pool *pool = caskit__process_local_find(&scope->sessions, client);
    while (pool && pool->idle) {
        ck_session *session = pool->idle;
        pool->idle = session->next;
        free_session(session);
    }
    while (pool && pool->link_sets) {
        ck_link_set *links = pool->link_sets;
        pool->link_sets = links->next;
        caskit__link_set_free(links);
    }
    caskit__process_local_free(&scope->sessions, client);
    caskit__process_local_free(&scope->queues, client);
    caskit__process_local_free(&scope->turnstiles, client);
}
