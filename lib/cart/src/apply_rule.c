#include "apply_rule.h"

#include "result.h"

#include <caskit-private/checks.h>

/* However short a cart's lifetime, what a merge needs of a vacant one lasts this long. */
enum {
    LEAST_VACANCY_MS = 60000
};

const ck_kind caskit__cart_kind = {.name = "cart", .format = 1};

typedef struct rule_run {
    cart_rule_fn rule;
    void *context;
    caskit_cart_result *result;
    bool with_lines;
    ck_buffer *frozen;
} rule_run;

static void save(const cart_turn *turn, ck_step *step) {
    const cart_state *cart = &turn->cart;
    caskit__cart_encode(step->out, cart);
    step->action = CK_WRITE;
    if (turn->effect == CART_SLIDE) {
        uint64_t least_ms = cart->phase == CART_VACANT ? LEAST_VACANCY_MS : 0;
        bool endless = cart->lifetime_ms == CASKIT_CART_FOREVER;
        caskit__step_write(step, endless ? 0 : CK_MAX(cart->lifetime_ms, least_ms));
    }
}

/* All that can fail comes before the write, so that a failure means "not applied". */
static caskit_status take_turn(const rule_run *applied, cart_turn *turn, ck_step *step,
                               caskit_error *error) {
    const cart_state *cart = &turn->cart;
    if (turn->stored) {
        CK_TRY(caskit__cart_decode(&turn->cart, step->current.body, error));
        caskit__cart_lapse(turn);
    }
    if (!applied->frozen || cart->phase != CART_MERGING) {
        CK_TRY(applied->rule(applied->context, turn, error));
    }
    if (turn->effect != CART_KEEP) {
        save(turn, step);
    }
    if (applied->frozen && cart->phase == CART_MERGING) {
        caskit__cart_encode(applied->frozen, cart);
        return applied->frozen->failed ? CK_NO_MEMORY(error) : CASKIT_OK;
    }
    CK_TRY(caskit__cart_result_fill(applied->result, cart, applied->with_lines, error));
    applied->result->outcome = turn->outcome;
    applied->result->expires_at_ms = cart->phase == CART_VACANT ? 0 : step->expires_at_ms;
    return CASKIT_OK;
}

static caskit_status rule_step(void *context, ck_step *step, caskit_error *error) {
    const rule_run *applied = context;
    caskit__cart_result_clear(applied->result);
    if (applied->frozen) {
        caskit__buffer_clear(applied->frozen);
    }
    uint64_t new_incarnation = step->next_incarnation + step->next_version - 1;
    cart_turn turn = {
        .cart = caskit__cart_vacant(),
        .stored = step->current.exists,
        .value_incarnation = step->next_incarnation,
        .now_ms = step->now_ms,
        .new_incarnation = new_incarnation ? new_incarnation : 1,
    };
    caskit_status status = take_turn(applied, &turn, step, error);
    caskit__cart_content_free(&turn.cart.content);
    return status;
}

static caskit_status run(cart_call *call, const ck_key *key, rule_run *applied) {
    /* Not repeatable: a merge may have carried a write elsewhere before its cart was lost. A read
     * stays out of shared writes, whose contention would fail it too. */
    ck_update update = {
        .kind = &caskit__cart_kind,
        .step = rule_step,
        .context = applied,
        .unshared = applied->rule == caskit__cart_read_rule,
    };
    return caskit__update(&call->core, key, &update);
}

caskit_status caskit__cart_apply(cart_call *call, const ck_key *key, cart_rule_fn rule,
                                 void *context) {
    return run(call, key,
               &(rule_run){rule, context, &call->result, call->with_lines, &call->frozen});
}

caskit_status caskit__cart_apply_any(cart_call *call, const ck_key *key, cart_rule_fn rule,
                                     void *context, caskit_cart_result *result, bool with_lines) {
    return run(call, key, &(rule_run){rule, context, result, with_lines, NULL});
}
