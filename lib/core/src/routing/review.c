/* What follows a round whose answers do not plainly count: see owner_check.h. */
#include "routing/dispatch.h"
#include "routing/follow.h"
#include "servers/cluster_format.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

enum {
    /* An answer that came at the very end of the time still gets its check. */
    GRACE_US = 25000,
    MAX_QUICK_RETRIES = 4,
    FIRST_PAUSE_US = 2000,
    LONGEST_PAUSE_US = 25000,
    OUTDATED_AFTER_US = 1000000,
};

#define CAUSE_UNCONFIRMED "its answer could not be checked against its record of the cluster"

/* Whether the client may take a server with no record for a plain one. */
static bool is_plain(const caskit_client *client) {
    return client_view(client)->layout.id == 0 && !client->options.cluster;
}

typedef enum finding {
    NO_REPLY,
    USABLE,
    NEEDS_MENDING,
} finding;

static finding interpret(ck_call *call, ck_server_batch *server_batch, const ck_record_read *read,
                         ck_record_reading *reading) {
    caskit_client *client = call->client;
    const ck_request *request = &read->request;
    caskit_bytes value = caskit__buffer_bytes(&read->value);
    if (!read->is_sent || (request->reply != CK_DONE && request->reply != CK_MISSING)) {
        return NO_REPLY;
    }
    ck_known_record record = {.self = server_batch->server};
    if (request->reply == CK_MISSING) {
        /* On a new connection, the server may have restarted since the cluster was made. */
        if (is_plain(client) && !server_batch->check.before.view) {
            caskit__cluster_look_for(call);
        }
        record.view = client_view(client);
        if (record.view->layout.id != 0 || client->options.cluster) {
            return NEEDS_MENDING;
        }
    } else if (caskit__is_placeholder(request->flags, value)) {
        return NEEDS_MENDING;
    } else {
        caskit_status status = read->value.failed
                                   ? CASKIT_NO_MEMORY
                                   : caskit__view_decode(client, value, &record, NULL);
        if (status != CASKIT_OK) {
            server_batch->check.obstacle =
                status == CASKIT_CORRUPT_VALUE ? CK_CAUSE_BAD_RECORD
                : status == CASKIT_NO_MEMORY
                    ? CK_CAUSE_NO_MEMORY
                    : "this client has followed too many changes; make a new one";
            return NO_REPLY;
        }
        caskit__view_offer(client, record.view);
    }
    if (record.view->layout.id != client_view(client)->layout.id ||
        caskit__layout_is_outdated(&record.view->layout, &server_batch->check.routed_by->layout)) {
        return NEEDS_MENDING;
    }
    caskit__cluster_note_reading(client, &record, server_batch->check.sent);
    *reading = (ck_record_reading){record.view, record.self, server_batch->check.sent};
    return USABLE;
}

/* A later wire batch on this connection comes after the reading, whichever call made it. */
static void keep_on_connection(const ck_call *call, const ck_server_batch *server_batch,
                               const ck_record_reading *reading) {
    ck_connection_set *connections = call->session->connections;
    pthread_mutex_lock(&connections->mutex);
    ck_connection *connection = connections->current[server_batch->server];
    if (connection && connection->id == server_batch->check.connection_id &&
        (!connection->reading.view ||
         connection->reading.sent.monotonic_us <= reading->sent.monotonic_us)) {
        connection->reading = *reading;
    }
    pthread_mutex_unlock(&connections->mutex);
}

/* Any connection will do, since the answers have come by now. */
static finding read_again(ck_call *call, ck_server_batch *server_batch) {
    ck_owner_check *check = &server_batch->check;
    ck_record_read *read = &check->trail;
    read->is_sent = true;
    read->request =
        (ck_request){.command = {.verb = CK_GETS, .key = &call->client->views.record_key},
                     .into = &read->value,
                     .direct = true,
                     .server = (uint32_t)server_batch->server};
    int64_t now_us = caskit__monotonic_us(call->client);
    caskit__send_with_retry(call, &read->request, CK_MAX(call->deadline_us, now_us + GRACE_US));
    return interpret(call, server_batch, read, &check->after);
}

/* Returns whether it has learnt something that is worth another round at once. */
static bool find_readings(ck_call *call, ck_server_batch *server_batch) {
    ck_owner_check *check = &server_batch->check;
    const ck_view *known = check->before.view;
    check->after.view = NULL;
    finding lead = interpret(call, server_batch, &check->lead, &check->before);
    finding trail = interpret(call, server_batch, &check->trail, &check->after);
    if (lead == USABLE || trail == USABLE) {
        keep_on_connection(call, server_batch, trail == USABLE ? &check->after : &check->before);
    }
    if (caskit__reading_is_fresh(&check->before, check->ended)) {
        check->after = check->before;
    }
    bool needs_after =
        check->any_answer && check->before.view && !check->trusted && !check->obstacle;
    if (trail == NO_REPLY && lead != NEEDS_MENDING && needs_after && !check->after.view) {
        trail = read_again(call, server_batch);
    }
    bool mends = trail == NEEDS_MENDING || (lead == NEEDS_MENDING && trail != USABLE);
    if (mends) {
        check->obstacle = caskit__cluster_mend(call, server_batch->server);
        if (check->obstacle) {
            /* With no reading, the next write waits for one and does not end in doubt. */
            keep_on_connection(call, server_batch, &(ck_record_reading){.sent = check->sent});
        } else if (needs_after && !check->after.view) {
            read_again(call, server_batch);
        }
    }
    return mends || check->parked || check->before.view != known;
}

static ck_answer_worth worth_of(const ck_owner_check *check, const ck_key *key) {
    const ck_record_reading *before = &check->before;
    const ck_record_reading *after = &check->after;
    if (check->trusted) {
        return CK_COUNTS;
    }
    if (!before->view || !after->view) {
        return CK_DOUBTFUL;
    }
    return caskit__judge_answer(caskit__view_standing(before->view, before->self, key),
                                caskit__view_standing(after->view, after->self, key));
}

static void judge(ck_request *request, const ck_owner_check *check, bool rerouted) {
    bool is_read = ck_is_read(request->command.verb);
    bool may_repeat = request->reply == CK_UNSENT || (request->reply == CK_LOST && is_read);
    if (may_repeat && (rerouted || check->met_proxy)) {
        request->reply = CK_HELD;
    }
    if (!ck_is_answer(request->reply)) {
        return;
    }
    ck_answer_worth worth = worth_of(check, request->command.key);
    if (worth != CK_COUNTS) {
        bool has_changed = !is_read && request->reply == CK_DONE;
        request->reply = has_changed && worth == CK_DOUBTFUL ? CK_LOST : CK_HELD;
        request->cause =
            check->after.view ? "the key began to move to another server" : CAUSE_UNCONFIRMED;
    }
}

/* A changer that was held up has left it there. It would stand in the way of an `add`. */
static void remove_placeholder(ck_call *call, ck_request *read) {
    ck_request removal = {.command = {.verb = CK_CAS,
                                      .key = read->command.key,
                                      .value = {"", 0},
                                      .ttl_ms = CK_EXPIRED_TTL_S * UINT32_C(1000),
                                      .plain_ttl = true,
                                      .token = {read->number, read->connection_id}},
                          .direct = true,
                          .server = read->server};
    caskit__send_with_retry(call, &removal, call->deadline_us);
    read->reply = CK_MISSING;
    caskit__buffer_clear(read->into);
}

/* A server that does not answer may have left the cluster. */
static void ask_the_others(ck_call *call) {
    (is_plain(call->client) ? caskit__cluster_look_for : caskit__cluster_catch_up)(call);
}

static void judge_all(ck_call *call, const ck_review *review, ck_request *batch) {
    const ck_view *view = client_view(call->client);
    for (ck_request *request = batch; request; request = request->next) {
        if (!request->unjudged) {
            continue;
        }
        request->unjudged = false;
        const ck_key *key = request->command.key;
        bool rerouted =
            view != review->routed_by && (caskit__view_owner(view, key) != request->server ||
                                          caskit__view_next_owner(view, key) != request->server);
        judge(request, &call->session->server_batches[request->server]->check, rerouted);
        if (request->reply == CK_DONE && request->into &&
            caskit__is_placeholder(request->flags, caskit__buffer_bytes(request->into))) {
            remove_placeholder(call, request);
        }
    }
}

static const char *obstacle_at(const ck_review *review, size_t server) {
    const ck_server_batch *server_batch = review->server_batches;
    while (server_batch && server_batch->server != server) {
        server_batch = server_batch->check.next;
    }
    return server_batch ? server_batch->check.obstacle : NULL;
}

/* Those that meet an obstacle, or `all` for lack of time. Returns whether any is still held. */
static bool fail_held(const ck_call *call, const ck_review *review, ck_request *batch, bool all) {
    bool same_route = client_view(call->client) == review->routed_by;
    bool any = false;
    for (ck_request *request = batch; request; request = request->next) {
        if (request->reply == CK_HELD) {
            const char *obstacle = same_route ? obstacle_at(review, request->server) : NULL;
            request->cause = obstacle ? obstacle : request->cause;
            request->reply = obstacle || all ? CK_UNSENT : CK_HELD;
            any |= request->reply == CK_HELD;
        }
    }
    return any;
}

/* A wait for a move may take all of the call's time, since no later step could do without the key.
 */
static bool pause_for_held(ck_call *call, ck_hold_state *hold) {
    bool to_deadline = hold->until_us == call->deadline_us;
    caskit__call_take_back(call);
    int64_t spare_us = caskit__call_left_us(call) - client_reserve_us(call->client) / 2;
    if (spare_us <= 0) {
        return false;
    }
    int64_t pause_us =
        caskit__backoff_us(call->client, hold->pauses++, FIRST_PAUSE_US, LONGEST_PAUSE_US);
    caskit__sleep_us(call->client, CK_MIN(pause_us, spare_us));
    caskit__cluster_poll(call);
    hold->until_us = call->deadline_us - (to_deadline ? 0 : caskit__call_left_us(call) / 2);
    return true;
}

/* A dated write is given back only when the move is over, so that its caller need not wait again.
 */
static void release_held(const ck_call *call, const ck_review *review, ck_request *batch) {
    bool are_outdated =
        is_calm(client_view(call->client)->layout.phase) &&
        system_now_us(&call->client->system) - review->began_us >= OUTDATED_AFTER_US;
    for (ck_request *request = batch; request; request = request->next) {
        if (request->reply == CK_HELD) {
            request->reply = request->command.is_dated && are_outdated ? CK_POSTPONED : CK_PENDING;
        }
    }
}

bool caskit__owner_check_review(ck_call *call, const ck_review *review, ck_request *batch,
                                ck_hold_state *hold) {
    bool has_learnt = false;
    bool any_failed = false;
    for (ck_server_batch *each = review->server_batches; each; each = each->check.next) {
        has_learnt |= find_readings(call, each) || each->check.met_proxy;
        any_failed |= each->check.failed;
    }
    if (any_failed && caskit__call_has_time(call)) {
        ask_the_others(call);
    }
    judge_all(call, review, batch);
    if (!fail_held(call, review, batch, false)) {
        return false;
    }
    has_learnt |= client_view(call->client) != review->routed_by;
    bool goes_on =
        (has_learnt && hold->quick_retries++ < MAX_QUICK_RETRIES) || pause_for_held(call, hold);
    fail_held(call, review, batch, !goes_on);
    release_held(call, review, batch);
    return goes_on;
}
