#include "arguments.h"

#include <caskit-private/checks.h>

#include <inttypes.h>

/* Enough to remove every line of a full cart and fill it again. */
enum {
    MAX_CHANGES = 2 * CASKIT_CART_MAX_LINES,
    MAX_CHANGE_BYTES = 2 * CASKIT_CART_MAX_BYTES,
};

caskit_status caskit__cart_check_lifetime(uint64_t lifetime_ms, caskit_error *error) {
    return lifetime_ms == CASKIT_CART_FOREVER
               ? CASKIT_OK
               : caskit__check_duration(lifetime_ms, "lifetime", error);
}

static caskit_status check_fields_of_one_call(const caskit_cart_request *request, cart_verb verb,
                                              caskit_error *error) {
    if (request->if_absent && verb != CART_EDIT) {
        return CK_INVALID(error, "if_absent is only for changes to lines");
    }
    if (request->if_absent && request->expected_incarnation) {
        return CK_INVALID(error, "a cart cannot be both absent and of an expected incarnation");
    }
    if ((request->on_conflict || request->into_existing) && verb != CART_MERGE) {
        return CK_INVALID(error, "on_conflict and into_existing are only for a merge");
    }
    if (request->on_conflict > CASKIT_CART_REPLACE) {
        return CK_INVALID(error, "on_conflict is not a caskit_cart_on_conflict");
    }
    if (request->lapse_ms && verb != CART_CHECKOUT) {
        return CK_INVALID(error, "a lapse is only for a checkout");
    }
    return caskit__check_duration(request->lapse_ms, "lapse", error);
}

static caskit_status read_request(caskit_cart_request *request, const cart_arguments *given,
                                  caskit_error *error) {
    CK_TRY(caskit__struct_in(request, sizeof *request, given->request, error));
    CK_TRY(check_fields_of_one_call(request, given->verb, error));
    if (request->expected_version && !request->expected_incarnation) {
        return CK_INVALID(error, "an expected version needs the expected incarnation too");
    }
    if (request->operation_id.data || request->operation_id.size || given->verb == CART_COMPLETE) {
        CK_TRY(caskit__check_name(request->operation_id, "operation ID", error));
        if (request->operation_id.size == 0) {
            return CK_INVALID(error, "the operation ID is empty");
        }
    }
    return caskit__cart_check_lifetime(request->lifetime_ms, error);
}

static caskit_status check_line(const caskit_cart_change *change, caskit_error *error) {
    if (!change->sets_quantity && !change->sets_price && !change->attributes.data) {
        return CK_INVALID(error, "the update gives no quantity, price or attributes");
    }
    if (change->action == CASKIT_CART_REPRICE && !change->sets_price) {
        return CK_INVALID(error, "the repricing gives no price; a price of 0 needs sets_price");
    }
    if (change->action == CASKIT_CART_ADD && change->quantity == 0) {
        return CK_INVALID(error, "the quantity to add must be at least 1");
    }
    if (change->quantity > INT64_MAX) {
        return CK_INVALID(error, "the quantity %" PRIu64 " does not fit 63 bits", change->quantity);
    }
    if (change->unit_price < 0) {
        return CK_INVALID(error, "the unit price %" PRId64 " is negative", change->unit_price);
    }
    if (change->attributes.data || change->attributes.size) {
        CK_TRY(caskit__check_name(change->attributes, "attribute data", error));
    }
    return CASKIT_OK;
}

/* Zeroes the fields that the action does not use, so that they cannot set two repeats apart,
 * and makes the two flags tell whether a price and a quantity are given. */
static caskit_status read_change(caskit_cart_change *change, const cart_arguments *given,
                                 size_t index, caskit_error *error) {
    /* The caller's structs may be of another release, and so of another size. */
    size_t stride = given->changes->struct_size;
    const void *theirs = (const char *)given->changes + index * stride;
    CK_TRY(caskit__struct_in(change, sizeof *change, theirs, error));
    if (change->struct_size != stride || stride % sizeof(size_t) != 0) {
        return CK_INVALID(error, "the struct_size of change %zu is wrong", index);
    }
    switch (change->action) {
    case CASKIT_CART_CLEAR:
        *change = (caskit_cart_change){.action = change->action, .sku = {"", 0}};
        break;
    case CASKIT_CART_REMOVE:
        *change = (caskit_cart_change){.action = change->action, .sku = change->sku};
        break;
    case CASKIT_CART_REPRICE:
        change->quantity = 0;
        change->attributes = (caskit_bytes){0};
        break;
    case CASKIT_CART_ADD:
    case CASKIT_CART_SET:
    case CASKIT_CART_UPDATE:
        break;
    default:
        return CK_INVALID(error, "the action of change %zu is not a caskit_cart_action", index);
    }
    change->sets_price |= change->unit_price != 0;
    change->sets_quantity |= change->quantity != 0 || change->action != CASKIT_CART_UPDATE;
    CK_TRY(check_line(change, error));
    return caskit__check_name(change->sku, "SKU", error);
}

static void pack_change(ck_buffer *out, const caskit_cart_change *change) {
    caskit__pack_uint(out, change->action);
    caskit__pack_bytes(out, change->sku);
    caskit__pack_int(out, change->sets_quantity ? (int64_t)change->quantity : -1);
    caskit__pack_int(out, change->sets_price ? change->unit_price : -1);
    if (change->attributes.data) {
        caskit__pack_bytes(out, change->attributes);
    } else {
        caskit__pack_nil(out);
    }
}

/* `summary` is NULL where no digest is needed. */
static caskit_status read_changes(cart_edits *edits, const cart_arguments *given,
                                  ck_buffer *summary, caskit_error *error) {
    if (!given->changes || given->change_count == 0) {
        return CK_INVALID(error, "the changes are NULL, or there are none");
    }
    if (given->change_count > MAX_CHANGES) {
        return CK_FAIL(error, CASKIT_OVER_LIMIT, "the call has %zu changes, over the limit of %d",
                       given->change_count, MAX_CHANGES);
    }
    CK_TRY(caskit__cart_edits_begin(edits, given->change_count, error));
    size_t bytes = 0;
    bool updates = false;
    for (size_t i = 0; i < given->change_count; i++) {
        caskit_cart_change change;
        CK_TRY(read_change(&change, given, i, error));
        /* A clear discards the edits before it, so a missing line would go unnoticed. */
        updates |= change.action == CASKIT_CART_UPDATE;
        if (updates && change.action == CASKIT_CART_CLEAR) {
            return CK_INVALID(error, "change %zu is a clear, which cannot follow an update", i);
        }
        bytes += change.sku.size + change.attributes.size;
        if (bytes > MAX_CHANGE_BYTES) {
            return CK_FAIL(error, CASKIT_OVER_LIMIT,
                           "the changes have over %d bytes of SKUs and attributes",
                           MAX_CHANGE_BYTES);
        }
        caskit__cart_edits_append(edits, &change);
        if (summary) {
            pack_change(summary, &change);
        }
    }
    caskit__cart_edits_sort(edits);
    return CASKIT_OK;
}

static caskit_status read_operation(cart_order *order, const cart_arguments *given,
                                    ck_buffer *summary, caskit_error *error) {
    caskit__pack_uint(summary, given->verb);
    if (given->verb == CART_EDIT) {
        CK_TRY(read_changes(&order->edits, given, summary, error));
    } else if (given->verb == CART_MERGE) {
        caskit__pack_bytes(summary, given->into);
    }
    if (order->merge_terms) {
        caskit__pack_uint(summary, order->merge_terms);
    }
    if (summary->failed) {
        return CK_NO_MEMORY(error);
    }
    order->operation = (cart_entry){caskit__cart_digest(order->request.operation_id),
                                    caskit__cart_digest(caskit__buffer_bytes(summary))};
    return CASKIT_OK;
}

caskit_status caskit__cart_order(cart_order *order, const cart_arguments *given,
                                 caskit_error *error) {
    *order = (cart_order){.verb = given->verb};
    CK_TRY(read_request(&order->request, given, error));
    order->merge_terms =
        order->request.on_conflict | (order->request.into_existing ? MERGE_INTO_EXISTING : 0U);
    if (!order->request.operation_id.data) {
        return given->verb == CART_EDIT ? read_changes(&order->edits, given, NULL, error)
                                        : CASKIT_OK;
    }
    ck_buffer summary = {0};
    caskit_status status = read_operation(order, given, &summary, error);
    caskit__buffer_free(&summary);
    return status;
}
