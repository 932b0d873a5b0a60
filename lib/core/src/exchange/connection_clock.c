#include "exchange/connection_clock.h"

bool caskit__connection_lacks_clock(const ck_call *call, const ck_connection *connection,
                                    bool has_ttls) {
    /* A connection of this call's own is as new as the call can get one. */
    if ((!has_ttls && !connection->carries_ttls) || connection->id > call->connections_before) {
        return false;
    }
    ck_moment now = moment_now(&runtime_of(call->client)->system);
    return !caskit__server_clock_known(&connection->clock, now) &&
           !caskit__server_clock_young(&connection->clock, now) &&
           !gives_no_clock(call->client, connection->server, now);
}

void caskit__connection_date_requests(const ck_call *call, ck_connection *connection,
                                      ck_request *first) {
    ck_moment now = moment_now(&runtime_of(call->client)->system);
    connection->carries_ttls = true;
    if (!caskit__server_clock_known(&connection->clock, now) &&
        gives_no_clock(call->client, connection->server, now)) {
        return;
    }
    for (ck_request *request = first; request; request = request->next_on_connection) {
        if (has_ttl(&request->command)) {
            request->exptime =
                caskit__server_clock_exptime(&connection->clock, now, request->command.ttl_ms);
        }
    }
}
