#include "native.h"

#include <caskit/cart_async.h>

static void free_carts(void *carts) {
    caskit_cart_close(carts);
}

static void free_lines(void *lines) {
    caskit_cart_lines_free(lines);
}

static const converter as_carts = HANDLE(free_carts);
static const converter as_lines = HANDLE(free_lines);

static const converter as_options =
    STRUCT(caskit_cart_options, FIELD(caskit_cart_options, lifetime_ms));

#define F(name) FIELD(caskit_cart_change, name)
static const converter as_change =
    STRUCT(caskit_cart_change, F(action), F(sets_price), F(sku), F(quantity), F(unit_price),
           F(attributes), F(sets_quantity));
#undef F

#define F(name) FIELD(caskit_cart_request, name)
static const converter as_request = STRUCT(
    caskit_cart_request, F(operation_id), F(expected_incarnation), F(expected_version),
    F(lifetime_ms), F(with_lines), F(if_absent), F(on_conflict), F(lapse_ms), F(into_existing));
#undef F

#define F(name) FIELD(caskit_cart_result, name)
static const converter as_result =
    STRUCT(caskit_cart_result, FIELD_AS(&as_lines, caskit_cart_result, lines), F(done), F(outcome),
           F(incarnation), F(version), F(checked_out), F(line_count), F(total_quantity),
           F(total_price), F(expires_at_ms), F(lapses_at_ms));
#undef F

#define F(name) FIELD(caskit_cart_line, name)
static const converter as_line =
    STRUCT(caskit_cart_line, F(sku), F(quantity), F(unit_price), F(attributes));
#undef F

static caskit_status cart_open(call_object *call) {
    caskit_client *client = take_pointer(call, &as_client, "client");
    const char *family = take_pointer(call, &as_text, "family");
    const caskit_cart_options *options = take_struct(call, &as_options, "options");
    return RUN(call, caskit_cart_open, result(call, &as_carts), client, family, options);
}

static caskit_status cart_read(call_object *call) {
    caskit_cart *carts = take_pointer(call, &as_carts, "carts");
    caskit_bytes cart = take_bytes(call, "cart");
    return START(call, caskit_cart_read_start, carts, cart, result(call, &as_result));
}

static caskit_status cart_lines(call_object *call) {
    const caskit_cart_lines *lines = take_pointer(call, &as_lines, "lines");
    size_t count = take_uint64(call, "count");
    caskit_cart_line *each = result_array(call, &as_line, count);
    caskit_status status = CASKIT_OK;
    for (size_t i = 0; i < count && status == CASKIT_OK; i++) {
        status = RUN(call, caskit_cart_lines_get, lines, i, &each[i]);
    }
    return status;
}

typedef struct target {
    caskit_cart *carts;
    caskit_bytes cart;
    const caskit_cart_request *request;
} target;

static target take_target(call_object *call) {
    target aim;
    aim.carts = take_pointer(call, &as_carts, "carts");
    aim.cart = take_bytes(call, "cart");
    aim.request = take_struct(call, &as_request, "request");
    return aim;
}

static caskit_status cart_apply(call_object *call) {
    size_t count;
    target aim = take_target(call);
    const caskit_cart_change *changes = take_array(call, &as_change, "each change", &count);
    return START(call, caskit_cart_apply_start, aim.carts, aim.cart, changes, count, aim.request,
                 result(call, &as_result));
}

static caskit_status cart_merge(call_object *call) {
    target aim = take_target(call);
    caskit_bytes into = take_bytes(call, "into");
    return START(call, caskit_cart_merge_start, aim.carts, aim.cart, into, aim.request,
                 result(call, &as_result));
}

static caskit_status cart_complete(call_object *call) {
    caskit_cart *carts = take_pointer(call, &as_carts, "carts");
    caskit_bytes cart = take_bytes(call, "cart");
    caskit_bytes checkout_id = take_bytes(call, "checkout_id");
    return START(call, caskit_cart_complete_start, carts, cart, checkout_id,
                 result(call, &as_result));
}

static caskit_status change_state(call_object *call, __typeof__(caskit_cart_reopen_start) *start) {
    target aim = take_target(call);
    return START(call, start, aim.carts, aim.cart, aim.request, result(call, &as_result));
}

static caskit_status cart_checkout(call_object *call) {
    return change_state(call, caskit_cart_checkout_start);
}

static caskit_status cart_reopen(call_object *call) {
    return change_state(call, caskit_cart_reopen_start);
}

static caskit_status cart_delete(call_object *call) {
    return change_state(call, caskit_cart_delete_start);
}

const operation cart_operations[] = {
    OPERATION(cart_apply),    OPERATION(cart_read),
    OPERATION(cart_lines),    OPERATION(cart_merge),
    OPERATION(cart_checkout), OPERATION(cart_reopen),
    OPERATION(cart_delete),   OPERATION(cart_open),
    OPERATION(cart_complete), {0},
};
