/* What the cart commands share: their options as a request, and their result as output. */
#ifndef TOOLS_CART_CALL_H
#define TOOLS_CART_CALL_H

#include "cli/cli.h"

#include <caskit/cart.h>

typedef struct cart_call {
    cli_context *cli;
    caskit_cart *carts;
    caskit_bytes cart;
    caskit_cart_request request;
    caskit_cart_result result;
} cart_call;

typedef void (*cart_print_fn)(cli_context *cli, const caskit_cart_result *result);
void cart_print_lines(cli_context *cli, const caskit_cart_result *result);
void cart_print_info(cli_context *cli, const caskit_cart_result *result);

/* False after reporting wrong usage. Otherwise call the library once, and pass its status to
 * cart_call_end. */
bool cart_call_begin(cart_call *call, cli_context *cli);
void cart_call_end(cart_call *call, caskit_status status, cart_print_fn print);

#endif
