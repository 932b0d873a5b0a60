#include "exchange/round.h"

#include "exchange/connection_clock.h"
#include "exchange/silence.h"
#include "servers/server_health.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/task.h>

static const ck_transport_ops *ops_of(const ck_round *self) {
    return self->call->scope->transport.ops;
}

static void fail_unsent(ck_server_batch *server_batch, ck_reply reply) {
    server_batch->failed = true;
    for (ck_request *request = server_batch->wire_batch.first; request;
         request = request->next_on_connection) {
        ck_settle(&server_batch->wire_batch, request, reply, server_batch->fault.cause);
    }
}

static void add_to_server_batch(ck_round *self, ck_request *request) {
    ck_server_batch *server_batch =
        caskit__session_server_batch(self->call->session, request->server);
    if (!server_batch || ck_lacks_token(&request->command)) {
        request->reply = server_batch ? CK_NO_TOKEN : CK_OUT_OF_MEMORY;
        return;
    }
    ck_wire_batch *wire_batch = &server_batch->wire_batch;
    if (wire_batch->pending++ == 0) {
        server_batch->next = self->server_batches;
        self->server_batches = server_batch;
        server_batch->end = &wire_batch->first;
        server_batch->has_ttls = server_batch->wants_clock = false;
        server_batch->failed = server_batch->broke = server_batch->any_answer = false;
        wire_batch->reserve_us = self->allowed_us / 8;
        wire_batch->extra_waits = 0;
        wire_batch->broken = false;
    }
    request->next_on_connection = NULL;
    *server_batch->end = request;
    server_batch->end = &request->next_on_connection;
    server_batch->has_ttls |= has_ttl(&request->command);
    request->exptime = request->command.ttl_ms / 1000;
    if (request->into) {
        caskit__buffer_clear(request->into);
    }
}

/* A dump needs a connection to itself, which the other calls of a loop must not join. */
static bool is_dump(const ck_server_batch *server_batch) {
    return server_batch->wire_batch.first &&
           server_batch->wire_batch.first->command.verb == CK_DUMP;
}

static bool is_usable(const ck_round *self, ck_connection *connection,
                      const ck_server_batch *server_batch) {
    caskit_client *client = self->call->client;
    if (is_dump(server_batch) || (connection->overdue_since_us != 0 &&
                                  caskit__connection_is_lost(client, connection, false))) {
        return false;
    }
    bool is_open =
        connection->users > 0 ||
        ops_of(self)->is_open(connection->handle, self->began_us - connection->used_at_us);
    caskit__connection_take_clock(client, connection);
    return is_open && (self->is_internal || !caskit__connection_lacks_clock(
                                                self->call, connection, server_batch->has_ttls));
}

/* The connection is checked first, since a token is good only if its connection is still there. */
static ck_connection *choose_connection(const ck_round *self, ck_server_batch *server_batch) {
    ck_connection *connection = self->call->session->connections->current[server_batch->server];
    if (connection && !is_usable(self, connection, server_batch)) {
        caskit__connection_retire(self->call->session->connections, connection);
        connection = NULL;
    }
    /* Within one call, a peer could tell its record and hang up on the request, again and again. */
    server_batch->reused =
        connection &&
        (connection->has_served ||
         (connection->told_record && connection->id <= self->call->connections_before));
    return connection
               ? connection
               : caskit__connection_open(self->call->session->connections, self->call->client,
                                         server_batch->server, &server_batch->fault);
}

/* A `cas` is tied to the connection that read its token. */
static void drop_stale_tokens(ck_server_batch *server_batch, const ck_connection *connection) {
    for (ck_request **place = &server_batch->wire_batch.first; *place;) {
        ck_request *request = *place;
        request->connection_id = connection->id;
        if (request->command.verb != CK_CAS ||
            request->command.token.connection_id == connection->id) {
            place = &request->next_on_connection;
        } else {
            ck_settle(&server_batch->wire_batch, request, CK_STALE_TOKEN, NULL);
            *place = request->next_on_connection;
        }
    }
}

static void submit(ck_round *self, ck_server_batch *server_batch) {
    ck_call *call = self->call;
    server_batch->connection = NULL;
    if (self->allowed_us <= 0) {
        call->timed_out |= !self->is_internal;
        caskit__fault(&server_batch->fault, "timed out");
        fail_unsent(server_batch, CK_POSTPONED);
        return;
    }
    if (!caskit__server_may_try(call->client, server_batch->server)) {
        caskit__fault(&server_batch->fault, "timed out a moment ago");
        fail_unsent(server_batch, CK_UNSENT);
        return;
    }
    ck_connection *connection = choose_connection(self, server_batch);
    if (!connection) {
        /* A refused connection fails fast by itself, so only silence keeps a server down. */
        caskit__server_mark_up(call->client, server_batch->server);
        fail_unsent(server_batch, CK_UNSENT);
        return;
    }
    if (!connection->has_served) {
        connection->clock.set_up_us = longest_overdue_us(call->client);
    }
    if (server_batch->has_ttls) {
        caskit__connection_date_requests(call, connection, server_batch->wire_batch.first);
    }
    drop_stale_tokens(server_batch, connection);
    server_batch->wants_clock = connection->clock_question.stage == CK_CLOCK_NEEDED;
    if (self->hooks && server_batch->wire_batch.pending > 0) {
        self->hooks->before_submit(self->hooks, server_batch, connection, self->began_us);
    }
    if (server_batch->wire_batch.pending > 0) {
        server_batch->connection = connection;
        connection->users++;
        if (is_dump(server_batch)) {
            caskit__connection_retire(self->call->session->connections, connection);
        }
        ops_of(self)->submit(connection->handle, &server_batch->wire_batch);
    }
}

static void take_stock(ck_round *self, ck_server_batch *server_batch) {
    bool waited = false;
    for (ck_request *request = server_batch->wire_batch.first; request;
         request = request->next_on_connection) {
        server_batch->any_answer |= ck_is_answer(request->reply);
        waited |= request->reply < CK_UNSENT;
        if (request->reply == CK_POSTPONED) {
            request->cause = "timed out";
            self->call->timed_out |= !self->is_internal;
        } else if (server_batch->broke && !request->cause) {
            request->cause = server_batch->fault.cause;
        }
    }
    self->waits += server_batch->wire_batch.extra_waits + (waited && self->waits == 0);
}

static void note_service(const ck_round *self, ck_connection *connection) {
    if (!connection->has_served) {
        connection->clock.set_up_us = CK_MIN(
            connection->clock.set_up_us, self->ended_us - connection->clock.opened.monotonic_us);
    }
    connection->has_served = true;
    connection->last_wait_us = self->ended_us - self->began_us;
    connection->overdue_since_us = 0;
}

/* Returns whether the connection is lost. A call that is cancelled has not waited in vain. */
static bool note_giving_up(const ck_round *self, const ck_server_batch *server_batch) {
    ck_call *call = self->call;
    ck_connection *connection = server_batch->connection;
    call->timed_out |= !self->is_internal && !caskit__cancelled();
    if (server_batch->wire_batch.broken) {
        caskit__server_note_silence(call->client, connection->server, self->began_us,
                                    self->ended_us);
        return true;
    }
    if (connection->overdue_since_us == 0) {
        connection->overdue_since_us = self->ended_us;
    }
    return !caskit__cancelled() && caskit__connection_is_lost(call->client, connection, true);
}

static void conclude(ck_round *self, ck_server_batch *server_batch) {
    caskit_client *client = self->call->client;
    ck_wire_batch *wire_batch = &server_batch->wire_batch;
    ck_connection *connection = server_batch->connection;
    bool withdrawn = wire_batch->pending > 0;
    if (withdrawn) {
        ops_of(self)->withdraw(connection->handle, wire_batch);
        wire_batch->fault.timed_out = true;
    }
    bool told_record =
        self->hooks && self->hooks->after_replies(self->hooks, server_batch, self->ended_us);
    if (withdrawn || wire_batch->broken) {
        server_batch->failed = server_batch->broke = true;
        server_batch->fault = wire_batch->fault;
    }
    take_stock(self, server_batch);
    bool has_answered = server_batch->any_answer || told_record;
    bool is_lost = wire_batch->broken;
    if (server_batch->broke && wire_batch->fault.timed_out) {
        is_lost = note_giving_up(self, server_batch);
        server_batch->wants_clock = connection->clock_question.stage == CK_CLOCK_NEEDED;
    } else if (has_answered || wire_batch->broken) {
        caskit__server_mark_up(client, server_batch->server);
        if (has_answered) {
            caskit__server_note_answer(client, server_batch->server, self->ended_us);
        }
    }
    if (!server_batch->broke && wire_batch->first && !self->unawaited) {
        note_service(self, connection);
    }
    connection->told_record |= told_record;
    connection->used_at_us = self->ended_us;
    caskit__connection_release(self->call->session->connections, connection, is_lost);
}

bool caskit__round_begin(ck_call *call, ck_request *batch) {
    caskit_status status = caskit__session_take(call);
    for (ck_request *request = batch; request; request = request->next) {
        request->reply = CK_PENDING;
        if (status != CASKIT_OK) {
            request->server = request->direct ? request->server : 0;
            request->reply = status == CASKIT_NO_MEMORY ? CK_OUT_OF_MEMORY : CK_UNSENT;
            request->cause = "cannot connect: this process may open no more files";
        }
    }
    return status == CASKIT_OK;
}

void caskit__round_run(ck_round *self, ck_request *batch, int64_t until_us) {
    ck_connection_set *connections = self->call->session->connections;
    self->allowed_us =
        caskit__cancelled() ? 0 : until_us - caskit__monotonic_us(self->call->client);
    self->began_us = system_now_us(connections->system);
    self->server_batches = NULL;
    self->waits = 0;
    for (ck_request *request = batch; request; request = request->next) {
        if (request->reply == CK_PENDING) {
            add_to_server_batch(self, request);
        }
    }
    pthread_mutex_lock(&connections->mutex);
    for (ck_server_batch *each = self->server_batches; each; each = each->next) {
        submit(self, each);
    }
    if (self->unawaited) {
        caskit__connection_set_send(connections, self->server_batches,
                                    self->began_us + self->allowed_us);
    } else {
        caskit__connection_set_await(connections, self->server_batches,
                                     self->began_us + self->allowed_us);
    }
    self->ended_us = system_now_us(connections->system);
    for (ck_server_batch *each = self->server_batches; each; each = each->next) {
        if (each->connection) {
            conclude(self, each);
        }
    }
    pthread_mutex_unlock(&connections->mutex);
}
