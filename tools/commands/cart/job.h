/* What the cart commands share: their options as a request, and their result as output. */
#ifndef TOOLS_CART_JOB_H
#define TOOLS_CART_JOB_H

#include "cli/cli.h"

#include <caskit/cart.h>

typedef struct cart_job {
    cli_context *cli;
    caskit_cart *carts;
    caskit_bytes cart;
    caskit_cart_request request;
    caskit_cart_result result;
} cart_job;

typedef void (*cart_print_fn)(cli_context *cli, const caskit_cart_result *result);
void cart_print_lines(cli_context *cli, const caskit_cart_result *result);
void cart_print_info(cli_context *cli, const caskit_cart_result *result);

/* False after reporting wrong usage. Otherwise make one call, and end the job with its status. */
bool cart_job_begin(cart_job *job, cli_context *cli);
void cart_job_end(cart_job *job, caskit_status status, cart_print_fn print);

#endif
