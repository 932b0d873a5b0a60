#include "handle.h"

#include "arguments.h"
#include "merge.h"
#include "result.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#include <inttypes.h>
#include <stdlib.h>

#define DEFAULT_LIFETIME_MS (UINT64_C(14) * 24 * 60 * 60 * 1000)

caskit_status caskit_cart_open(caskit_cart **carts, caskit_client *client, const char *family,
                               const caskit_cart_options *options, caskit_error *error) {
    CK_TRY(ck_check_given(carts, "place for the handle", error));
    *carts = NULL;
    caskit_cart_options chosen;
    CK_TRY(caskit__struct_in(&chosen, sizeof chosen, options, error));
    CK_TRY(caskit__cart_check_lifetime(chosen.lifetime_ms, error));
    caskit_cart opened = {.client = client,
                          .lifetime_ms =
                              chosen.lifetime_ms ? chosen.lifetime_ms : DEFAULT_LIFETIME_MS};
    CK_TRY(
        caskit__key_family(&opened.family, client, &caskit__cart_kind, caskit_str(family), error));
    *carts = caskit__duplicate(&opened, sizeof opened);
    return *carts ? CASKIT_OK : CK_NO_MEMORY(error);
}

void caskit_cart_close(caskit_cart *carts) {
    free(carts);
}

static caskit_status check_call(ck_key *key, const caskit_cart *carts, caskit_bytes cart,
                                caskit_cart_result *result, caskit_error *error) {
    CK_TRY(caskit__cart_result_begin(result, error));
    CK_TRY(ck_check_given(carts, "handle", error));
    return caskit__key_member(key, &carts->family, cart, "cart's name", error);
}

static void begin_call(cart_call *call, const caskit_cart *carts, bool with_lines) {
    *call = (cart_call){.family = &carts->family, .with_lines = with_lines};
    caskit__call_begin(&call->core, carts->client);
}

static caskit_status end_call(cart_call *call, caskit_status status, caskit_cart_result *result,
                              caskit_error *error) {
    caskit__buffer_free(&call->frozen);
    caskit_cart_result *ours = &call->result;
    if (status == CASKIT_OK) {
        ours->done = ours->outcome == CASKIT_CART_APPLIED || ours->outcome == CASKIT_CART_REPEATED;
        caskit__struct_out(result, ours, sizeof *ours);
    } else {
        caskit__cart_result_clear(ours);
    }
    return caskit__call_end(&call->core, status, error);
}

caskit_status caskit_cart_read(caskit_cart *carts, caskit_bytes cart, caskit_cart_result *result,
                               caskit_error *error) {
    ck_key key;
    CK_TRY(check_call(&key, carts, cart, result, error));
    cart_call call;
    begin_call(&call, carts, true);
    caskit_status status = caskit__cart_apply_thawed(&call, &key, caskit__cart_read_rule, NULL);
    if (status == CASKIT_OUTCOME_UNKNOWN) {
        /* The write in doubt is a lapse, and no change of the caller's. */
        status = CK_FAIL(&call.core.error, CASKIT_UNAVAILABLE,
                         "a checkout of the cart has lapsed, and must be undone first: %s",
                         call.core.error.message);
    }
    return end_call(&call, status, result, error);
}

static caskit_status carry_out(const caskit_cart *carts, caskit_bytes cart,
                               const cart_arguments *given, caskit_cart_result *result,
                               caskit_error *error) {
    ck_key key;
    ck_key target;
    CK_TRY(check_call(&key, carts, cart, result, error));
    if (given->verb == CART_MERGE) {
        CK_TRY(caskit__key_member(&target, &carts->family, given->into, "target's name", error));
        if (caskit__key_equal(&key, &target)) {
            return CK_INVALID(error, "a cart cannot be merged into itself");
        }
    }
    cart_order order;
    caskit_status status = caskit__cart_order(&order, given, error);
    if (status == CASKIT_OK) {
        order.new_lifetime_ms = carts->lifetime_ms;
        if (order.request.lapse_ms && !order.operation.id) {
            /* The time of the lapse is stored beside the operation ID, so there must be one. */
            order.operation.id = caskit__random(carts->client);
        }
        cart_call call;
        begin_call(&call, carts, order.request.with_lines);
        status = given->verb == CART_MERGE
                     ? caskit__cart_merge(&call, &key, &target, &order)
                     : caskit__cart_apply_thawed(&call, &key, caskit__cart_order_rule, &order);
        status = end_call(&call, status, result, error);
    }
    free(order.edits.each);
    return status;
}

caskit_status caskit_cart_apply(caskit_cart *carts, caskit_bytes cart,
                                const caskit_cart_change *changes, size_t count,
                                const caskit_cart_request *request, caskit_cart_result *result,
                                caskit_error *error) {
    cart_arguments given = {
        .verb = CART_EDIT, .request = request, .changes = changes, .change_count = count};
    return carry_out(carts, cart, &given, result, error);
}

caskit_status caskit_cart_add(caskit_cart *carts, caskit_bytes cart, caskit_bytes sku,
                              uint64_t quantity, int64_t unit_price,
                              const caskit_cart_request *request, caskit_cart_result *result,
                              caskit_error *error) {
    caskit_cart_change change = CASKIT_CART_CHANGE(.action = CASKIT_CART_ADD, .sku = sku,
                                                   .quantity = quantity, .unit_price = unit_price);
    return caskit_cart_apply(carts, cart, &change, 1, request, result, error);
}

caskit_status caskit_cart_update(caskit_cart *carts, caskit_bytes cart, caskit_bytes sku,
                                 int64_t quantity, int64_t unit_price,
                                 const caskit_cart_request *request, caskit_cart_result *result,
                                 caskit_error *error) {
    caskit_cart_change change =
        CASKIT_CART_CHANGE(.action = CASKIT_CART_UPDATE, .sku = sku,
                           .sets_quantity = quantity != CASKIT_CART_UNCHANGED,
                           .sets_price = unit_price != CASKIT_CART_UNCHANGED);
    if (change.sets_quantity && quantity < 0) {
        CK_TRY(caskit__cart_result_begin(result, error));
        return CK_INVALID(error, "the quantity %" PRId64 " is negative", quantity);
    }
    change.quantity = change.sets_quantity ? (uint64_t)quantity : 0;
    change.unit_price = change.sets_price ? unit_price : 0;
    return caskit_cart_apply(carts, cart, &change, 1, request, result, error);
}

caskit_status caskit_cart_set(caskit_cart *carts, caskit_bytes cart, caskit_bytes sku,
                              uint64_t quantity, const caskit_cart_request *request,
                              caskit_cart_result *result, caskit_error *error) {
    caskit_cart_change change =
        CASKIT_CART_CHANGE(.action = CASKIT_CART_SET, .sku = sku, .quantity = quantity);
    return caskit_cart_apply(carts, cart, &change, 1, request, result, error);
}

caskit_status caskit_cart_remove(caskit_cart *carts, caskit_bytes cart, caskit_bytes sku,
                                 const caskit_cart_request *request, caskit_cart_result *result,
                                 caskit_error *error) {
    caskit_cart_change change = CASKIT_CART_CHANGE(.action = CASKIT_CART_REMOVE, .sku = sku);
    return caskit_cart_apply(carts, cart, &change, 1, request, result, error);
}

caskit_status caskit_cart_clear(caskit_cart *carts, caskit_bytes cart,
                                const caskit_cart_request *request, caskit_cart_result *result,
                                caskit_error *error) {
    caskit_cart_change change = CASKIT_CART_CHANGE(.action = CASKIT_CART_CLEAR);
    return caskit_cart_apply(carts, cart, &change, 1, request, result, error);
}

caskit_status caskit_cart_checkout(caskit_cart *carts, caskit_bytes cart,
                                   const caskit_cart_request *request, caskit_cart_result *result,
                                   caskit_error *error) {
    cart_arguments given = {.verb = CART_CHECKOUT, .request = request};
    return carry_out(carts, cart, &given, result, error);
}

caskit_status caskit_cart_complete(caskit_cart *carts, caskit_bytes cart, caskit_bytes checkout_id,
                                   caskit_cart_result *result, caskit_error *error) {
    caskit_cart_request request = CASKIT_CART_REQUEST(.operation_id = checkout_id);
    cart_arguments given = {.verb = CART_COMPLETE, .request = &request};
    return carry_out(carts, cart, &given, result, error);
}

caskit_status caskit_cart_reopen(caskit_cart *carts, caskit_bytes cart,
                                 const caskit_cart_request *request, caskit_cart_result *result,
                                 caskit_error *error) {
    cart_arguments given = {.verb = CART_REOPEN, .request = request};
    return carry_out(carts, cart, &given, result, error);
}

caskit_status caskit_cart_delete(caskit_cart *carts, caskit_bytes cart,
                                 const caskit_cart_request *request, caskit_cart_result *result,
                                 caskit_error *error) {
    cart_arguments given = {.verb = CART_DELETE, .request = request};
    return carry_out(carts, cart, &given, result, error);
}

caskit_status caskit_cart_merge(caskit_cart *carts, caskit_bytes from, caskit_bytes into,
                                const caskit_cart_request *request, caskit_cart_result *result,
                                caskit_error *error) {
    cart_arguments given = {.verb = CART_MERGE, .request = request, .into = into};
    return carry_out(carts, from, &given, result, error);
}
