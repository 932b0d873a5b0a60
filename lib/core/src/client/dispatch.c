#include "client/dispatch.h"

#include "client/server_health.h"
#include "cluster/follow.h"
#include "cluster/format.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/task.h>

/* One wait for all servers. A dispatch has another only if a link turns out to be dead. */
typedef struct dispatch_round {
    ck_call *call;
    ck_link_set *links;
    const ck_transport_ops *ops;
    bool aside;
    bool may_resend;
    bool unawaited;
    bool to_deadline;   /* The call has no time after this. */
    int64_t allowed_us; /* From `began_us`, which is on the system's clock. */
    int64_t began_us;
    int64_t ended_us;
    ck_delivery *deliveries;
    uint64_t waits;
    bool resends;
    ck_review review;
} dispatch_round;

static void fail_unsent(ck_delivery *delivery, ck_reply reply) {
    delivery->failed = true;
    for (ck_request *request = delivery->shipment.first; request; request = request->next_on_link) {
        ck_settle(&delivery->shipment, request, reply, delivery->fault.cause);
    }
}

static void begin_guard(ck_delivery *delivery) {
    ck_guard *guard = &delivery->guard;
    delivery->is_guarded = true;
    guard->lead.is_sent = guard->trail.is_sent = false;
    guard->any_answer = guard->failed = guard->met_proxy = false;
    guard->trusted = true;
    guard->parked = NULL;
    guard->obstacle = NULL;
}

static void add_to_delivery(dispatch_round *self, ck_request *request) {
    ck_delivery *delivery = caskit__session_delivery(self->call->session, request->server);
    if (!delivery) {
        request->reply = CK_STARVED;
        request->unjudged = false;
        return;
    }
    ck_shipment *shipment = &delivery->shipment;
    if (shipment->pending++ == 0) {
        delivery->next = self->deliveries;
        self->deliveries = delivery;
        delivery->end = &shipment->first;
        delivery->has_ttls = delivery->wants_clock = delivery->is_guarded = delivery->failed =
            false;
        shipment->reserve_us = self->allowed_us / 8;
        shipment->extra_waits = 0;
        shipment->broken = shipment->overtaken = false;
    }
    if (request->unjudged && !delivery->is_guarded) {
        begin_guard(delivery);
    }
    request->next_on_link = NULL;
    *delivery->end = request;
    delivery->end = &request->next_on_link;
    delivery->has_ttls |= has_ttl(&request->command);
    request->exptime = request->command.ttl_ms / 1000;
    if (request->into) {
        caskit__buffer_clear(request->into);
    }
}

/* A dump needs a link to itself, which the other calls of a loop must not join. */
static bool is_dump(const ck_delivery *delivery) {
    return delivery->shipment.first && delivery->shipment.first->command.verb == CK_DUMP;
}

/* The link is checked first, since a token is good only if its link is still there. */
static ck_link *choose_link(const dispatch_round *self, ck_delivery *delivery) {
    ck_link *link = self->links->current[delivery->server];
    bool closed = link && link->users == 0 &&
                  !self->ops->is_open(link->handle, self->began_us - link->used_at_us);
    if (closed || (link && is_dump(delivery)) ||
        (link && !self->aside && caskit__link_lacks_clock(self->call, link, delivery->has_ttls))) {
        caskit__link_retire(self->links, link);
        link = NULL;
    }
    /* Within one call, a peer could tell its record and hang up on the request, again and again. */
    delivery->reused =
        link && (link->has_served || (link->told_record && link->id <= self->call->links_before));
    return link ? link
                : caskit__link_open(self->links, self->call->client, delivery->server,
                                    &delivery->fault);
}

/* A `cas` is tied to the link that read its token, and so is a reading of a link's clock. */
static bool fits_link(const ck_command *command, uint64_t link_id) {
    bool tied = command->verb == CK_CAS || (command->verb == CK_STATS && command->token.link_id);
    return !tied || command->token.link_id == link_id;
}

static void drop_stale_tokens(ck_delivery *delivery, const ck_link *link) {
    for (ck_request **place = &delivery->shipment.first; *place;) {
        ck_request *request = *place;
        request->link_id = link->id;
        if (fits_link(&request->command, link->id)) {
            delivery->wants_clock |= has_ttl(&request->command) && !link->clock_asked;
            place = &request->next_on_link;
        } else {
            ck_settle(&delivery->shipment, request, CK_STALE_TOKEN, NULL);
            *place = request->next_on_link;
        }
    }
}

static void submit(dispatch_round *self, ck_delivery *delivery) {
    ck_call *call = self->call;
    delivery->link = NULL;
    if (self->allowed_us <= 0) {
        call->timed_out |= !self->aside;
        caskit__fault(&delivery->fault, "timed out");
        fail_unsent(delivery, CK_POSTPONED);
        return;
    }
    if (!caskit__server_may_try(call->client, delivery->server)) {
        caskit__fault(&delivery->fault, "timed out a moment ago");
        fail_unsent(delivery, CK_UNSENT);
        return;
    }
    ck_link *link = choose_link(self, delivery);
    if (!link) {
        /* A refused connection fails fast by itself, so only silence keeps a server down. */
        caskit__server_mark_up(call->client, delivery->server);
        fail_unsent(delivery, CK_UNSENT);
        return;
    }
    if (delivery->has_ttls) {
        caskit__link_date_requests(call, link, delivery->shipment.first);
    }
    drop_stale_tokens(delivery, link);
    if (delivery->is_guarded && delivery->shipment.pending > 0) {
        caskit__guard_wrap(call, &self->review, delivery, link, self->began_us);
    }
    if (delivery->shipment.pending > 0) {
        delivery->link = link;
        delivery->link_id = link->id;
        link->users++;
        if (is_dump(delivery)) {
            caskit__link_retire(self->links, link);
        }
        self->ops->submit(link->handle, &delivery->shipment);
    }
}

/* A new link gets ready in steps that its loop must take. If the program was busy elsewhere until
 * well past the deadline, the server may not even have been asked. */
static bool was_left_connecting(const dispatch_round *self, const ck_delivery *delivery) {
    bool has_loop = self->links->scope->addresses != NULL;
    int64_t late_us = self->ended_us - self->began_us - self->allowed_us;
    return has_loop && !delivery->reused && late_us >= client_timeout_us(self->call->client) / 4;
}

/* A short wait, or one that leaves the call time to look again, proves too little. So does one
 * that other callers have cut short, or during which they have had answers. */
static void note_silence(const dispatch_round *self, const ck_delivery *delivery) {
    ck_call *call = self->call;
    call->timed_out = true;
    int64_t halfway_us = self->began_us + (self->ended_us - self->began_us) / 2;
    bool overtaken = delivery->shipment.overtaken ||
                     caskit__server_answered_after(call->client, delivery->server, halfway_us);
    call->contended |= overtaken;
    if (self->to_deadline && !call->queued && !overtaken && !was_left_connecting(self, delivery) &&
        self->ended_us - self->began_us >= client_timeout_us(call->client) / 4) {
        caskit__server_mark_down(call->client, delivery->server);
    }
}

/* After a restart, the first use of each idle link fails. A new link's failure stands. */
static void judge_broken_link(dispatch_round *self, ck_delivery *delivery, bool any_answer) {
    bool may_resend =
        self->may_resend && !delivery->fault.timed_out && (delivery->reused || any_answer);
    for (ck_request *request = delivery->shipment.first; request; request = request->next_on_link) {
        /* A dump has already passed some of its lines on. */
        bool failed_read =
            request->reply == CK_LOST && ck_is_read(request->command.verb) && !request->lines;
        if (may_resend && (failed_read || request->reply == CK_UNSENT)) {
            request->reply = CK_PENDING;
            self->resends = true;
        }
        request->cause = request->cause ? request->cause : delivery->fault.cause;
    }
}

/* Returns whether the server answered any request. */
static bool review_replies(dispatch_round *self, ck_delivery *delivery) {
    bool any_answer = false;
    bool waited = false;
    for (ck_request *request = delivery->shipment.first; request; request = request->next_on_link) {
        any_answer |= ck_is_answer(request->reply);
        waited |= request->reply < CK_UNSENT;
        if (request->reply == CK_DONE && request->into && request->into->failed) {
            request->reply = CK_STARVED;
        } else if (request->reply == CK_DONE && request->flags == CK_PLACEHOLDER_FLAGS) {
            self->review.any_placeholder = true;
        } else if (request->reply == CK_POSTPONED) {
            request->cause = "timed out";
            self->call->timed_out |= !self->aside;
        }
    }
    self->waits += delivery->shipment.extra_waits + (waited && self->waits == 0);
    return any_answer;
}

static void conclude(dispatch_round *self, ck_delivery *delivery) {
    ck_shipment *shipment = &delivery->shipment;
    ck_link *link = delivery->link;
    bool withdrawn = shipment->pending > 0;
    /* A call that is cancelled says nothing of its server or its link. */
    bool cancelled = withdrawn && caskit__cancelled();
    if (withdrawn) {
        self->ops->withdraw(link->handle, shipment);
        shipment->fault.timed_out = true;
    }
    bool told_record =
        delivery->is_guarded && caskit__guard_unwrap(self->call, delivery, self->ended_us);
    bool any_answer = review_replies(self, delivery);
    if (withdrawn || shipment->broken) {
        delivery->failed = true;
        delivery->fault = shipment->fault;
        judge_broken_link(self, delivery, any_answer);
    }
    if ((withdrawn || shipment->broken) && shipment->fault.timed_out) {
        if (!self->aside && !cancelled) {
            note_silence(self, delivery);
        }
    } else if (any_answer || told_record || shipment->broken) {
        caskit__server_mark_up(self->call->client, delivery->server);
        if (any_answer || told_record) {
            caskit__server_note_answer(self->call->client, delivery->server, self->ended_us);
        }
    }
    /* A link that is answering others is only busy, and they keep it. */
    bool given_up =
        shipment->broken || (withdrawn && !cancelled && (!shipment->overtaken || link->users == 1));
    link->has_served |= !withdrawn && !shipment->broken && shipment->first;
    link->told_record |= told_record;
    if (delivery->is_guarded) {
        delivery->guard.any_answer = any_answer;
    }
    link->used_at_us = self->ended_us;
    caskit__link_release(self->links, link, given_up);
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
        caskit__guard_route(call, &self->review, request);
    }
}

static void run_round(dispatch_round *self, ck_request *batch, int64_t until_us) {
    ck_link_set *links = self->links;
    self->allowed_us =
        caskit__cancelled() ? 0 : until_us - caskit__monotonic_us(self->call->client);
    self->began_us = system_now_us(links->system);
    self->deliveries = NULL;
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
            add_to_delivery(self, request);
        }
    }
    pthread_mutex_lock(&links->mutex);
    for (ck_delivery *each = self->deliveries; each; each = each->next) {
        submit(self, each);
    }
    if (self->unawaited) {
        caskit__link_set_send(links, self->deliveries, self->began_us + self->allowed_us);
    } else {
        caskit__link_set_await(links, self->deliveries, self->began_us + self->allowed_us);
    }
    self->ended_us = system_now_us(links->system);
    for (ck_delivery *each = self->deliveries; each; each = each->next) {
        if (each->link) {
            conclude(self, each);
        }
        if (each->is_guarded) {
            each->guard.failed = each->failed;
            caskit__guard_conclude(&self->review, each);
        }
    }
    pthread_mutex_unlock(&links->mutex);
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
                            .links = call->session->links,
                            .ops = call->scope->transport.ops,
                            .to_deadline = until_us == call->deadline_us};
}

void caskit__dispatch_aside(ck_call *call, ck_request *batch, int64_t until_us) {
    dispatch_round self = begin(call, batch, until_us);
    self.aside = true;
    run_round(&self, batch, until_us);
}

void caskit__send_unawaited(ck_call *call, ck_request *writes) {
    dispatch_round self = begin(call, writes, call->deadline_us);
    self.aside = self.unawaited = true;
    run_round(&self, writes, call->deadline_us);
}

static bool take_session(ck_call *call, ck_request *batch) {
    caskit_status status = caskit__session_take(call);
    for (ck_request *request = batch; request && status != CASKIT_OK; request = request->next) {
        request->server = request->direct ? request->server : 0;
        request->reply = status == CASKIT_NO_MEMORY ? CK_STARVED : CK_UNSENT;
        request->cause = "cannot connect: this process may open no more files";
    }
    return status == CASKIT_OK;
}

void caskit__dispatch_quietly(ck_call *call, ck_request *batch, int64_t until_us) {
    if (!take_session(call, batch)) {
        return;
    }
    dispatch_round self = begin(call, batch, until_us);
    self.aside = self.may_resend = true;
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
    ck_detour detour = {.until_us = until_us};
    for (bool again = true; again;) {
        run_round(&self, batch, detour.until_us);
        atomic_fetch_add_explicit(&call->client->round_trips, self.waits, memory_order_relaxed);
        if (self.resends) {
            CK_TALLY(call->client, retries);
        }
        caskit__links_read_clocks(call, self.deliveries);
        bool needs_review = review->deliveries || review->any_held || review->any_placeholder;
        again = needs_review && caskit__guard_review(call, review, batch, &detour);
        again |= self.resends;
    }
}
