#include "merge_rules.h"

#include <caskit-private/checks.h>

/* An announcement is stored in a verdict's place, as this plus the terms. */
enum {
    ANNOUNCED = 16
};

static bool is_announcement(uint64_t noted) {
    return noted > ANNOUNCED && noted <= ANNOUNCED + MERGE_INTO_EXISTING + CASKIT_CART_REPLACE;
}

static void announce(const merge_plan *plan, cart_turn *turn) {
    cart_state *cart = &turn->cart;
    cart->merges.added = (cart_entry){plan->merge.id, ANNOUNCED + plan->order->merge_terms};
    cart->merge_count++;
    turn->effect = turn->effect == CART_KEEP ? CART_NOTE : turn->effect;
}

static void leave_foothold(cart_turn *turn, uint64_t source_lifetime_ms) {
    turn->cart.lifetime_ms = source_lifetime_ms;
    turn->effect = CART_SLIDE;
}

caskit_status caskit__cart_prepare_target_rule(void *context, cart_turn *turn,
                                               caskit_error *error) {
    (void)error;
    merge_plan *plan = context;
    if (turn->cart.phase == CART_VACANT && plan->order->request.into_existing) {
        turn->outcome = CASKIT_CART_NO_TARGET;
    } else if (turn->cart.phase == CART_VACANT) {
        /* Without a value to name, a target that came and went could not be told from a new one. */
        leave_foothold(turn, CK_MAX(plan->source_lifetime_ms, turn->cart.lifetime_ms));
    } else if (turn->cart.phase == CART_CHECKED_OUT) {
        turn->outcome = CASKIT_CART_TARGET_CHECKED_OUT;
    }
    plan->merge.target_value = turn->value_incarnation;
    plan->merge.target_merges = turn->cart.merge_count;
    if (!turn->outcome && plan->order->merge_terms) {
        announce(plan, turn);
    }
    return CASKIT_OK;
}

caskit_status caskit__cart_freeze_rule(void *context, cart_turn *turn, caskit_error *error) {
    merge_plan *plan = context;
    cart_state *cart = &turn->cart;
    caskit_status status = caskit__cart_admit(plan->order, turn, error);
    if (status == CASKIT_NOT_FOUND && caskit__bytes_equal(cart->merged_into, plan->merge.target)) {
        turn->outcome = CASKIT_CART_REPEATED;
        return CASKIT_OK;
    }
    if (status != CASKIT_OK || turn->outcome) {
        return status;
    }
    if (cart->in_doubt) {
        return CK_FAIL(error, CASKIT_OUTCOME_UNKNOWN,
                       "an earlier merge of this cart may or may not have been applied; it cannot "
                       "be merged again until it is cleared");
    }
    plan->source_lifetime_ms = cart->lifetime_ms;
    if (!plan->surveyed) {
        return CASKIT_OK;
    }
    cart->phase = CART_MERGING;
    cart->merge = plan->merge;
    turn->effect = CART_NOTE;
    return CASKIT_OK;
}

caskit_status caskit__cart_attempt_begin(merge_attempt *attempt, const cart_state *source,
                                         caskit_error *error) {
    *attempt = (merge_attempt){.source = source};
    caskit__describe(&attempt->why_full, CASKIT_OVER_LIMIT, "the target has no room for the lines");
    CK_TRY(caskit__cart_edits_begin(&attempt->edits, source->content.count, error));
    for (size_t i = 0; i < source->content.count; i++) {
        const cart_line *line = &source->content.lines[i];
        caskit_cart_change change =
            CASKIT_CART_CHANGE(.action = CASKIT_CART_ADD, .sku = line->sku,
                               .quantity = line->quantity, .unit_price = line->unit_price,
                               .attributes = line->attributes);
        caskit__cart_edits_append(&attempt->edits, &change);
    }
    caskit__cart_edits_sort(&attempt->edits);
    return CASKIT_OK;
}

static caskit_status take_lines(merge_attempt *attempt, cart_turn *turn, caskit_error *error) {
    caskit_status status = caskit__cart_content_edit(&turn->cart.content, &attempt->edits, error);
    if (status == CASKIT_OVER_LIMIT) {
        attempt->why_full = *error;
        attempt->verdict = MERGE_TOO_FULL;
        return CASKIT_OK;
    }
    if (status == CASKIT_MISMATCH) {
        attempt->verdict = MERGE_ATTRIBUTES_DIFFER;
        return CASKIT_OK;
    }
    const cart_merge *merge = &attempt->source->merge;
    caskit__cart_advance(turn, merge->lifetime_ms, merge->new_lifetime_ms);
    attempt->verdict = MERGE_APPLIED;
    return status;
}

/* A refusal is noted too, or a slow client could apply the merge after its source has thawed. */
static caskit_status rule_on(merge_attempt *attempt, uint64_t terms, cart_turn *turn,
                             caskit_error *error) {
    cart_state *cart = &turn->cart;
    attempt->edits.on_conflict = (caskit_cart_on_conflict)(terms % MERGE_INTO_EXISTING);
    bool has_ended = cart->phase == CART_VACANT && (terms & MERGE_INTO_EXISTING);
    turn->effect = CART_NOTE;
    if (cart->phase == CART_CHECKED_OUT) {
        attempt->verdict = MERGE_CHECKED_OUT;
    } else if (cart->phase == CART_MERGING || has_ended) {
        attempt->verdict = MERGE_BUSY;
    } else if (attempt->no_room) {
        attempt->verdict = MERGE_TOO_FULL;
    } else {
        CK_TRY(take_lines(attempt, turn, error));
    }
    cart->merges.added = (cart_entry){attempt->source->merge.id, attempt->verdict};
    return CASKIT_OK;
}

/* Only a full list drops entries. The count alone proves nothing, since a stored one may be higher
 * than the number of entries ever made. */
static bool may_have_dropped(const cart_state *target, const cart_merge *merge) {
    size_t entries = caskit__recent_ids_count(&target->merges);
    return entries == CASKIT_CART_MAX_MERGES &&
           target->merge_count - entries > merge->target_merges;
}

caskit_status caskit__cart_verdict_rule(void *context, cart_turn *turn, caskit_error *error) {
    merge_attempt *attempt = context;
    const cart_merge *merge = &attempt->source->merge;
    cart_state *cart = &turn->cart;
    uint64_t noted;
    if (!turn->stored) {
        /* The target may have expired only by this clock. The write ends it for slower ones too. */
        leave_foothold(turn, attempt->source->lifetime_ms);
        attempt->verdict = MERGE_LOST;
    } else if (turn->value_incarnation != merge->target_value) {
        attempt->verdict = MERGE_LOST;
    } else if (caskit__recent_ids_find(&cart->merges, merge->id, &noted)) {
        if (is_announcement(noted)) {
            return rule_on(attempt, noted - ANNOUNCED, turn, error);
        }
        bool known = noted >= MERGE_APPLIED && noted <= MERGE_ATTRIBUTES_DIFFER;
        attempt->verdict = known ? (cart_verdict)noted : MERGE_FORGOTTEN;
    } else if (may_have_dropped(cart, merge)) {
        attempt->verdict = MERGE_FORGOTTEN;
    } else {
        cart->merge_count++;
        return rule_on(attempt, CASKIT_CART_SUM, turn, error);
    }
    return CASKIT_OK;
}

caskit_status caskit__cart_settle_rule(void *context, cart_turn *turn, caskit_error *error) {
    (void)error;
    const merge_attempt *attempt = context;
    const cart_merge *merge = &attempt->source->merge;
    cart_state *cart = &turn->cart;
    if (cart->phase != CART_MERGING || cart->merge.id != merge->id) {
        return CASKIT_OK;
    }
    if (attempt->verdict == MERGE_APPLIED) {
        caskit__cart_vacate(cart);
        cart->merged_into = merge->target;
        cart->operations.added = merge->operation;
        turn->effect = CART_SLIDE;
    } else {
        cart->phase = CART_OPEN;
        cart->in_doubt = attempt->verdict == MERGE_FORGOTTEN;
        turn->effect = CART_NOTE;
    }
    return CASKIT_OK;
}
