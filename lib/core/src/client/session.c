#include "client/session.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#include <stdlib.h>

/* A stack, so that a lone thread always gets the session whose cache it has filled. */
typedef struct session_pool {
    ck_process_state local;
    ck_session *idle;
} session_pool;

caskit_status caskit__session_take(ck_call *call) {
    if (call->session) {
        return CASKIT_OK;
    }
    caskit_client *client = call->client;
    session_pool *pool = caskit__process_local_get(&client->pool, client, sizeof *pool);
    if (!pool) {
        return CK_NO_MEMORY(&call->error);
    }
    pthread_mutex_lock(&pool->local.mutex);
    ck_session *session = pool->idle;
    if (session) {
        pool->idle = session->next;
    }
    pthread_mutex_unlock(&pool->local.mutex);
    if (!session) {
        session = calloc(1, sizeof *session + client->servers.count * sizeof(ck_link));
        if (!session) {
            return CK_NO_MEMORY(&call->error);
        }
        session->writer = caskit__random(client);
    }
    call->session = session;
    return CASKIT_OK;
}

void caskit__session_return(ck_call *call) {
    session_pool *pool = caskit__process_local_find(&call->client->pool, call->client);
    if (call->session && pool) {
        pthread_mutex_lock(&pool->local.mutex);
        call->session->next = pool->idle;
        pool->idle = call->session;
        pthread_mutex_unlock(&pool->local.mutex);
    }
    call->session = NULL;
}

void caskit__link_close(const caskit_client *client, ck_link *link) {
    if (link->handle) {
        client->ops->disconnect(link->handle);
    }
    *link = (ck_link){0};
}

static void free_session(const caskit_client *client, ck_session *session) {
    for (size_t server = 0; server < client->servers.count; server++) {
        caskit__link_close(client, &session->links[server]);
    }
    caskit__cache_free(&session->cache);
    caskit__buffer_free(&session->bodies[0]);
    caskit__buffer_free(&session->bodies[1]);
    free(session);
}

void caskit__pool_free(caskit_client *client) {
    session_pool *pool = caskit__process_local_find(&client->pool, client);
    while (pool && pool->idle) {
        ck_session *session = pool->idle;
        pool->idle = session->next;
        free_session(client, session);
    }
    caskit__process_local_free(&client->pool, client);
}
