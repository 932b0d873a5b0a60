/* The inside of a handle. */
#ifndef CASKIT_CART_HANDLE_H
#define CASKIT_CART_HANDLE_H

#include <caskit/cart.h>

#include <caskit-private/key.h>

struct caskit_cart {
    caskit_client *client;
    uint64_t lifetime_ms;
    ck_key family;
};

#endif
