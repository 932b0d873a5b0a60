/* What a caller gets back. */
#ifndef CASKIT_CART_RESULT_H
#define CASKIT_CART_RESULT_H

#include "rules.h"

/* Checks the caller's struct and zeroes it, so that a failure leaves no earlier answer there. */
caskit_status caskit__cart_result_begin(caskit_cart_result *result, caskit_error *error);

caskit_status caskit__cart_result_fill(caskit_cart_result *result, const cart_state *cart,
                                       bool with_lines, caskit_error *error);
void caskit__cart_result_clear(caskit_cart_result *result);

#endif
