/* Each `_start` keeps its arguments, with which a task then makes the blocking call. */
#include <caskit/cart_async.h>

#include "handle.h"

#include <caskit-private/start.h>

/* The arguments of all calls. Each sets its own. */
typedef struct given {
    caskit_cart *carts;
    caskit_bytes cart;
    caskit_cart_result *result;
    const caskit_cart_change *changes;
    size_t count;
    const caskit_cart_request *request;
    caskit_bytes sku;
    uint64_t quantity;
    int64_t new_quantity;
    int64_t unit_price;
    caskit_bytes checkout_id;
    caskit_bytes from;
    caskit_bytes into;
} given;

static caskit_status start(caskit_call **call, caskit_loop *loop, ck_run_fn run, const given *it,
                           caskit_error *error) {
    const caskit_client *client = it->carts ? it->carts->client : NULL;
    return caskit__start(call, loop, (ck_start){client, run, it, sizeof *it}, error);
}

static caskit_status run_read(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_cart_read(it->carts, it->cart, it->result, error);
}

caskit_status caskit_cart_read_start(caskit_call **call, caskit_loop *loop, caskit_cart *carts,
                                     caskit_bytes cart, caskit_cart_result *result,
                                     caskit_error *error) {
    given it = {.carts = carts, .cart = cart, .result = result};
    return start(call, loop, run_read, &it, error);
}

static caskit_status run_apply(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_cart_apply(it->carts, it->cart, it->changes, it->count, it->request, it->result,
                             error);
}

caskit_status caskit_cart_apply_start(caskit_call **call, caskit_loop *loop, caskit_cart *carts,
                                      caskit_bytes cart, const caskit_cart_change *changes,
                                      size_t count, const caskit_cart_request *request,
                                      caskit_cart_result *result, caskit_error *error) {
    given it = {.carts = carts,
                .cart = cart,
                .changes = changes,
                .count = count,
                .request = request,
                .result = result};
    return start(call, loop, run_apply, &it, error);
}

static caskit_status run_add(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_cart_add(it->carts, it->cart, it->sku, it->quantity, it->unit_price, it->request,
                           it->result, error);
}

caskit_status caskit_cart_add_start(caskit_call **call, caskit_loop *loop, caskit_cart *carts,
                                    caskit_bytes cart, caskit_bytes sku, uint64_t quantity,
                                    int64_t unit_price, const caskit_cart_request *request,
                                    caskit_cart_result *result, caskit_error *error) {
    given it = {.carts = carts,
                .cart = cart,
                .sku = sku,
                .quantity = quantity,
                .unit_price = unit_price,
                .request = request,
                .result = result};
    return start(call, loop, run_add, &it, error);
}

static caskit_status run_update(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_cart_update(it->carts, it->cart, it->sku, it->new_quantity, it->unit_price,
                              it->request, it->result, error);
}

caskit_status caskit_cart_update_start(caskit_call **call, caskit_loop *loop, caskit_cart *carts,
                                       caskit_bytes cart, caskit_bytes sku, int64_t quantity,
                                       int64_t unit_price, const caskit_cart_request *request,
                                       caskit_cart_result *result, caskit_error *error) {
    given it = {.carts = carts,
                .cart = cart,
                .sku = sku,
                .new_quantity = quantity,
                .unit_price = unit_price,
                .request = request,
                .result = result};
    return start(call, loop, run_update, &it, error);
}

static caskit_status run_set(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_cart_set(it->carts, it->cart, it->sku, it->quantity, it->request, it->result,
                           error);
}

caskit_status caskit_cart_set_start(caskit_call **call, caskit_loop *loop, caskit_cart *carts,
                                    caskit_bytes cart, caskit_bytes sku, uint64_t quantity,
                                    const caskit_cart_request *request, caskit_cart_result *result,
                                    caskit_error *error) {
    given it = {.carts = carts,
                .cart = cart,
                .sku = sku,
                .quantity = quantity,
                .request = request,
                .result = result};
    return start(call, loop, run_set, &it, error);
}

static caskit_status run_remove(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_cart_remove(it->carts, it->cart, it->sku, it->request, it->result, error);
}

caskit_status caskit_cart_remove_start(caskit_call **call, caskit_loop *loop, caskit_cart *carts,
                                       caskit_bytes cart, caskit_bytes sku,
                                       const caskit_cart_request *request,
                                       caskit_cart_result *result, caskit_error *error) {
    given it = {.carts = carts, .cart = cart, .sku = sku, .request = request, .result = result};
    return start(call, loop, run_remove, &it, error);
}

static caskit_status run_clear(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_cart_clear(it->carts, it->cart, it->request, it->result, error);
}

caskit_status caskit_cart_clear_start(caskit_call **call, caskit_loop *loop, caskit_cart *carts,
                                      caskit_bytes cart, const caskit_cart_request *request,
                                      caskit_cart_result *result, caskit_error *error) {
    given it = {.carts = carts, .cart = cart, .request = request, .result = result};
    return start(call, loop, run_clear, &it, error);
}

static caskit_status run_checkout(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_cart_checkout(it->carts, it->cart, it->request, it->result, error);
}

caskit_status caskit_cart_checkout_start(caskit_call **call, caskit_loop *loop, caskit_cart *carts,
                                         caskit_bytes cart, const caskit_cart_request *request,
                                         caskit_cart_result *result, caskit_error *error) {
    given it = {.carts = carts, .cart = cart, .request = request, .result = result};
    return start(call, loop, run_checkout, &it, error);
}

static caskit_status run_complete(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_cart_complete(it->carts, it->cart, it->checkout_id, it->result, error);
}

caskit_status caskit_cart_complete_start(caskit_call **call, caskit_loop *loop, caskit_cart *carts,
                                         caskit_bytes cart, caskit_bytes checkout_id,
                                         caskit_cart_result *result, caskit_error *error) {
    given it = {.carts = carts, .cart = cart, .checkout_id = checkout_id, .result = result};
    return start(call, loop, run_complete, &it, error);
}

static caskit_status run_reopen(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_cart_reopen(it->carts, it->cart, it->request, it->result, error);
}

caskit_status caskit_cart_reopen_start(caskit_call **call, caskit_loop *loop, caskit_cart *carts,
                                       caskit_bytes cart, const caskit_cart_request *request,
                                       caskit_cart_result *result, caskit_error *error) {
    given it = {.carts = carts, .cart = cart, .request = request, .result = result};
    return start(call, loop, run_reopen, &it, error);
}

static caskit_status run_delete(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_cart_delete(it->carts, it->cart, it->request, it->result, error);
}

caskit_status caskit_cart_delete_start(caskit_call **call, caskit_loop *loop, caskit_cart *carts,
                                       caskit_bytes cart, const caskit_cart_request *request,
                                       caskit_cart_result *result, caskit_error *error) {
    given it = {.carts = carts, .cart = cart, .request = request, .result = result};
    return start(call, loop, run_delete, &it, error);
}

static caskit_status run_merge(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_cart_merge(it->carts, it->from, it->into, it->request, it->result, error);
}

caskit_status caskit_cart_merge_start(caskit_call **call, caskit_loop *loop, caskit_cart *carts,
                                      caskit_bytes from, caskit_bytes into,
                                      const caskit_cart_request *request,
                                      caskit_cart_result *result, caskit_error *error) {
    given it = {.carts = carts, .from = from, .into = into, .request = request, .result = result};
    return start(call, loop, run_merge, &it, error);
}
