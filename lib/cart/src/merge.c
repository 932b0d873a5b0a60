#include "merge.h"

#include "merge_rules.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/retry.h>

#include <stdlib.h>
#include <string.h>

static caskit_bytes key_tail(const ck_key *family, const ck_key *key) {
    return (caskit_bytes){key->text + family->size, (size_t)key->size - family->size};
}

static ck_key key_with_tail(const ck_key *family, caskit_bytes tail) {
    ck_key key = *family;
    memcpy(key.text + key.size, tail.data, tail.size);
    key.size = (uint8_t)(key.size + tail.size);
    key.text[key.size] = '\0';
    return key;
}

/* Leaves the target in the call's result. */
static caskit_status get_verdict(cart_call *call, merge_attempt *attempt) {
    ck_key target = key_with_tail(call->family, attempt->source->merge.target);
    for (;;) {
        caskit_status status = caskit__cart_apply_any(call, &target, caskit__cart_verdict_rule,
                                                      attempt, &call->result, call->with_lines);
        if (status == CASKIT_CORRUPT_VALUE) {
            /* Nobody can merge into the target any more, so it is as good as lost. */
            attempt->verdict = MERGE_LOST;
            return CASKIT_OK;
        }
        if (attempt->no_room || (status != CASKIT_OVER_LIMIT && status != CASKIT_SERVER_FULL)) {
            return status;
        }
        /* The server may still take a refusal, which is what lets the source thaw. */
        attempt->no_room = true;
        caskit__describe(&attempt->why_full, status, "%s", call->core.error.message);
    }
}

static caskit_status settle(cart_call *call, const ck_key *source, merge_attempt *attempt) {
    caskit_cart_result after = {0};
    CK_TRY(caskit__cart_apply_any(call, source, caskit__cart_settle_rule, attempt, &after, false));
    /* Another client thawed the source, having lost track of the target since this one saw it. */
    if (attempt->verdict == MERGE_APPLIED && after.incarnation == attempt->source->incarnation) {
        attempt->verdict = MERGE_LOST;
    }
    return CASKIT_OK;
}

/* How a merge ended. */
typedef struct merge_end {
    cart_verdict verdict;
    uint64_t id;
    bool same_target; /* As the merge that the caller asked for. */
    caskit_error why_full;
} merge_end;

/* Finishes the merge of the cart in `call->frozen`. */
static caskit_status finish(cart_call *call, const ck_key *source, caskit_bytes wanted_target,
                            merge_end *end) {
    caskit_error *error = &call->core.error;
    cart_state frozen;
    merge_attempt attempt = {0};
    caskit_status status = caskit__cart_decode(&frozen, caskit__buffer_bytes(&call->frozen), error);
    status = status ? status : caskit__cart_attempt_begin(&attempt, &frozen, error);
    status = status ? status : get_verdict(call, &attempt);
    status = status ? status : settle(call, source, &attempt);
    *end = (merge_end){attempt.verdict, frozen.merge.id,
                       caskit__bytes_equal(frozen.merge.target, wanted_target), attempt.why_full};
    free(attempt.edits.each);
    caskit__cart_content_free(&frozen.content);
    return status;
}

/* Whatever became of somebody else's merge, the caller's own change has not been made. */
static caskit_status blocked(cart_call *call, caskit_status status) {
    status = ck_without_doubt(status);
    return CK_FAIL(&call->core.error, status, "a merge of the cart must be finished first: %s",
                   call->core.error.message);
}

/* One merge in the way is no contention. */
static caskit_status pause_before(cart_call *call, uint64_t attempt) {
    return attempt > 1 ? caskit__call_back_off(&call->core, attempt - 1) : CASKIT_OK;
}

caskit_status caskit__cart_apply_thawed(cart_call *call, const ck_key *key, cart_rule_fn rule,
                                        void *context) {
    for (uint64_t attempt = 0;; attempt++) {
        CK_TRY(pause_before(call, attempt));
        CK_TRY(caskit__cart_apply(call, key, rule, context));
        if (call->frozen.size == 0) {
            return CASKIT_OK;
        }
        merge_end end;
        caskit_status status = finish(call, key, (caskit_bytes){"", 0}, &end);
        if (status != CASKIT_OK) {
            return blocked(call, status);
        }
    }
}

/* Leaves the source frozen, by this merge or by another, or else an outcome in the result. */
static caskit_status freeze(cart_call *call, const ck_key *source, const ck_key *target,
                            merge_plan *plan) {
    plan->merge.id = 0;
    plan->surveyed = false;
    CK_TRY(caskit__cart_apply(call, source, caskit__cart_freeze_rule, plan));
    if (call->frozen.size > 0 || call->result.outcome) {
        return CASKIT_OK;
    }
    plan->merge.id = caskit__random(call->core.client);
    caskit_status status =
        caskit__cart_apply_thawed(call, target, caskit__cart_prepare_target_rule, plan);
    if (status != CASKIT_OK || call->result.outcome) {
        /* A foothold that is in doubt is no merge. */
        return status == CASKIT_OUTCOME_UNKNOWN
                   ? CK_FAIL(&call->core.error, CASKIT_UNAVAILABLE,
                             "the merge has not begun, since its target could not be prepared: %s",
                             call->core.error.message)
                   : status;
    }
    plan->surveyed = true;
    return caskit__cart_apply(call, source, caskit__cart_freeze_rule, plan);
}

static caskit_status show_earlier_merge(cart_call *call, const ck_key *target) {
    caskit_status status = caskit__cart_apply_thawed(call, target, caskit__cart_read_rule, NULL);
    if (status == CASKIT_NOT_FOUND) {
        return CK_FAIL(&call->core.error, status,
                       "the cart was merged before, into one that no longer exists");
    }
    call->result.outcome = CASKIT_CART_REPEATED;
    return status;
}

/* Leaves no outcome if the merge is to be tried again. */
static caskit_status conclude(cart_call *call, const merge_end *end, bool is_own) {
    caskit_error *error = &call->core.error;
    if (end->verdict == MERGE_LOST || end->verdict == MERGE_FORGOTTEN) {
        return CK_FAIL(error, CASKIT_OUTCOME_UNKNOWN,
                       "the target %s, so the merge may or may not have been applied; the source "
                       "keeps its lines",
                       end->verdict == MERGE_LOST ? "was lost" : "has had too many merges since");
    }
    if (is_own && end->verdict == MERGE_TOO_FULL) {
        *error = end->why_full;
        return error->status;
    }
    static const caskit_cart_outcome outcomes[] = {
        [MERGE_APPLIED] = CASKIT_CART_APPLIED,
        [MERGE_CHECKED_OUT] = CASKIT_CART_TARGET_CHECKED_OUT,
        [MERGE_ATTRIBUTES_DIFFER] = CASKIT_CART_ATTRIBUTES_DIFFER,
    };
    if (is_own && end->verdict != MERGE_BUSY) {
        call->result.outcome = outcomes[end->verdict];
    }
    return CASKIT_OK;
}

static caskit_status try_merge(cart_call *call, const ck_key *source, const ck_key *target,
                               merge_plan *plan) {
    CK_TRY(freeze(call, source, target, plan));
    if (call->frozen.size == 0) {
        bool repeated = call->result.outcome == CASKIT_CART_REPEATED;
        return repeated ? show_earlier_merge(call, target) : CASKIT_OK;
    }
    merge_end end;
    caskit_status status = finish(call, source, plan->merge.target, &end);
    if (!end.same_target) {
        return status == CASKIT_OK ? status : blocked(call, status);
    }
    if (status != CASKIT_OK) {
        /* Once the source is frozen, anybody may complete the merge. */
        return CK_FAIL(&call->core.error, CASKIT_OUTCOME_UNKNOWN,
                       "the merge is unfinished, and repeating it is safe: %s",
                       call->core.error.message);
    }
    return conclude(call, &end, end.id == plan->merge.id);
}

caskit_status caskit__cart_merge(cart_call *call, const ck_key *source, const ck_key *target,
                                 const cart_order *order) {
    merge_plan plan = {
        .order = order,
        .merge = {.target = key_tail(call->family, target),
                  .lifetime_ms = order->request.lifetime_ms,
                  .new_lifetime_ms = order->new_lifetime_ms,
                  .operation = order->operation},
    };
    for (uint64_t attempt = 0; !call->result.outcome; attempt++) {
        CK_TRY(pause_before(call, attempt));
        CK_TRY(try_merge(call, source, target, &plan));
    }
    return CASKIT_OK;
}
