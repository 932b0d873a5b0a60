/* Which servers are down, so that a silent one costs one call its deadline and not every call. */
#ifndef CASKIT_SERVERS_SERVER_HEALTH_H
#define CASKIT_SERVERS_SERVER_HEALTH_H

#include "servers/servers.h"

/* While a server is down, one caller at a time gets to try it. */
bool caskit__server_may_try(caskit_client *client, size_t server);
bool caskit__server_is_down(const caskit_client *client, size_t server);
void caskit__server_mark_up(caskit_client *client, size_t server);
void caskit__server_mark_down(caskit_client *client, size_t server);

/* Times are the system's monotonic ones. */
void caskit__server_note_answer(caskit_client *client, size_t server, int64_t now_us);
bool caskit__server_answered_after(const caskit_client *client, size_t server, int64_t time_us);

/* Whether to risk a write to the key's server with no read before it. A silent server makes a read
 * fail cleanly, but leaves a write in doubt. */
bool caskit__key_is_answering(const caskit_client *client, const ck_key *key);

#endif
