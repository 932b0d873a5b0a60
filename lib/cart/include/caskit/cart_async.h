/*
 * The calls of cart.h in the form that does not block. Each takes the place for the call and a
 * loop, and then the arguments of its blocking form. loop.h says how to go on.
 */
#ifndef CASKIT_CART_ASYNC_H
#define CASKIT_CART_ASYNC_H

#include <caskit/cart.h>
#include <caskit/loop.h>

#ifdef __cplusplus
extern "C" {
#endif

CASKIT_API caskit_status caskit_cart_read_start(caskit_call **call, caskit_loop *loop,
                                                caskit_cart *carts, caskit_bytes cart,
                                                caskit_cart_result *result, caskit_error *error);
CASKIT_API caskit_status caskit_cart_apply_start(caskit_call **call, caskit_loop *loop,
                                                 caskit_cart *carts, caskit_bytes cart,
                                                 const caskit_cart_change *changes, size_t count,
                                                 const caskit_cart_request *request,
                                                 caskit_cart_result *result, caskit_error *error);
CASKIT_API caskit_status caskit_cart_add_start(caskit_call **call, caskit_loop *loop,
                                               caskit_cart *carts, caskit_bytes cart,
                                               caskit_bytes sku, uint64_t quantity,
                                               int64_t unit_price,
                                               const caskit_cart_request *request,
                                               caskit_cart_result *result, caskit_error *error);
CASKIT_API caskit_status caskit_cart_update_start(caskit_call **call, caskit_loop *loop,
                                                  caskit_cart *carts, caskit_bytes cart,
                                                  caskit_bytes sku, int64_t quantity,
                                                  int64_t unit_price,
                                                  const caskit_cart_request *request,
                                                  caskit_cart_result *result, caskit_error *error);
CASKIT_API caskit_status caskit_cart_set_start(caskit_call **call, caskit_loop *loop,
                                               caskit_cart *carts, caskit_bytes cart,
                                               caskit_bytes sku, uint64_t quantity,
                                               const caskit_cart_request *request,
                                               caskit_cart_result *result, caskit_error *error);
CASKIT_API caskit_status caskit_cart_remove_start(caskit_call **call, caskit_loop *loop,
                                                  caskit_cart *carts, caskit_bytes cart,
                                                  caskit_bytes sku,
                                                  const caskit_cart_request *request,
                                                  caskit_cart_result *result, caskit_error *error);
CASKIT_API caskit_status caskit_cart_clear_start(caskit_call **call, caskit_loop *loop,
                                                 caskit_cart *carts, caskit_bytes cart,
                                                 const caskit_cart_request *request,
                                                 caskit_cart_result *result, caskit_error *error);
CASKIT_API caskit_status caskit_cart_checkout_start(caskit_call **call, caskit_loop *loop,
                                                    caskit_cart *carts, caskit_bytes cart,
                                                    const caskit_cart_request *request,
                                                    caskit_cart_result *result,
                                                    caskit_error *error);
CASKIT_API caskit_status caskit_cart_complete_start(caskit_call **call, caskit_loop *loop,
                                                    caskit_cart *carts, caskit_bytes cart,
                                                    caskit_bytes checkout_id,
                                                    caskit_cart_result *result,
                                                    caskit_error *error);
CASKIT_API caskit_status caskit_cart_reopen_start(caskit_call **call, caskit_loop *loop,
                                                  caskit_cart *carts, caskit_bytes cart,
                                                  const caskit_cart_request *request,
                                                  caskit_cart_result *result, caskit_error *error);
CASKIT_API caskit_status caskit_cart_delete_start(caskit_call **call, caskit_loop *loop,
                                                  caskit_cart *carts, caskit_bytes cart,
                                                  const caskit_cart_request *request,
                                                  caskit_cart_result *result, caskit_error *error);
CASKIT_API caskit_status caskit_cart_merge_start(caskit_call **call, caskit_loop *loop,
                                                 caskit_cart *carts, caskit_bytes from,
                                                 caskit_bytes into,
                                                 const caskit_cart_request *request,
                                                 caskit_cart_result *result, caskit_error *error);

#ifdef __cplusplus
}
#endif

#endif
