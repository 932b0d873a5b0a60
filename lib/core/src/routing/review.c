#include "routing/review.h"

#include "routing/follow.h"
#include "routing/replies.h"
#include "servers/cluster_format.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

enum {
    /* An answer that came at the very end of the time still gets its check. */
    GRACE_US = 25000,
    MAX_QUICK_RETRIES = 4,
    FIRST_PAUSE_US = 2000,
    LONGEST_PAUSE_US = 25000,
};

/* Whether the client may take a server with no record for a plain one. */
static bool is_plain(const caskit_client *client) {
    return client_view(client)->layout.id == 0 && !runtime_of(client)->options.cluster;
}

typedef enum finding {
    NO_REPLY,
    USABLE,
    NEEDS_MENDING,
} finding;

static finding interpret(ck_call *call, ck_owner_check *check, const ck_record_read *read,
                         ck_record_reading *reading) {
    caskit_client *client = call->client;
    const ck_request *request = &read->request;
    caskit_bytes value = caskit__buffer_bytes(&read->value);
    if (!is_answered(read)) {
        return NO_REPLY;
    }
    ck_known_record record = {.self = check->server};
    if (request->reply == CK_MISSING) {
        /* On a new connection, the server may have restarted since the cluster was made. */
        if (is_plain(client) && !check->before.view) {
            caskit__cluster_look_for(call);
        }
        record.view = client_view(client);
        if (record.view->layout.id != 0 || runtime_of(client)->options.cluster) {
            return NEEDS_MENDING;
        }
    } else if (caskit__is_placeholder(request->flags, value)) {
        return NEEDS_MENDING;
    } else {
        caskit_status status = read->value.failed
                                   ? CASKIT_NO_MEMORY
                                   : caskit__view_decode(client, value, &record, NULL);
        if (status != CASKIT_OK) {
            check->obstacle = status == CASKIT_CORRUPT_VALUE ? CK_CAUSE_BAD_RECORD
                              : status == CASKIT_NO_MEMORY
                                  ? CK_CAUSE_NO_MEMORY
                                  : "this client has followed too many changes; make a new one";
            return NO_REPLY;
        }
        caskit__view_offer(client, record.view);
    }
    if (record.view->layout.id != client_view(client)->layout.id ||
        caskit__layout_is_outdated(&record.view->layout, &check->routed_by->layout)) {
        return NEEDS_MENDING;
    }
    caskit__cluster_note_reading(client, &record, check->sent);
    *reading = (ck_record_reading){record.view, record.self, check->sent};
    return USABLE;
}

/* A later wire batch on this connection comes after the reading, whichever call made it. */
static void keep_on_connection(const ck_call *call, const ck_owner_check *check,
                               const ck_record_reading *reading) {
    ck_connection_set *connections = call->session->connections;
    pthread_mutex_lock(&connections->mutex);
    ck_connection *connection = connections->current[check->server];
    if (connection && connection->id == check->connection_id &&
        (!connection->reading.view ||
         connection->reading.sent.monotonic_us <= reading->sent.monotonic_us)) {
        connection->reading = *reading;
    }
    pthread_mutex_unlock(&connections->mutex);
}

/* Any connection will do, since the answers have come by now. */
static finding read_again(ck_call *call, ck_owner_check *check) {
    ck_request *read = caskit__record_read_begin(&check->trail, call, check->server);
    int64_t now_us = caskit__monotonic_us(call->client);
    caskit__send_with_retry(call, read, CK_MAX(call->deadline_us, now_us + GRACE_US));
    return interpret(call, check, &check->trail, &check->after);
}

/* Returns whether it has learnt something that is worth another round at once. */
static bool find_readings(ck_call *call, ck_owner_check *check) {
    const ck_view *known = check->before.view;
    check->after.view = NULL;
    finding lead = interpret(call, check, &check->lead, &check->before);
    finding trail = interpret(call, check, &check->trail, &check->after);
    if (lead == USABLE || trail == USABLE) {
        keep_on_connection(call, check, trail == USABLE ? &check->after : &check->before);
    }
    if (caskit__reading_is_fresh(&check->before, check->ended)) {
        check->after = check->before;
    }
    bool needs_after =
        check->any_answer && check->before.view && !check->trusted && !check->obstacle;
    if (trail == NO_REPLY && lead != NEEDS_MENDING && needs_after && !check->after.view) {
        trail = read_again(call, check);
    }
    bool mends = trail == NEEDS_MENDING || (lead == NEEDS_MENDING && trail != USABLE);
    if (mends) {
        check->obstacle = caskit__cluster_mend(call, check->server);
        if (check->obstacle) {
            /* With no reading, the next write waits for one and does not end in doubt. */
            keep_on_connection(call, check, &(ck_record_reading){.sent = check->sent});
        } else if (needs_after && !check->after.view) {
            read_again(call, check);
        }
    }
    return mends || check->parked || check->before.view != known;
}

/* A server that does not answer may have left the cluster. */
static void ask_the_others(ck_call *call) {
    (is_plain(call->client) ? caskit__cluster_look_for : caskit__cluster_catch_up)(call);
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

bool caskit__review_run(const ck_review *review, ck_request *batch, ck_hold_state *hold) {
    ck_call *call = review->call;
    bool has_learnt = false;
    bool any_failed = false;
    for (ck_owner_check *each = review->checks; each; each = each->next) {
        has_learnt |= find_readings(call, each) || each->met_proxy;
        any_failed |= each->failed;
    }
    if (any_failed && caskit__call_has_time(call)) {
        ask_the_others(call);
    }
    caskit__replies_judge(review, batch);
    if (!caskit__replies_fail_held(review, batch, false)) {
        return false;
    }
    has_learnt |= client_view(call->client) != review->routed_by;
    bool goes_on =
        (has_learnt && hold->quick_retries++ < MAX_QUICK_RETRIES) || pause_for_held(call, hold);
    caskit__replies_fail_held(review, batch, !goes_on);
    caskit__replies_release_held(review, batch);
    return goes_on;
}
