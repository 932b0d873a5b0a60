#include "routing/dispatch.h"

#include "exchange/connection_clock.h"
#include "routing/list_check.h"
#include "routing/replies.h"
#include "routing/review.h"

static void route(ck_review *review, ck_request *batch) {
    const ck_call *call = review->call;
    review->routed_by = client_view(call->client);
    review->checks = NULL;
    review->any_held = false;
    for (ck_request *request = batch; request; request = request->next) {
        request->unjudged = false;
        if (request->reply != CK_PENDING || !ck_goes_by_key(request)) {
            continue;
        }
        if (call->only_server != CK_ANY_SERVER) {
            request->server = (uint32_t)call->only_server;
        } else if (ck_lacks_token(&request->command)) {
            request->server = (uint32_t)caskit__server_of(call->client, request->command.key);
        } else {
            caskit__owner_check_route(review, request);
        }
    }
}

static bool goes_by_the_list(const ck_call *call, const ck_request *batch) {
    while (batch && !ck_goes_by_key(batch)) {
        batch = batch->next;
    }
    return batch && call->only_server == CK_ANY_SERVER;
}

void caskit__dispatch(ck_call *call, ck_request *batch, int64_t until_us) {
    if (!caskit__round_begin(call, batch)) {
        return;
    }
    ck_review review = caskit__review_begin(call);
    if (!is_list_checked(call->client, review.began_us) && goes_by_the_list(call, batch)) {
        if (!caskit__list_check(call, batch)) {
            return;
        }
        bool to_deadline = until_us == call->deadline_us;
        until_us = call->deadline_us - (to_deadline ? 0 : caskit__call_left_us(call) / 2);
    }
    ck_round round = {.call = call, .hooks = &review.hooks};
    ck_hold_state hold = {.until_us = until_us};
    for (bool again = true; again;) {
        call->rounds++;
        route(&review, batch);
        caskit__round_run(&round, batch, hold.until_us);
        atomic_fetch_add_explicit(&exchange_of(call->client)->round_trips, round.waits,
                                  memory_order_relaxed);
        again = false;
        for (ck_server_batch *each = round.server_batches; each; each = each->next) {
            again |=
                caskit__replies_resend(call, each, caskit__owner_check_conclude(&review, each));
        }
        if (again) {
            CK_TALLY(call->client, retries);
        }
        caskit__connections_read_clocks(call, round.server_batches);
        if (review.checks || review.any_held || caskit__replies_have_placeholder(batch)) {
            again |= caskit__review_run(&review, batch, &hold);
        }
    }
}
