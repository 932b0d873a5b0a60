/* Keeps a reading of the server's clock on each connection that carries TTLs: see server_clock.h.
 */
#ifndef CASKIT_EXCHANGE_CONNECTION_CLOCK_H
#define CASKIT_EXCHANGE_CONNECTION_CLOCK_H

#include "exchange/exchange.h"

/* The first two need the connections' mutex. */

/* Whether the connection has to be replaced, since TTLs on it would not be safe from a pause. */
bool caskit__connection_lacks_clock(const ck_call *call, const ck_connection *connection,
                                    bool has_ttls);
void caskit__connection_date_requests(const ck_call *call, ck_connection *connection,
                                      ck_request *first);
/* Reads the clocks that the connections of these server batches need and lack. */
void caskit__connections_read_clocks(ck_call *call, const ck_server_batch *server_batches);

static inline bool gives_no_clock(const caskit_client *client, size_t server, ck_moment now) {
    return now.monotonic_us < client_server(client, server)->no_clock_until_us;
}

static inline bool has_ttl(const ck_command *command) {
    return command->ttl_ms != 0 && !command->plain_ttl;
}

#endif
