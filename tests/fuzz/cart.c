#include "fuzz.h"

#include "merge_rules.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

/* Far from the end of the counters, whatever a rule makes of an accepted cart is accepted too. */
static void run_rule(caskit_bytes body, cart_rule_fn rule, void *context) {
    /* The time is such that the golden checkout has lapsed, and a change of its bytes may not. */
    cart_turn turn = {
        .stored = true, .value_incarnation = 1, .now_ms = 1800001000000, .new_incarnation = 1};
    caskit_error error;
    fuzz_check(caskit__cart_decode(&turn.cart, body, &error) == CASKIT_OK);
    bool can_count = (turn.cart.version | turn.cart.merge_count) < UINT32_MAX;
    caskit__cart_lapse(&turn);
    if (rule(context, &turn, &error) == CASKIT_OK && can_count) {
        ck_buffer out = {0};
        cart_state again;
        caskit__cart_encode(&out, &turn.cart);
        fuzz_check(caskit__cart_decode(&again, caskit__buffer_bytes(&out), &error) == CASKIT_OK);
        fuzz_check(again.content.total_price == turn.cart.content.total_price);
        fuzz_check(again.content.count == turn.cart.content.count);
        caskit__cart_content_free(&again.content);
        caskit__buffer_free(&out);
    }
    caskit__cart_content_free(&turn.cart.content);
}

/* So that the verdict rule meets what the input has recorded, such as an announcement. */
static uint64_t first_merge_id(const cart_state *cart) {
    uint64_t id = 0;
    if (cart->merges.stored.size > 0) {
        memcpy(&id, cart->merges.stored.data, sizeof id);
    }
    return id ? be64toh(id) : 1;
}

/* The cart's own lines are added to it, as an order and as a merge. */
static void exercise(caskit_bytes body, cart_state *source) {
    merge_attempt trial;
    fuzz_check(caskit__cart_attempt_begin(&trial, source, NULL) == CASKIT_OK);
    run_rule(body, caskit__cart_settle_rule, &trial);
    cart_order order = {
        .verb = CART_EDIT, .operation = {1, 1}, .new_lifetime_ms = 1, .edits = trial.edits};
    run_rule(body, caskit__cart_order_rule, &order);
    cart_order completion = {.verb = CART_COMPLETE, .operation = {source->winner, 1}};
    run_rule(body, caskit__cart_order_rule, &completion);
    source->merge = (cart_merge){.id = first_merge_id(source),
                                 .target_value = 1,
                                 .target_merges = source->merge_count,
                                 .new_lifetime_ms = 1};
    run_rule(body, caskit__cart_verdict_rule, &trial);
    free(trial.edits.each);
}

FUZZ_TARGET(cart) {
    caskit_bytes body = fuzz_body(input, "cart");
    cart_state cart;
    caskit_status status = caskit__cart_decode(&cart, body, NULL);
    fuzz_check(status == CASKIT_OK || status == CASKIT_CORRUPT_VALUE);
    if (status == CASKIT_OK) {
        exercise(body, &cart);
    }
    caskit__cart_content_free(&cart.content);
}
