#include "cart_visit.h"

#include "result.h"

#include <caskit-private/checks.h>

/* However short a cart's lifetime, what a merge needs of a vacant one lasts this long. */
enum {
    LEAST_VACANCY_MS = 60000
};

const ck_kind caskit__cart_kind = {.name = "cart", .format = 1};

typedef struct cart_visit {
    cart_rule_fn rule;
    void *context;
    caskit_cart_result *result;
    bool with_lines;
    ck_buffer *frozen;
} cart_visit;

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
static caskit_status take_turn(const cart_visit *visit, cart_turn *turn, ck_step *step,
                               caskit_error *error) {
    const cart_state *cart = &turn->cart;
    if (turn->stored) {
        CK_TRY(caskit__cart_decode(&turn->cart, step->current.body, error));
    }
    if (!visit->frozen || cart->phase != CART_MERGING) {
        CK_TRY(visit->rule(visit->context, turn, error));
    }
    if (turn->effect != CART_KEEP) {
        save(turn, step);
    }
    if (visit->frozen && cart->phase == CART_MERGING) {
        caskit__cart_encode(visit->frozen, cart);
        return visit->frozen->failed ? CK_NO_MEMORY(error) : CASKIT_OK;
    }
    CK_TRY(caskit__cart_result_fill(visit->result, cart, visit->with_lines, error));
    visit->result->outcome = turn->outcome;
    visit->result->expires_at_ms = cart->phase == CART_VACANT ? 0 : step->expires_at_ms;
    return CASKIT_OK;
}

static caskit_status visit_step(void *context, ck_step *step, caskit_error *error) {
    const cart_visit *visit = context;
    caskit__cart_result_clear(visit->result);
    if (visit->frozen) {
        caskit__buffer_clear(visit->frozen);
    }
    uint64_t new_incarnation = step->next_incarnation + step->next_version - 1;
    cart_turn turn = {
        .cart = caskit__cart_vacant(),
        .stored = step->current.exists,
        .value_incarnation = step->next_incarnation,
        .new_incarnation = new_incarnation ? new_incarnation : 1,
    };
    caskit_status status = take_turn(visit, &turn, step, error);
    caskit__cart_content_free(&turn.cart.content);
    return status;
}

static caskit_status run(cart_call *call, const ck_key *key, cart_visit *visit) {
    /* Not repeatable: a merge may have carried a write elsewhere before its cart was lost. A read
     * stays out of shared writes, whose contention would fail it too. */
    ck_update update = {
        .kind = &caskit__cart_kind,
        .step = visit_step,
        .context = visit,
        .unshared = visit->rule == caskit__cart_read_rule,
    };
    return caskit__update(&call->core, key, &update);
}

caskit_status caskit__cart_visit(cart_call *call, const ck_key *key, cart_rule_fn rule,
                                 void *context) {
    return run(call, key,
               &(cart_visit){rule, context, &call->result, call->with_lines, &call->frozen});
}

caskit_status caskit__cart_visit_any(cart_call *call, const ck_key *key, cart_rule_fn rule,
                                     void *context, caskit_cart_result *result, bool with_lines) {
    return run(call, key, &(cart_visit){rule, context, result, with_lines, NULL});
}
