/* Which servers are down, so that a silent one costs one call its deadline and not every call. */
#ifndef CASKIT_SERVERS_SERVER_HEALTH_H
#define CASKIT_SERVERS_SERVER_HEALTH_H

#include "servers/servers.h"

/* While a server is down, one caller at a time gets to try it. */
bool caskit__server_may_try(caskit_client *client, size_t server);
bool caskit__server_is_down(const caskit_client *client, size_t server);
void caskit__server_mark_up(caskit_client *client, size_t server);

/* Times are the system's monotonic ones. */
void caskit__server_note_answer(caskit_client *client, size_t server, int64_t now_us);
/* The server has owed an answer on some connection from `since_us` until now, and sent nothing. */
void caskit__server_note_silence(caskit_client *client, size_t server, int64_t since_us,
                                 int64_t now_us);

/* A shorter silence proves nothing. */
static inline int64_t shortest_silence_us(const caskit_client *client) {
    return client_timeout_us(client) / 4;
}

/* A server is down after this much silence, on one connection or on several in turn. It is less
 * than the time-out, so that one call can show it. */
static inline int64_t down_after_us(const caskit_client *client) {
    return client_timeout_us(client) / 4 * 3;
}

/* Whether to risk a write to the key's server with no read before it. A silent server makes a read
 * fail cleanly, but leaves a write in doubt. */
bool caskit__key_is_answering(const caskit_client *client, const ck_key *key);

#endif
