#include "routing/replies.h"

#include "servers/cluster_format.h"

enum {
    OUTDATED_AFTER_US = 1000000
};

#define CAUSE_UNCHECKED "its answer could not be checked against its record of the cluster"

/* The read in front has failed, so the requests that waited for it fail as it did. */
static void fail_parked(ck_call *call, ck_server_batch *server_batch, ck_owner_check *check) {
    const ck_request *lead = &check->lead.request;
    bool is_postponed = lead->reply == CK_POSTPONED;
    server_batch->wire_batch.first = check->parked;
    for (ck_request *request = check->parked; request; request = request->next_on_connection) {
        request->reply = is_postponed || lead->reply == CK_OUT_OF_MEMORY ? lead->reply : CK_UNSENT;
        request->cause = is_postponed  ? "timed out"
                         : lead->cause ? lead->cause
                                       : server_batch->fault.cause;
        /* A request for one server, such as `stats`, has no owner to be judged by. */
        request->unjudged = ck_goes_by_key(request);
    }
    call->timed_out |= is_postponed;
    check->parked = NULL;
}

bool caskit__replies_resend(ck_call *call, ck_server_batch *server_batch, ck_owner_check *check) {
    if (check && check->parked && !check->met_proxy && !is_answered(&check->lead)) {
        fail_parked(call, server_batch, check);
    }
    /* After a restart, the first use of each idle connection fails. A new one's failure stands. */
    bool may_resend = server_batch->broke && !server_batch->fault.timed_out &&
                      (server_batch->reused || server_batch->any_answer);
    bool resends = false;
    for (ck_request *request = server_batch->wire_batch.first; request && may_resend;
         request = request->next_on_connection) {
        /* A dump has already passed some of its lines on. */
        bool failed_read =
            request->reply == CK_LOST && ck_is_read(request->command.verb) && !request->lines;
        if (failed_read || request->reply == CK_UNSENT) {
            request->reply = CK_PENDING;
            resends = true;
        }
    }
    return resends;
}

void caskit__send_with_retry(ck_call *call, ck_request *batch, int64_t until_us) {
    ck_round round = {.call = call, .is_internal = true};
    for (bool again = caskit__round_begin(call, batch); again;) {
        caskit__round_run(&round, batch, until_us);
        again = false;
        for (ck_server_batch *each = round.server_batches; each; each = each->next) {
            again |= caskit__replies_resend(call, each, NULL);
        }
    }
}

bool caskit__replies_have_placeholder(const ck_request *batch) {
    while (batch && (batch->reply != CK_DONE || batch->flags != CK_PLACEHOLDER_FLAGS)) {
        batch = batch->next;
    }
    return batch != NULL;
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
        request->cause = check->after.view ? "the key began to move to another server"
                         : check->obstacle ? check->obstacle
                                           : CAUSE_UNCHECKED;
    }
}

/* A changer that was held up has left it there. It would stand in the way of an `add`. */
static void remove_placeholder(ck_call *call, ck_request *read) {
    ck_token token = {read->number, read->connection_id};
    ck_request removal = ck_direct(read->server, ck_removal(read->command.key, token), NULL);
    caskit__send_with_retry(call, &removal, call->deadline_us);
    read->reply = CK_MISSING;
    caskit__buffer_clear(read->into);
}

void caskit__replies_judge(const ck_review *review, ck_request *batch) {
    ck_call *call = review->call;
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
        judge(request, check_of(call->session->server_batches[request->server]), rerouted);
        if (request->reply == CK_DONE && request->into &&
            caskit__is_placeholder(request->flags, caskit__buffer_bytes(request->into))) {
            remove_placeholder(call, request);
        }
    }
}

static const char *obstacle_at(const ck_review *review, size_t server) {
    const ck_owner_check *check = review->checks;
    while (check && check->server != server) {
        check = check->next;
    }
    return check ? check->obstacle : NULL;
}

bool caskit__replies_fail_held(const ck_review *review, ck_request *batch, bool all) {
    bool same_route = client_view(review->call->client) == review->routed_by;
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

/* A dated write is given back only when the move is over, so that its caller need not wait again.
 */
void caskit__replies_release_held(const ck_review *review, ck_request *batch) {
    const ck_call *call = review->call;
    bool are_outdated = is_calm(client_view(call->client)->layout.phase) &&
                        client_now_us(call->client) - review->began_us >= OUTDATED_AFTER_US;
    for (ck_request *request = batch; request; request = request->next) {
        if (request->reply == CK_HELD) {
            request->reply = request->command.is_dated && are_outdated ? CK_POSTPONED : CK_PENDING;
        }
    }
}
