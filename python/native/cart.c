#include "declare.h"

#include <caskit/cart.h>

HANDLE_TYPE(carts, caskit_cart_close);
HANDLE_TYPE(lines, caskit_cart_lines_free);

static const converter as_options = STRUCT_OF(caskit_cart_options, F(lifetime_ms));
static const converter as_change =
    STRUCT_OF(caskit_cart_change, F(action), F(sets_price), F(sku), F(quantity), F(unit_price),
              F(attributes), F(sets_quantity));
static const converter as_request = STRUCT_OF(
    caskit_cart_request, F(operation_id), F(expected_incarnation), F(expected_version),
    F(lifetime_ms), F(with_lines), F(if_absent), F(on_conflict), F(lapse_ms), F(into_existing));
static const converter as_cart =
    STRUCT_OF(caskit_cart_result, AS(lines, lines), FLAG(done), F(outcome), F(incarnation),
              F(version), FLAG(checked_out), F(line_count), F(total_quantity), F(total_price),
              OPTIONAL_TIME(expires_at), OPTIONAL_TIME(lapses_at));
static const converter as_line =
    STRUCT_OF(caskit_cart_line, AS(name, sku), F(quantity), F(unit_price), F(attributes));

static caskit_status cart_lines(call_object *call, const caskit_cart_lines *lines, size_t count,
                                caskit_error *error) {
    caskit_cart_line *each = result_array(call, &as_line, count);
    caskit_status status = CASKIT_OK;
    for (size_t i = 0; each && i < count && status == CASKIT_OK; i++) {
        status = caskit_cart_lines_get(lines, i, &each[i], error);
    }
    return status;
}

OPERATION(cart_open, RESULT(carts), HANDLE(client), TEXT(family), STRUCT(options));
OPERATION(cart_read, HANDLE(carts), BYTES(cart), RESULT(cart));
OWN_OPERATION(cart_lines, RECORDS, HANDLE(lines), UINT64(count));
OPERATION(cart_apply, HANDLE(carts), BYTES(cart), EACH(change, change), STRUCT(request),
          RESULT(cart));
OPERATION(cart_merge, HANDLE(carts), BYTES(cart), BYTES(into), STRUCT(request), RESULT(cart));
OPERATION(cart_checkout, HANDLE(carts), BYTES(cart), STRUCT(request), RESULT(cart));
OPERATION(cart_complete, HANDLE(carts), BYTES(cart), BYTES(checkout_id), RESULT(cart));
OPERATION(cart_reopen, HANDLE(carts), BYTES(cart), STRUCT(request), RESULT(cart));
OPERATION(cart_delete, HANDLE(carts), BYTES(cart), STRUCT(request), RESULT(cart));
