#include "cluster/guard.h"

#include "client/address_book.h"
#include "client/link_set.h"

#include <caskit-private/checks.h>

#include <stdlib.h>

enum {
    /* From this age on, a reading is renewed behind a request. */
    TRAIL_AFTER_US = CK_FRESH_US / 2,
    /* From this age on, a request could meet a freeze that the client has not heard of. */
    LEAD_AFTER_US = CK_FRESH_US / 4 * 3,
    /* A proxy that cannot reach the place of the record is not asked again for this long. */
    PROXY_REST_US = 1000000,
};

#define CAUSE_MOVING "timed out while the key moves to another server; see `caskit cluster show`"

static void hold(ck_review *review, ck_request *request, const char *cause) {
    request->reply = CK_HELD;
    request->cause = cause;
    request->unjudged = false;
    review->any_held = true;
}

void caskit__guard_route(const ck_call *call, ck_review *review, ck_request *request) {
    const ck_view *view = review->routed_by;
    const ck_key *key = request->command.key;
    size_t owner = caskit__view_owner(view, key);
    request->server = (uint32_t)owner;
    request->unjudged = true;
    if (view->layout.id == 0) {
        return;
    }
    if (!is_calm(view->layout.phase) && caskit__view_next_owner(view, key) != owner) {
        hold(review, request, CAUSE_MOVING);
    } else if (call->scope->addresses &&
               caskit__address_book_awaits(call->scope->addresses, owner)) {
        hold(review, request, CK_CAUSE_NO_ADDRESS);
    }
}

/* The monotonic clock stands still while the host is suspended. */
bool caskit__reading_is_fresh(const ck_reading *reading, ck_moment now) {
    return reading->view && is_calm(reading->view->layout.phase) &&
           now.monotonic_us - reading->sent.monotonic_us < CK_FRESH_US &&
           llabs(now.wall_us - reading->sent.wall_us) < CK_FRESH_US;
}

static ck_request *prepare_read(const ck_call *call, ck_delivery *delivery, ck_record_read *read) {
    caskit__buffer_clear(&read->value);
    read->is_sent = true;
    read->request =
        (ck_request){.command = {.verb = CK_GETS, .key = &call->client->views.record_key},
                     .into = &read->value,
                     .direct = true,
                     .server = (uint32_t)delivery->server};
    delivery->shipment.pending++;
    return &read->request;
}

/* Returns whether it has held any. */
static bool hold_forbidden(ck_review *review, ck_delivery *delivery) {
    const ck_reading *reading = &delivery->guard.before;
    if (!reading->view ||
        (reading->view == review->routed_by && reading->self == delivery->server)) {
        return false;
    }
    size_t pending = delivery->shipment.pending;
    bool same_cluster = reading->view->layout.id == review->routed_by->layout.id;
    for (ck_request **place = &delivery->shipment.first; *place;) {
        ck_request *request = *place;
        if (!request->unjudged ||
            (same_cluster && may_serve(caskit__view_standing(reading->view, reading->self,
                                                             request->command.key)))) {
            place = &request->next_on_link;
        } else {
            hold(review, request,
                 reading->self == delivery->server
                     ? CAUSE_MOVING
                     : "its record of the cluster names another member as its holder");
            delivery->shipment.pending--;
            *place = request->next_on_link;
        }
    }
    return delivery->shipment.pending < pending;
}

static bool has_writes(const ck_shipment *shipment) {
    const ck_request *request = shipment->first;
    while (request && ck_is_read(request->command.verb)) {
        request = request->next_on_link;
    }
    return request != NULL;
}

static void park_all(ck_review *review, ck_delivery *delivery) {
    delivery->guard.parked = delivery->shipment.first;
    for (ck_request *request = delivery->shipment.first; request; request = request->next_on_link) {
        hold(review, request, "timed out");
    }
    delivery->shipment.first = NULL;
    delivery->shipment.pending = 0;
    delivery->wants_clock = false;
}

static bool is_proxy_at_rest(const ck_call *call, const ck_review *review, size_t server,
                             int64_t now_us) {
    return review->routed_by->layout.id == 0 &&
           now_us < atomic_load_explicit(&client_server(call->client, server)->no_record_until_us,
                                         memory_order_relaxed);
}

void caskit__guard_wrap(const ck_call *call, ck_review *review, ck_delivery *delivery,
                        const ck_link *link, int64_t now_us) {
    ck_guard *guard = &delivery->guard;
    ck_shipment *shipment = &delivery->shipment;
    guard->routed_by = review->routed_by;
    guard->link_id = link->id;
    guard->before = link->reading;
    guard->trusted = is_proxy_at_rest(call, review, delivery->server, now_us);
    if (guard->trusted) {
        return;
    }
    int64_t age_us = guard->before.view ? now_us - guard->before.sent.monotonic_us : INT64_MAX;
    bool held_any = hold_forbidden(review, delivery);
    /* On a slow link a reading is old when it arrives, and another would be no better. */
    bool checked = guard->before.view && guard->before.sent.monotonic_us >= review->began_us;
    bool leads = held_any || (age_us >= LEAD_AFTER_US && !checked);
    bool trails = !guard->before.view || age_us >= TRAIL_AFTER_US ||
                  !is_calm(guard->before.view->layout.phase);
    if (!leads && !trails) {
        return;
    }
    guard->sent = moment_now(link->set->system);
    /* A write waits for the lead if the link is new or has missed a change, since the server may
     * not have switched yet. libmemcached waits either way. */
    bool is_behind = guard->before.view != review->routed_by;
    if (leads && has_writes(shipment) && (is_behind || !caskit__call_pipelines(call))) {
        park_all(review, delivery);
    }
    ck_request **end = &shipment->first;
    while (*end) {
        end = &(*end)->next_on_link;
    }
    if (trails && shipment->first) {
        *end = prepare_read(call, delivery, &guard->trail);
    }
    if (leads) {
        prepare_read(call, delivery, &guard->lead)->next_on_link = shipment->first;
        shipment->first = &guard->lead.request;
    }
}

static bool is_answered(const ck_record_read *read) {
    return read->is_sent && (read->request.reply == CK_DONE || read->request.reply == CK_MISSING);
}

static bool met_server_error(const ck_delivery *delivery, const ck_record_read *read) {
    bool own_cause = read->request.cause != NULL;
    return read->is_sent && read->request.reply == CK_LOST &&
           (own_cause || (delivery->shipment.broken && delivery->shipment.fault.server_error));
}

/* On libmemcached, a read of the record is a wait of its own unless a read of the caller's is next
 * to it. The caller's counts leave that out. */
static void take_out_reads(ck_guard *guard, ck_shipment *shipment) {
    if (guard->lead.is_sent) {
        shipment->first = guard->lead.request.next_on_link;
    }
    for (ck_request *request = shipment->first; request && guard->trail.is_sent;
         request = request->next_on_link) {
        if (request->next_on_link == &guard->trail.request) {
            request->next_on_link = NULL;
            shipment->extra_waits -= shipment->extra_waits > 0 && request->command.verb != CK_GETS;
        }
    }
}

bool caskit__guard_unwrap(const ck_call *call, ck_delivery *delivery, int64_t now_us) {
    ck_guard *guard = &delivery->guard;
    const ck_system *system = &call->client->system;
    guard->ended = (ck_moment){now_us, system->ops->wall_us(system->self)};
    if (!guard->lead.is_sent && !guard->trail.is_sent) {
        guard->trusted |= caskit__reading_is_fresh(&guard->before, guard->ended);
        return false;
    }
    take_out_reads(guard, &delivery->shipment);
    /* A proxy is no member of a cluster, and must go on serving the keys that it can reach. */
    if (client_view(call->client)->layout.id == 0 && !call->client->options.cluster &&
        (met_server_error(delivery, &guard->lead) || met_server_error(delivery, &guard->trail))) {
        client_server(call->client, delivery->server)->no_record_until_us = now_us + PROXY_REST_US;
        guard->trusted = guard->met_proxy = true;
    } else if (guard->parked && !is_answered(&guard->lead)) {
        const ck_request *lead = &guard->lead.request;
        delivery->shipment.first = guard->parked;
        for (ck_request *request = guard->parked; request; request = request->next_on_link) {
            request->reply =
                lead->reply == CK_POSTPONED || lead->reply == CK_STARVED ? lead->reply : CK_UNSENT;
            request->cause = lead->cause;
            request->unjudged = true;
        }
        guard->parked = NULL;
    }
    return is_answered(&guard->lead) || is_answered(&guard->trail);
}

void caskit__guard_conclude(ck_review *review, ck_delivery *delivery) {
    ck_guard *guard = &delivery->guard;
    if (!guard->trusted || guard->failed || guard->lead.is_sent || guard->trail.is_sent) {
        guard->next = review->deliveries;
        review->deliveries = delivery;
    }
}

void caskit__guard_free(ck_guard *guard) {
    caskit__buffer_free(&guard->lead.value);
    caskit__buffer_free(&guard->trail.value);
}
