#include "rules.h"

#include "checkout_digest.h"

#include <caskit-private/checks.h>

static caskit_status no_cart(caskit_error *error) {
    return CK_FAIL(error, CASKIT_NOT_FOUND, "there is no such cart");
}

/* Even a read writes the lapse, so that no client with a slower clock can still complete the
 * checkout. It counts as a version, so that a deletion of the checked-out version is refused. */
void caskit__cart_lapse(cart_turn *turn) {
    cart_state *cart = &turn->cart;
    if (cart->lapses_at_ms != 0 && turn->now_ms >= cart->lapses_at_ms) {
        cart->phase = CART_OPEN;
        cart->version++;
        turn->effect = CART_NOTE;
    }
}

static bool is_in_force(const cart_state *cart, uint64_t checkout_id) {
    return cart->phase == CART_CHECKED_OUT && cart->winner == checkout_id;
}

static caskit_cart_outcome judge_repeated_checkout(const cart_state *cart, uint64_t id,
                                                   uint64_t digest) {
    if (!caskit__is_checkout_digest(digest)) {
        return digest == CART_COMPLETION_DIGEST ? CASKIT_CART_COMPLETED : CASKIT_CART_ID_REUSED;
    }
    /* "Repeated" would make it a second winner beside whoever checks out next. */
    return is_in_force(cart, id) ? CASKIT_CART_REPEATED : CASKIT_CART_REOPENED;
}

/* Gives no outcome if the cart does not know the order's operation ID. */
static caskit_cart_outcome judge_repeat(const cart_order *order, const cart_state *cart) {
    uint64_t digest;
    if (!caskit__recent_ids_find(&cart->operations, order->operation.id, &digest)) {
        return 0;
    }
    if (order->verb != CART_CHECKOUT) {
        return digest == order->operation.value ? CASKIT_CART_REPEATED : CASKIT_CART_ID_REUSED;
    }
    /* A checkout's cart may have been deleted because its order is placed: that is no reopening. */
    bool ended_unseen = cart->phase == CART_VACANT && digest != CART_COMPLETION_DIGEST;
    return ended_unseen ? 0 : judge_repeated_checkout(cart, order->operation.id, digest);
}

static caskit_status admit_completion(uint64_t checkout_id, cart_turn *turn, caskit_error *error) {
    const cart_state *cart = &turn->cart;
    uint64_t digest = 0;
    caskit__recent_ids_find(&cart->operations, checkout_id, &digest);
    if (digest == CART_COMPLETION_DIGEST) {
        turn->outcome = CASKIT_CART_REPEATED;
    } else if (caskit__is_checkout_digest(digest)) {
        turn->outcome = is_in_force(cart, checkout_id) ? 0 : CASKIT_CART_REOPENED;
    } else if (cart->phase == CART_VACANT) {
        return no_cart(error);
    } else {
        turn->outcome = CASKIT_CART_NO_SUCH_CHECKOUT;
    }
    return CASKIT_OK;
}

static bool is_as_expected(const caskit_cart_request *request, const cart_state *cart) {
    return (!request->expected_incarnation || request->expected_incarnation == cart->incarnation) &&
           (!request->expected_version || request->expected_version == cart->version);
}

caskit_status caskit__cart_admit(const cart_order *order, cart_turn *turn, caskit_error *error) {
    if (order->verb == CART_COMPLETE) {
        return admit_completion(order->operation.id, turn, error);
    }
    const cart_state *cart = &turn->cart;
    const caskit_cart_request *request = &order->request;
    turn->outcome = judge_repeat(order, cart);
    if (turn->outcome) {
        return CASKIT_OK;
    }
    bool may_create =
        request->if_absent || (order->edits.creates && !request->expected_incarnation);
    bool needs_open = order->verb != CART_REOPEN && order->verb != CART_DELETE;
    if (cart->phase == CART_VACANT) {
        return may_create ? CASKIT_OK : no_cart(error);
    }
    if (request->if_absent) {
        turn->outcome = CASKIT_CART_EXISTS;
    } else if (cart->phase == CART_CHECKED_OUT && needs_open) {
        turn->outcome = CASKIT_CART_CHECKED_OUT;
    } else if (!is_as_expected(request, cart)) {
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

static caskit_status edit_lines(cart_edits *edits, cart_turn *turn, caskit_error *error) {
    cart_state *cart = &turn->cart;
    caskit_status status = caskit__cart_content_edit(&cart->content, edits, error);
    if (status == CASKIT_NOT_FOUND || status == CASKIT_MISMATCH) {
        turn->outcome =
            status == CASKIT_NOT_FOUND ? CASKIT_CART_NO_SUCH_LINE : CASKIT_CART_ATTRIBUTES_DIFFER;
        return CASKIT_OK;
    }
    cart->in_doubt &= !edits->clears && cart->content.count > 0;
    return status;
}

static void check_out(const cart_order *order, cart_turn *turn) {
    cart_state *cart = &turn->cart;
    int64_t lapse_ms = (int64_t)order->request.lapse_ms;
    cart->phase = CART_CHECKED_OUT;
    cart->winner = order->operation.id;
    cart->lapses_at_ms = lapse_ms ? turn->now_ms + lapse_ms : 0;
    cart->operations.added.value = caskit__checkout_digest(cart->lapses_at_ms);
}

caskit_status caskit__cart_order_rule(void *context, cart_turn *turn, caskit_error *error) {
    cart_order *order = context;
    cart_state *cart = &turn->cart;
    CK_TRY(caskit__cart_admit(order, turn, error));
    if (!turn->outcome && order->verb == CART_EDIT) {
        CK_TRY(edit_lines(&order->edits, turn, error));
    }
    if (turn->outcome) {
        return CASKIT_OK;
    }
    caskit__cart_advance(turn, order->request.lifetime_ms, order->new_lifetime_ms);
    cart->operations.added = order->operation;
    turn->outcome = CASKIT_CART_APPLIED;
    if (order->verb == CART_CHECKOUT) {
        check_out(order, turn);
    } else if (order->verb == CART_REOPEN) {
        cart->phase = CART_OPEN;
    } else if (order->verb == CART_DELETE || order->verb == CART_COMPLETE) {
        caskit__cart_vacate(cart);
    }
    return CASKIT_OK;
}

caskit_status caskit__cart_read_rule(void *nothing, cart_turn *turn, caskit_error *error) {
    (void)nothing;
    return turn->cart.phase == CART_VACANT ? no_cart(error) : CASKIT_OK;
}
