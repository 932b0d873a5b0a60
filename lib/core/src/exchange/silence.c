#include "exchange/silence.h"

#include "servers/server_health.h"

#include <caskit-private/checks.h>

/* A connection that was quick is replaced early, so that a call has time left for a new one. */
static int64_t patience_us(const caskit_client *client, const ck_connection *connection) {
    int64_t most_us = down_after_us(client);
    int64_t usual_us = connection->has_served ? 2 * connection->last_wait_us : most_us;
    return CK_MIN(CK_MAX(usual_us, shortest_silence_us(client)), most_us);
}

bool caskit__connection_is_lost(caskit_client *client, ck_connection *connection,
                                bool has_timed_out) {
    const ck_transport_ops *ops = connection->set->scope->transport.ops;
    /* The time comes first, since this thread may be held up after its look. */
    int64_t now_us = client_now_us(client);
    if (now_us - ops->waiting_since_us(connection->handle) >= shortest_silence_us(client)) {
        caskit__connection_look(connection);
    }
    int64_t since_us = ops->waiting_since_us(connection->handle);
    if (since_us == INT64_MAX) {
        connection->overdue_since_us = 0;
        return false;
    }
    /* An old connection can die alone, as when a firewall forgets it. */
    if (has_timed_out || !connection->has_served) {
        caskit__server_note_silence(client, connection->server, since_us, now_us);
    }
    return now_us - since_us >= patience_us(client, connection) ||
           now_us - connection->overdue_since_us >= longest_overdue_us(client);
}
