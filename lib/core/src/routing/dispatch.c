#include "routing/dispatch.h"

#include "routing/follow.h"
#include "servers/cluster_format.h"
#include "servers/server_health.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/task.h>

/* One wait for all servers. A dispatch has another only if a connection turns out to be dead. */
typedef struct dispatch_round {
    ck_call *call;
    ck_connection_set *connections;
    const ck_transport_ops *ops;
    bool is_internal;
    bool may_resend;
    bool unawaited;
    bool to_deadline;   /* The call has no time after this. */
    int64_t allowed_us; /* From `began_us`, which is on the system's clock. */
    int64_t began_us;
    int64_t ended_us;
    ck_server_batch *server_batches;
    uint64_t waits;
    bool resends;
    ck_review review;
} dispatch_round;

static void fail_unsent(ck_server_batch *server_batch, ck_reply reply) {
    server_batch->failed = true;
    for (ck_request *request = server_batch->wire_batch.first; request;
         request = request->next_on_connection) {
        ck_settle(&server_batch->wire_batch, request, reply, server_batch->fault.cause);
    }
}

static void begin_check(ck_server_batch *server_batch) {
    ck_owner_check *check = &server_batch->check;
    server_batch->is_checked = true;
    check->lead.is_sent = check->trail.is_sent = false;
    check->any_answer = check->failed = check->met_proxy = false;
    check->trusted = true;
    check->parked = NULL;
    check->obstacle = NULL;
}

static void add_to_server_batch(dispatch_round *self, ck_request *request) {
    ck_server_batch *server_batch =
        caskit__session_server_batch(self->call->session, request->server);
    if (!server_batch) {
        request->reply = CK_OUT_OF_MEMORY;
        request->unjudged = false;
        return;
    }
    ck_wire_batch *wire_batch = &server_batch->wire_batch;
    if (wire_batch->pending++ == 0) {
        server_batch->next = self->server_batches;
        self->server_batches = server_batch;
        server_batch->end = &wire_batch->first;
        server_batch->has_ttls = server_batch->wants_clock = server_batch->is_checked =
            server_batch->failed = false;
        wire_batch->reserve_us = self->allowed_us / 8;
        wire_batch->extra_waits = 0;
        wire_batch->broken = wire_batch->overtaken = false;
    }
    if (request->unjudged && !server_batch->is_checked) {
        begin_check(server_batch);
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

/* The connection is checked first, since a token is good only if its connection is still there. */
static ck_connection *choose_connection(const dispatch_round *self, ck_server_batch *server_batch) {
    ck_connection *connection = self->connections->current[server_batch->server];
    bool closed = connection && connection->users == 0 &&
                  !self->ops->is_open(connection->handle, self->began_us - connection->used_at_us);
    if (closed || (connection && is_dump(server_batch)) ||
        (connection && !self->is_internal &&
         caskit__connection_lacks_clock(self->call, connection, server_batch->has_ttls))) {
        caskit__connection_retire(self->connections, connection);
        connection = NULL;
    }
    /* Within one call, a peer could tell its record and hang up on the request, again and again. */
    server_batch->reused =
        connection &&
        (connection->has_served ||
         (connection->told_record && connection->id <= self->call->connections_before));
    return connection ? connection
                      : caskit__connection_open(self->connections, self->call->client,
                                                server_batch->server, &server_batch->fault);
}

/* A `cas` is tied to the connection that read its token, and so is a reading of a connection's
 * clock. */
static bool fits_connection(const ck_command *command, uint64_t connection_id) {
    bool tied =
        command->verb == CK_CAS || (command->verb == CK_STATS && command->token.connection_id);
    return !tied || command->token.connection_id == connection_id;
}

static void drop_stale_tokens(ck_server_batch *server_batch, const ck_connection *connection) {
    for (ck_request **place = &server_batch->wire_batch.first; *place;) {
        ck_request *request = *place;
        request->connection_id = connection->id;
        if (fits_connection(&request->command, connection->id)) {
            server_batch->wants_clock |= has_ttl(&request->command) && !connection->clock_asked;
            place = &request->next_on_connection;
        } else {
            ck_settle(&server_batch->wire_batch, request, CK_STALE_TOKEN, NULL);
            *place = request->next_on_connection;
        }
    }
}

static void submit(dispatch_round *self, ck_server_batch *server_batch) {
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
    if (server_batch->has_ttls) {
        caskit__connection_date_requests(call, connection, server_batch->wire_batch.first);
    }
    drop_stale_tokens(server_batch, connection);
    if (server_batch->is_checked && server_batch->wire_batch.pending > 0) {
        caskit__owner_check_wrap(call, &self->review, server_batch, connection, self->began_us);
    }
    if (server_batch->wire_batch.pending > 0) {
        server_batch->connection = connection;
        server_batch->connection_id = connection->id;
        connection->users++;
        if (is_dump(server_batch)) {
            caskit__connection_retire(self->connections, connection);
        }
        self->ops->submit(connection->handle, &server_batch->wire_batch);
    }
}

/* A new connection gets ready in steps that its loop must take. If the program was busy elsewhere
 * until well past the deadline, the server may not even have been asked. */
static bool was_left_connecting(const dispatch_round *self, const ck_server_batch *server_batch) {
    bool has_loop = self->connections->scope->addresses != NULL;
    int64_t late_us = self->ended_us - self->began_us - self->allowed_us;
    return has_loop && !server_batch->reused &&
           late_us >= client_timeout_us(self->call->client) / 4;
}

/* A short wait, or one that leaves the call time to look again, proves too little. So does one
 * that other callers have cut short, or during which they have had answers. */
static void note_silence(const dispatch_round *self, const ck_server_batch *server_batch) {
    ck_call *call = self->call;
    call->timed_out = true;
    int64_t halfway_us = self->began_us + (self->ended_us - self->began_us) / 2;
    bool overtaken = server_batch->wire_batch.overtaken ||
                     caskit__server_answered_after(call->client, server_batch->server, halfway_us);
    call->contended |= overtaken;
    if (self->to_deadline && !call->queued && !overtaken &&
        !was_left_connecting(self, server_batch) &&
        self->ended_us - self->began_us >= client_timeout_us(call->client) / 4) {
        caskit__server_mark_down(call->client, server_batch->server);
    }
}

/* After a restart, the first use of each idle connection fails. A new connection's failure stands.
 */
static void judge_broken_connection(dispatch_round *self, ck_server_batch *server_batch,
                                    bool any_answer) {
    bool may_resend =
        self->may_resend && !server_batch->fault.timed_out && (server_batch->reused || any_answer);
    for (ck_request *request = server_batch->wire_batch.first; request;
         request = request->next_on_connection) {
        /* A dump has already passed some of its lines on. */
        bool failed_read =
            request->reply == CK_LOST && ck_is_read(request->command.verb) && !request->lines;
        if (may_resend && (failed_read || request->reply == CK_UNSENT)) {
            request->reply = CK_PENDING;
            self->resends = true;
        }
        request->cause = request->cause ? request->cause : server_batch->fault.cause;
    }
}

/* Returns whether the server answered any request. */
static bool review_replies(dispatch_round *self, ck_server_batch *server_batch) {
    bool any_answer = false;
    bool waited = false;
    for (ck_request *request = server_batch->wire_batch.first; request;
         request = request->next_on_connection) {
        any_answer |= ck_is_answer(request->reply);
        waited |= request->reply < CK_UNSENT;
        if (request->reply == CK_DONE && request->into && request->into->failed) {
            request->reply = CK_OUT_OF_MEMORY;
        } else if (request->reply == CK_DONE && request->flags == CK_PLACEHOLDER_FLAGS) {
            self->review.any_placeholder = true;
        } else if (request->reply == CK_POSTPONED) {
            request->cause = "timed out";
            self->call->timed_out |= !self->is_internal;
        }
    }
    self->waits += server_batch->wire_batch.extra_waits + (waited && self->waits == 0);
    return any_answer;
}

static void conclude(dispatch_round *self, ck_server_batch *server_batch) {
    ck_wire_batch *wire_batch = &server_batch->wire_batch;
    ck_connection *connection = server_batch->connection;
    bool withdrawn = wire_batch->pending > 0;
    /* A call that is cancelled says nothing of its server or its connection. */
    bool cancelled = withdrawn && caskit__cancelled();
    if (withdrawn) {
        self->ops->withdraw(connection->handle, wire_batch);
        wire_batch->fault.timed_out = true;
    }
    bool told_record = server_batch->is_checked &&
                       caskit__owner_check_unwrap(self->call, server_batch, self->ended_us);
    bool any_answer = review_replies(self, server_batch);
    if (withdrawn || wire_batch->broken) {
        server_batch->failed = true;
        server_batch->fault = wire_batch->fault;
        judge_broken_connection(self, server_batch, any_answer);
    }
    if ((withdrawn || wire_batch->broken) && wire_batch->fault.timed_out) {
        if (!self->is_internal && !cancelled) {
            note_silence(self, server_batch);
        }
    } else if (any_answer || told_record || wire_batch->broken) {
        caskit__server_mark_up(self->call->client, server_batch->server);
        if (any_answer || told_record) {
            caskit__server_note_answer(self->call->client, server_batch->server, self->ended_us);
        }
    }
    /* A connection that is answering others is only busy, and they keep it. */
    bool given_up = wire_batch->broken ||
                    (withdrawn && !cancelled && (!wire_batch->overtaken || connection->users == 1));
    connection->has_served |= !withdrawn && !wire_batch->broken && wire_batch->first;
    connection->told_record |= told_record;
    if (server_batch->is_checked) {
        server_batch->check.any_answer = any_answer;
    }
    connection->used_at_us = self->ended_us;
    caskit__connection_release(self->connections, connection, given_up);
}

/* Nothing depends on an unawaited write, so it needs no check. */
static void route(dispatch_round *self, ck_request *request) {
    const ck_call *call = self->call;
    if (request->direct || !request->command.key) {
        return;
    }
    if (call->only_server != CK_ANY_SERVER) {
        request->server = (uint32_t)call->only_server;
    } else if (self->unawaited) {
        request->server = (uint32_t)caskit__server_of(call->client, request->command.key);
    } else {
        caskit__owner_check_route(call, &self->review, request);
    }
}

static void run_round(dispatch_round *self, ck_request *batch, int64_t until_us) {
    ck_connection_set *connections = self->connections;
    self->allowed_us =
        caskit__cancelled() ? 0 : until_us - caskit__monotonic_us(self->call->client);
    self->began_us = system_now_us(connections->system);
    self->server_batches = NULL;
    self->waits = 0;
    self->resends = false;
    self->review =
        (ck_review){.routed_by = client_view(self->call->client),
                    .began_us = self->review.routed_by ? self->review.began_us : self->began_us};
    for (ck_request *request = batch; request; request = request->next) {
        request->unjudged = false;
        if (request->reply == CK_PENDING) {
            route(self, request);
        }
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
        if (each->is_checked) {
            each->check.failed = each->failed;
            caskit__owner_check_conclude(&self->review, each);
        }
    }
    pthread_mutex_unlock(&connections->mutex);
}

static dispatch_round begin(ck_call *call, ck_request *batch, int64_t until_us) {
    for (ck_request *request = batch; request; request = request->next) {
        const ck_command *command = &request->command;
        request->reply = CK_PENDING;
        /* A token of 0 would put every later reply out of step. */
        if (command->verb == CK_CAS && command->token.cas == 0) {
            request->reply = CK_NO_TOKEN;
            request->server = request->direct
                                  ? request->server
                                  : (uint32_t)caskit__server_of(call->client, command->key);
        }
    }
    return (dispatch_round){.call = call,
                            .connections = call->session->connections,
                            .ops = call->scope->transport.ops,
                            .to_deadline = until_us == call->deadline_us};
}

void caskit__send_once(ck_call *call, ck_request *batch, int64_t until_us) {
    dispatch_round self = begin(call, batch, until_us);
    self.is_internal = true;
    run_round(&self, batch, until_us);
}

void caskit__send_unawaited(ck_call *call, ck_request *writes) {
    dispatch_round self = begin(call, writes, call->deadline_us);
    self.is_internal = self.unawaited = true;
    run_round(&self, writes, call->deadline_us);
}

static bool take_session(ck_call *call, ck_request *batch) {
    caskit_status status = caskit__session_take(call);
    for (ck_request *request = batch; request && status != CASKIT_OK; request = request->next) {
        request->server = request->direct ? request->server : 0;
        request->reply = status == CASKIT_NO_MEMORY ? CK_OUT_OF_MEMORY : CK_UNSENT;
        request->cause = "cannot connect: this process may open no more files";
    }
    return status == CASKIT_OK;
}

void caskit__send_with_retry(ck_call *call, ck_request *batch, int64_t until_us) {
    if (!take_session(call, batch)) {
        return;
    }
    dispatch_round self = begin(call, batch, until_us);
    self.is_internal = self.may_resend = true;
    do {
        run_round(&self, batch, until_us);
    } while (self.resends);
}

static bool has_never_looked_for_a_cluster(const ck_call *call, const ck_request *batch) {
    return atomic_load_explicit(&call->client->views.surveyed_at_us, memory_order_relaxed) == 0 &&
           call->only_server == CK_ANY_SERVER && batch && !batch->direct && batch->command.key;
}

void caskit__dispatch(ck_call *call, ck_request *batch, int64_t until_us) {
    if (!take_session(call, batch)) {
        return;
    }
    if (has_never_looked_for_a_cluster(call, batch)) {
        caskit__cluster_look_for(call);
    }
    dispatch_round self = begin(call, batch, until_us);
    self.may_resend = true;
    const ck_review *review = &self.review;
    ck_hold_state hold = {.until_us = until_us};
    for (bool again = true; again;) {
        run_round(&self, batch, hold.until_us);
        atomic_fetch_add_explicit(&call->client->round_trips, self.waits, memory_order_relaxed);
        if (self.resends) {
            CK_TALLY(call->client, retries);
        }
        caskit__connections_read_clocks(call, self.server_batches);
        bool needs_review = review->server_batches || review->any_held || review->any_placeholder;
        again = needs_review && caskit__owner_check_review(call, review, batch, &hold);
        again |= self.resends;
    }
}
