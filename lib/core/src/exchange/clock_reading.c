/* Reads the server's clock on the connections that need it: see connection_clock.h. */
#include "exchange/connection_clock.h"
#include "exchange/round.h"

#include <stdlib.h>

enum {
    /* A proxy may hang up on `stats`, which looks like any broken connection until it keeps
     * happening. */
    MAX_FAILURES = 4,
    ASK_AGAIN_US = 60000000,
};

typedef struct clock_request {
    ck_request request;
    ck_buffer lines;
} clock_request;

/* Returns whether this caller is the one to read the clock of the server batch's connection. */
static bool claim_reading(const ck_call *call, const ck_server_batch *server_batch) {
    ck_connection_set *connections = call->session->connections;
    pthread_mutex_lock(&connections->mutex);
    ck_connection *connection = connections->current[server_batch->server];
    bool claimed =
        connection && connection->id == server_batch->connection_id && !connection->clock_asked;
    if (claimed) {
        ck_moment now = moment_now(connections->system);
        connection->clock_asked = true;
        claimed = caskit__server_clock_readable(&connection->clock, now) &&
                  !gives_no_clock(call->client, connection->server, now);
    }
    pthread_mutex_unlock(&connections->mutex);
    return claimed;
}

static void keep_reading(ck_connection_set *connections, const ck_request *request,
                         int64_t server_s) {
    pthread_mutex_lock(&connections->mutex);
    ck_connection *connection = connections->current[request->server];
    if (connection && connection->id == request->connection_id) {
        connection->clock.server_s = server_s;
    }
    pthread_mutex_unlock(&connections->mutex);
}

static void take_reading(ck_call *call, const ck_request *request) {
    caskit_client *client = call->client;
    size_t server = request->server;
    bool answered = request->reply == CK_DONE;
    int64_t server_s =
        answered ? caskit__server_clock_parse(caskit__buffer_bytes(request->into)) : 0;
    if (server_s != 0) {
        client_server(client, server)->clock_failures = 0;
        keep_reading(call->session->connections, request, server_s);
        return;
    }
    bool refused = (request->reply == CK_REFUSED || request->reply == CK_LOST) &&
                   !call->session->server_batches[server]->fault.timed_out;
    if (answered || (refused && ++client_server(client, server)->clock_failures >= MAX_FAILURES)) {
        client_server(client, server)->no_clock_until_us = client_now_us(client) + ASK_AGAIN_US;
    }
}

/* It comes after the caller's own requests, which thus never fail for want of it. */
void caskit__connections_read_clocks(ck_call *call, const ck_server_batch *server_batches) {
    clock_request *readings = NULL;
    size_t count = 0;
    for (const ck_server_batch *each = server_batches; each; each = each->next) {
        if (!each->wants_clock || each->failed || !claim_reading(call, each)) {
            continue;
        }
        readings =
            readings ? readings : calloc(call->session->server_batch_count, sizeof *readings);
        if (!readings) {
            return;
        }
        readings[count].request = (ck_request){
            .next = count > 0 ? &readings[count - 1].request : NULL,
            .command = {.verb = CK_STATS, .token.connection_id = each->connection_id},
            .into = &readings[count].lines,
            .server = (uint32_t)each->server,
        };
        count++;
    }
    if (count > 0) {
        caskit__send_once(call, &readings[count - 1].request,
                          call->deadline_us - caskit__call_left_us(call) / 2);
    }
    for (size_t i = 0; i < count; i++) {
        take_reading(call, &readings[i].request);
        caskit__buffer_free(&readings[i].lines);
    }
    free(readings);
}
