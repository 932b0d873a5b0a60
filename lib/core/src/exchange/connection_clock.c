#include "exchange/connection_clock.h"

#include "exchange/session.h"

#include <caskit-private/checks.h>
#include <caskit-private/server_report.h>

enum {
    /* A proxy may hang up on `stats`, which looks like any broken connection until it keeps
     * happening. */
    MAX_FAILURES = 4,
    ASK_AGAIN_US = 60000000,
};

static bool gives_no_clock(const caskit_client *client, size_t server, ck_moment now) {
    return now.monotonic_us < client_server(client, server)->no_clock_until_us;
}

void caskit__connection_take_clock(caskit_client *client, ck_connection *connection) {
    ck_clock_question *question = &connection->clock_question;
    const ck_wire_batch *wire_batch = &question->server_batch.wire_batch;
    if (question->stage != CK_CLOCK_ASKED || wire_batch->pending > 0) {
        return;
    }
    question->stage = CK_CLOCK_DONE;
    ck_server *server = client_server(client, connection->server);
    ck_reply reply = question->request.reply;
    if (reply == CK_DONE) {
        connection->clock.server_s = ck_report_of(&question->lines).clock_s;
    }
    caskit__buffer_free(&question->lines);
    bool refused = (reply == CK_REFUSED || reply == CK_LOST) && !wire_batch->fault.timed_out;
    if (connection->clock.server_s != 0) {
        server->clock_failures = 0;
    } else if (reply == CK_DONE || (refused && ++server->clock_failures >= MAX_FAILURES)) {
        server->no_clock_until_us = client_now_us(client) + ASK_AGAIN_US;
    }
}

bool caskit__connection_lacks_clock(const ck_call *call, const ck_connection *connection,
                                    bool has_ttls) {
    ck_clock_stage stage = connection->clock_question.stage;
    /* A connection of this call's own is as new as the call can get one. */
    if ((stage == CK_CLOCK_UNNEEDED ? !has_ttls : stage != CK_CLOCK_DONE) ||
        connection->id > call->connections_before) {
        return false;
    }
    ck_moment now = moment_now(connection->set->system);
    return !caskit__server_clock_known(&connection->clock, now) &&
           !caskit__server_clock_young(&connection->clock, now) &&
           !gives_no_clock(call->client, connection->server, now);
}

void caskit__connection_date_requests(const ck_call *call, ck_connection *connection,
                                      ck_request *first) {
    ck_moment now = moment_now(connection->set->system);
    bool has_none = !caskit__server_clock_known(&connection->clock, now) &&
                    gives_no_clock(call->client, connection->server, now);
    if (connection->clock_question.stage == CK_CLOCK_UNNEEDED) {
        connection->clock_question.stage = has_none ? CK_CLOCK_DONE : CK_CLOCK_NEEDED;
    }
    for (ck_request *request = first; request && !has_none; request = request->next_on_connection) {
        if (has_ttl(&request->command)) {
            request->exptime =
                caskit__server_clock_exptime(&connection->clock, now, request->command.ttl_ms);
        }
    }
}

static ck_server_batch *ask(ck_connection *connection, ck_server_batch *others) {
    ck_clock_question *question = &connection->clock_question;
    question->stage = CK_CLOCK_ASKED;
    question->request = (ck_request){.command.verb = CK_STATS, .into = &question->lines};
    question->server_batch =
        (ck_server_batch){.next = others,
                          .connection = connection,
                          .wire_batch = {.first = &question->request, .pending = 1}};
    connection->users++;
    connection->set->scope->transport.ops->submit(connection->handle,
                                                  &question->server_batch.wire_batch);
    return &question->server_batch;
}

/* The question comes after the caller's own requests, which thus never fail for want of it. The
 * caller waits if it can, since a proxy that hangs up would put its next write in doubt. */
void caskit__connections_read_clocks(ck_call *call, const ck_server_batch *server_batches) {
    while (server_batches && !server_batches->wants_clock) {
        server_batches = server_batches->next;
    }
    if (!server_batches) {
        return;
    }
    ck_connection_set *connections = call->session->connections;
    int64_t left_us = caskit__call_left_us(call);
    ck_server_batch *asked = NULL;
    pthread_mutex_lock(&connections->mutex);
    for (const ck_server_batch *each = server_batches; each; each = each->next) {
        ck_connection *connection = connections->current[each->server];
        if (each->wants_clock && connection &&
            connection->clock_question.stage == CK_CLOCK_NEEDED) {
            asked = ask(connection, asked);
        }
    }
    caskit__connection_set_await(connections, asked,
                                 client_now_us(call->client) + CK_MAX(left_us, 0) / 2);
    for (ck_server_batch *next; asked; asked = next) {
        next = asked->next;
        ck_connection *connection = asked->connection;
        caskit__connection_take_clock(call->client, connection);
        caskit__connection_release(connections, connection, asked->wire_batch.broken);
    }
    pthread_mutex_unlock(&connections->mutex);
}
