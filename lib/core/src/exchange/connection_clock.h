/* Keeps a reading of the server's clock on each connection that carries TTLs: see server_clock.h.
 */
#ifndef CASKIT_EXCHANGE_CONNECTION_CLOCK_H
#define CASKIT_EXCHANGE_CONNECTION_CLOCK_H

#include "exchange/exchange.h"

/* The first three need the connections' mutex. */

/* Takes in the server's answer, if that has come. */
void caskit__connection_take_clock(caskit_client *client, ck_connection *connection);
/* Whether the connection has to be replaced, since TTLs on it would not be safe from a pause. */
bool caskit__connection_lacks_clock(const ck_call *call, const ck_connection *connection,
                                    bool has_ttls);
void caskit__connection_date_requests(const ck_call *call, ck_connection *connection,
                                      ck_request *first);
/* Reads the clocks that the connections of these server batches need and lack. */
void caskit__connections_read_clocks(ck_call *call, const ck_server_batch *server_batches);

static inline bool has_ttl(const ck_command *command) {
    return command->ttl_ms != 0 && !command->plain_ttl;
}

#endif
