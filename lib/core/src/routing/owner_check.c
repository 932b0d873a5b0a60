#include "routing/owner_check.h"

#include "servers/address_book.h"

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

static void free_check(ck_attachment *attachment) {
    ck_owner_check *check = (ck_owner_check *)attachment;
    caskit__buffer_free(&check->lead.value);
    caskit__buffer_free(&check->trail.value);
    free(check);
}

/* NULL when out of memory. */
static ck_owner_check *find_check(ck_session *session, size_t server) {
    ck_server_batch *server_batch = caskit__session_server_batch(session, server);
    ck_owner_check *made;
    if (server_batch && !server_batch->owner_check && (made = calloc(1, sizeof *made))) {
        made->attachment.free = free_check;
        made->server = server;
        server_batch->owner_check = &made->attachment;
    }
    return server_batch ? check_of(server_batch) : NULL;
}

static void begin_check(ck_session *session, ck_request *request) {
    ck_owner_check *check = find_check(session, request->server);
    request->unjudged = check != NULL;
    if (!check) {
        request->reply = CK_OUT_OF_MEMORY;
    } else if (!check->is_active) {
        check->lead.is_sent = check->trail.is_sent = check->met_proxy = false;
        check->is_active = check->trusted = true;
        check->parked = NULL;
        check->obstacle = NULL;
    }
}

void caskit__owner_check_route(ck_review *review, ck_request *request) {
    const ck_call *call = review->call;
    const ck_view *view = review->routed_by;
    const ck_key *key = request->command.key;
    size_t owner = caskit__view_owner(view, key);
    request->server = (uint32_t)owner;
    bool in_cluster = view->layout.id != 0;
    if (in_cluster && !is_calm(view->layout.phase) && caskit__view_next_owner(view, key) != owner) {
        hold(review, request, CAUSE_MOVING);
    } else if (in_cluster && call->scope->addresses &&
               caskit__address_book_awaits(call->scope->addresses, owner)) {
        hold(review, request, CK_CAUSE_NO_ADDRESS);
    } else {
        begin_check(call->session, request);
    }
}

/* The monotonic clock stands still while the host is suspended. */
bool caskit__reading_is_fresh(const ck_record_reading *reading, ck_moment now) {
    return reading->view && is_calm(reading->view->layout.phase) &&
           now.monotonic_us - reading->sent.monotonic_us < CK_FRESH_US &&
           llabs(now.wall_us - reading->sent.wall_us) < CK_FRESH_US;
}

ck_request *caskit__record_read_begin(ck_record_read *read, const ck_call *call, size_t server) {
    read->is_sent = true;
    caskit__buffer_clear(&read->value);
    const ck_key *key = &servers_of(call->client)->views.record_key;
    read->request = ck_direct(server, (ck_command){.verb = CK_GETS, .key = key}, &read->value);
    return &read->request;
}

/* Returns whether it has held any. */
static bool hold_forbidden(ck_review *review, ck_server_batch *server_batch) {
    const ck_record_reading *reading = &check_of(server_batch)->before;
    if (!reading->view ||
        (reading->view == review->routed_by && reading->self == server_batch->server)) {
        return false;
    }
    size_t pending = server_batch->wire_batch.pending;
    bool same_cluster = reading->view->layout.id == review->routed_by->layout.id;
    for (ck_request **place = &server_batch->wire_batch.first; *place;) {
        ck_request *request = *place;
        if (!request->unjudged ||
            (same_cluster && may_serve(caskit__view_standing(reading->view, reading->self,
                                                             request->command.key)))) {
            place = &request->next_on_connection;
        } else {
            hold(review, request,
                 reading->self == server_batch->server
                     ? CAUSE_MOVING
                     : "its record of the cluster names another member as its holder");
            server_batch->wire_batch.pending--;
            *place = request->next_on_connection;
        }
    }
    return server_batch->wire_batch.pending < pending;
}

static bool has_writes(const ck_wire_batch *wire_batch) {
    const ck_request *request = wire_batch->first;
    while (request && ck_is_read(request->command.verb)) {
        request = request->next_on_connection;
    }
    return request != NULL;
}

static void park_all(ck_review *review, ck_server_batch *server_batch) {
    check_of(server_batch)->parked = server_batch->wire_batch.first;
    for (ck_request *request = server_batch->wire_batch.first; request;
         request = request->next_on_connection) {
        hold(review, request, "timed out");
    }
    server_batch->wire_batch.first = NULL;
    server_batch->wire_batch.pending = 0;
    server_batch->wants_clock = false;
}

static bool is_proxy_at_rest(const ck_call *call, const ck_review *review, size_t server,
                             int64_t now_us) {
    return review->routed_by->layout.id == 0 &&
           now_us < atomic_load_explicit(&client_server(call->client, server)->no_record_until_us,
                                         memory_order_relaxed);
}

/* Holds what the connection's reading forbids, and adds the reads of the record. */
static void add_reads(ck_round_hooks *hooks, ck_server_batch *server_batch,
                      const ck_connection *connection, int64_t now_us) {
    ck_review *review = (ck_review *)hooks;
    const ck_call *call = review->call;
    ck_owner_check *check = check_of(server_batch);
    if (!check || !check->is_active) {
        return;
    }
    ck_wire_batch *wire_batch = &server_batch->wire_batch;
    check->routed_by = review->routed_by;
    check->connection_id = connection->id;
    check->before = connection->reading;
    check->trusted = is_proxy_at_rest(call, review, server_batch->server, now_us);
    if (check->trusted) {
        return;
    }
    int64_t age_us = check->before.view ? now_us - check->before.sent.monotonic_us : INT64_MAX;
    bool held_any = hold_forbidden(review, server_batch);
    /* On a slow connection a reading is old when it arrives, and another would be no better. */
    bool checked = check->before.view && check->before.sent.monotonic_us >= review->began_us;
    bool leads = held_any || (age_us >= LEAD_AFTER_US && !checked);
    bool trails = !check->before.view || age_us >= TRAIL_AFTER_US ||
                  !is_calm(check->before.view->layout.phase);
    if (!leads && !trails) {
        return;
    }
    check->sent = moment_now(connection->set->system);
    /* A write waits for the lead if the connection is new or has missed a change, since the server
     * may not have switched yet. */
    bool is_behind = check->before.view != review->routed_by;
    if (leads && has_writes(wire_batch) && is_behind) {
        park_all(review, server_batch);
    }
    ck_request **end = &wire_batch->first;
    while (*end) {
        end = &(*end)->next_on_connection;
    }
    if (trails && wire_batch->first) {
        *end = caskit__record_read_begin(&check->trail, call, check->server);
    }
    if (leads) {
        caskit__record_read_begin(&check->lead, call, check->server)->next_on_connection =
            wire_batch->first;
        wire_batch->first = &check->lead.request;
    }
    wire_batch->pending += (size_t)check->lead.is_sent + check->trail.is_sent;
}

static bool met_server_error(const ck_server_batch *server_batch, const ck_record_read *read) {
    bool own_cause = read->request.cause != NULL;
    return read->is_sent && read->request.reply == CK_LOST &&
           (own_cause ||
            (server_batch->wire_batch.broken && server_batch->wire_batch.fault.server_error));
}

/* On a transport that waits for each write, the read behind is a wait of its own unless a read of
 * the caller's is next to it. The caller's counts leave that out. */
static void take_out_reads(ck_owner_check *check, ck_wire_batch *wire_batch) {
    if (check->lead.is_sent) {
        wire_batch->first = check->lead.request.next_on_connection;
    }
    for (ck_request *request = wire_batch->first; request && check->trail.is_sent;
         request = request->next_on_connection) {
        if (request->next_on_connection == &check->trail.request) {
            request->next_on_connection = NULL;
            wire_batch->extra_waits -=
                wire_batch->extra_waits > 0 && request->command.verb != CK_GETS;
        }
    }
}

static bool take_reads(ck_round_hooks *hooks, ck_server_batch *server_batch, int64_t now_us) {
    const ck_call *call = ((ck_review *)hooks)->call;
    ck_owner_check *check = check_of(server_batch);
    if (!check || !check->is_active) {
        return false;
    }
    const ck_system *system = &runtime_of(call->client)->system;
    check->ended = (ck_moment){now_us, system->ops->wall_us(system->self)};
    if (!check->lead.is_sent && !check->trail.is_sent) {
        check->trusted |= caskit__reading_is_fresh(&check->before, check->ended);
        return false;
    }
    take_out_reads(check, &server_batch->wire_batch);
    /* A proxy is no member of a cluster, and must go on serving the keys that it can reach. */
    if (client_view(call->client)->layout.id == 0 && !runtime_of(call->client)->options.cluster &&
        (met_server_error(server_batch, &check->lead) ||
         met_server_error(server_batch, &check->trail))) {
        client_server(call->client, server_batch->server)->no_record_until_us =
            now_us + PROXY_REST_US;
        check->trusted = check->met_proxy = true;
    }
    return is_answered(&check->lead) || is_answered(&check->trail);
}

ck_review caskit__review_begin(ck_call *call) {
    return (ck_review){
        .hooks = {add_reads, take_reads}, .call = call, .began_us = client_now_us(call->client)};
}

ck_owner_check *caskit__owner_check_conclude(ck_review *review,
                                             const ck_server_batch *server_batch) {
    ck_owner_check *check = check_of(server_batch);
    if (!check || !check->is_active) {
        return NULL;
    }
    check->is_active = false;
    check->failed = server_batch->failed;
    check->any_answer = server_batch->any_answer;
    if (!check->trusted || check->failed || check->lead.is_sent || check->trail.is_sent) {
        check->next = review->checks;
        review->checks = check;
    }
    return check;
}
