/* Checks what a caller passes, and turns it into an order. */
#ifndef CASKIT_CART_ARGUMENTS_H
#define CASKIT_CART_ARGUMENTS_H

#include "rules.h"

typedef struct cart_arguments {
    cart_verb verb;
    const caskit_cart_request *request;
    const caskit_cart_change *changes; /* CART_EDIT */
    size_t change_count;
    caskit_bytes into; /* CART_MERGE */
} cart_arguments;

caskit_status caskit__cart_check_lifetime(uint64_t lifetime_ms, caskit_error *error);

/* Free `order->edits.each` at the end, also on failure. */
caskit_status caskit__cart_order(cart_order *order, const cart_arguments *given,
                                 caskit_error *error);

#endif
