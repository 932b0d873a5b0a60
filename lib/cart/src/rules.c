#include "rules.h"

#include <caskit-private/checks.h>

static caskit_status no_cart(caskit_error *error) {
    return CK_FAIL(error, CASKIT_NOT_FOUND, "there is no such cart");
}

static caskit_cart_outcome judge_repeat(const cart_order *order, const cart_state *cart,
                                        uint64_t digest) {
    if (digest != order->operation.value) {
        return CASKIT_CART_ID_REUSED;
    }
    /* "Repeated" would make it a second winner beside whoever checks out next. */
    bool still_wins = cart->phase == CART_CHECKED_OUT && cart->winner == order->operation.id;
    return order->verb == CART_CHECKOUT && !still_wins ? CASKIT_CART_REOPENED
                                                       : CASKIT_CART_REPEATED;
}

static bool is_as_expected(const caskit_cart_request *request, const cart_state *cart) {
    return (!request->expected_incarnation || request->expected_incarnation == cart->incarnation) &&
           (!request->expected_version || request->expected_version == cart->version);
}

caskit_status caskit__cart_vet(const cart_order *order, cart_turn *turn, caskit_error *error) {
    const cart_state *cart = &turn->cart;
    bool may_create = order->edits.creates && !order->request.expected_incarnation;
    bool needs_open = order->verb != CART_REOPEN && order->verb != CART_DELETE;
    /* A checkout's cart may have been deleted because its order is placed: that is no reopening. */
    bool ends_unseen = order->verb == CART_CHECKOUT && cart->phase == CART_VACANT;
    uint64_t digest;
    if (!ends_unseen && caskit__recent_ids_find(&cart->operations, order->operation.id, &digest)) {
        turn->outcome = judge_repeat(order, cart, digest);
    } else if (cart->phase == CART_VACANT && !may_create) {
        return no_cart(error);
    } else if (cart->phase == CART_CHECKED_OUT && needs_open) {
        turn->outcome = CASKIT_CART_CHECKED_OUT;
    } else if (!is_as_expected(&order->request, cart)) {
        turn->outcome = CASKIT_CART_VERSION_DIFFERS;
    }
    return CASKIT_OK;
}

void caskit__cart_advance(cart_turn *turn, uint64_t lifetime_ms, uint64_t new_lifetime_ms) {
    cart_state *cart = &turn->cart;
    if (cart->phase == CART_VACANT) {
        cart->phase = CART_OPEN;
        cart->incarnation = turn->new_incarnation;
        cart->lifetime_ms = new_lifetime_ms;
    }
    cart->lifetime_ms = lifetime_ms ? lifetime_ms : cart->lifetime_ms;
    cart->version++;
    turn->effect = CART_SLIDE;
}

void caskit__cart_vacate(cart_state *cart) {
    caskit__cart_content_free(&cart->content);
    cart->phase = CART_VACANT;
    cart->incarnation = cart->version = 0;
    cart->in_doubt = false;
}

caskit_status caskit__cart_order_rule(void *context, cart_turn *turn, caskit_error *error) {
    cart_order *order = context;
    cart_state *cart = &turn->cart;
    CK_TRY(caskit__cart_vet(order, turn, error));
    if (turn->outcome) {
        return CASKIT_OK;
    }
    caskit__cart_advance(turn, order->request.lifetime_ms, order->new_lifetime_ms);
    cart->operations.added = order->operation;
    turn->outcome = CASKIT_CART_APPLIED;
    if (order->verb == CART_EDIT) {
        CK_TRY(caskit__cart_content_edit(&cart->content, &order->edits, error));
        cart->in_doubt &= !order->edits.clears && cart->content.count > 0;
    } else if (order->verb == CART_CHECKOUT) {
        cart->phase = CART_CHECKED_OUT;
        cart->winner = order->operation.id;
    } else if (order->verb == CART_REOPEN) {
        cart->phase = CART_OPEN;
    } else {
        caskit__cart_vacate(cart);
    }
    return CASKIT_OK;
}

caskit_status caskit__cart_read_rule(void *nothing, cart_turn *turn, caskit_error *error) {
    (void)nothing;
    return turn->cart.phase == CART_VACANT ? no_cart(error) : CASKIT_OK;
}
