/* What one call uses alone: a link to each server, a writer ID and a cache. Sessions are pooled. */
#ifndef CASKIT_SESSION_H
#define CASKIT_SESSION_H

#include "client/client.h"
#include "update/cache.h"

typedef struct ck_link {
    void *handle; /* NULL while not connected. */
    uint64_t id;  /* Never used twice in a client; 0 while not connected. */
} ck_link;

typedef struct ck_session {
    struct ck_session *next;
    uint64_t writer;
    ck_cache cache;
    ck_buffer bodies[2]; /* Steps write into these in turn. */
    ck_link links[];
} ck_session;

/* Gives the call a session, unless it has one. */
caskit_status caskit__session_take(ck_call *call);
void caskit__session_return(ck_call *call);
void caskit__pool_free(caskit_client *client);

void caskit__link_close(const caskit_client *client, ck_link *link);

#endif
