#include "shop.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    FIRST_ORDER_NUMBER = 1000,
    MAX_RESTORES = 5,
};

caskit_status shop_open(shop *self, caskit_client *client, const char *directory,
                        uint64_t payment_ms) {
    char path[4096];
    snprintf(path, sizeof path, "%s/shop.db", directory);
    *self = (shop){.database = database_open(path), .payment_ms = payment_ms};
    snprintf(path, sizeof path, "%s/orders.ids", directory);
    caskit_idgen_options numbers =
        CASKIT_IDGEN_OPTIONS(.state_file = path, .start = FIRST_ORDER_NUMBER, .max_block = 1);
    caskit_status status = caskit_cart_open(&self->carts, client, "shop", NULL, &self->error);
    return status
               ? status
               : caskit_idgen_open(&self->order_numbers, client, "orders", &numbers, &self->error);
}

void shop_close(shop *self) {
    caskit_idgen_close(self->order_numbers);
    caskit_cart_close(self->carts);
    sqlite3_close(self->database);
}

static caskit_status fail(shop *self, caskit_status status, const char *message) {
    self->error.status = status;
    snprintf(self->error.message, sizeof self->error.message, "%s", message);
    return status;
}

/* Takes the end of a call on the page's cart. */
static caskit_status show(shop *self, caskit_status status, const caskit_cart_result *result,
                          page *shown) {
    self->refusal =
        result->outcome && !result->done ? caskit_cart_outcome_name(result->outcome) : NULL;
    if (status != CASKIT_OK) {
        return status;
    }
    shown->checked_out = result->checked_out;
    shown->incarnation = result->incarnation;
    shown->version = result->version;
    shown->total = result->total_price;
    shown->items = (item_list){0};
    caskit_cart_line line = CASKIT_CART_LINE();
    while (shown->items.count < MAX_ITEMS &&
           caskit_cart_lines_get(result->lines, shown->items.count, &line, NULL) == CASKIT_OK) {
        item *row = &shown->items.each[shown->items.count++];
        *row = (item){.quantity = line.quantity, .unit_price = line.unit_price};
        snprintf(row->sku, sizeof row->sku, "%.*s", (int)line.sku.size,
                 (const char *)line.sku.data);
    }
    caskit_cart_lines_free(result->lines);
    return CASKIT_OK;
}

static caskit_status show_and_save(shop *self, caskit_status status,
                                   const caskit_cart_result *result, page *shown) {
    status = show(self, status, result, shown);
    if (result->done && result->incarnation && !shown->is_guest) {
        database_save_cart(self->database, shown);
    }
    return status;
}

/* Another tab may have changed the cart, but it must be the same cart. Without this, an add would
 * begin a new one after a restart, and hide the saved one. */
static caskit_cart_request on_the_same_cart(const page *shown) {
    return CASKIT_CART_REQUEST(.expected_incarnation = shown->incarnation, .with_lines = 1);
}

/* Makes one change for each item, all in one step. With no item, it is a clear. */
static caskit_status apply(shop *self, page *shown, caskit_cart_action action,
                           const item_list *items, const caskit_cart_request *request) {
    caskit_cart_change changes[MAX_ITEMS] = {CASKIT_CART_CHANGE(.action = CASKIT_CART_CLEAR)};
    for (size_t i = 0; i < items->count; i++) {
        const item *row = &items->each[i];
        changes[i] = CASKIT_CART_CHANGE(.action = action, .sku = CASKIT_STR(row->sku),
                                        .quantity = row->quantity, .unit_price = row->unit_price,
                                        .sets_price = 1);
    }
    caskit_cart_result result = CASKIT_CART_RESULT();
    caskit_status status =
        caskit_cart_apply(self->carts, CASKIT_STR(shown->cart), changes,
                          items->count ? items->count : 1, request, &result, &self->error);
    return show(self, status, &result, shown);
}

static const item *find(const item_list *items, const char *sku) {
    for (size_t i = 0; i < items->count; i++) {
        if (strcmp(items->each[i].sku, sku) == 0) {
            return &items->each[i];
        }
    }
    return NULL;
}

/* Only if a price differs, since a new version makes the other tabs' pages stale. */
static caskit_status reprice(shop *self, page *shown) {
    item_list prices = database_prices(self->database);
    for (size_t i = 0; i < shown->items.count && !shown->checked_out; i++) {
        const item *listed = find(&prices, shown->items.each[i].sku);
        if (listed && listed->unit_price != shown->items.each[i].unit_price) {
            caskit_cart_request request = on_the_same_cart(shown);
            return apply(self, shown, CASKIT_CART_REPRICE, &prices, &request);
        }
    }
    return CASKIT_OK;
}

/* Each order has a cart of its own name, so lines that are paid for are never restored. */
static void name_cart(shop *self, page *shown) {
    snprintf(shown->cart, sizeof shown->cart, "%s/%s/%" PRIu64, shown->is_guest ? "guest" : "user",
             shown->customer, database_paid_orders(self->database, shown->customer));
}

static caskit_status read_cart(shop *self, page *shown) {
    caskit_cart_result result = CASKIT_CART_RESULT();
    name_cart(self, shown);
    return show(self, caskit_cart_read(self->carts, CASKIT_STR(shown->cart), &result, &self->error),
                &result, shown);
}

static caskit_status restore(shop *self, page *shown) {
    /* The cart may be missing because it has just been completed. */
    caskit_status status = shop_finish_payments(self);
    if (status != CASKIT_OK) {
        return status;
    }
    name_cart(self, shown);
    item_list saved = database_saved_cart(self->database, shown->cart);
    caskit_cart_request request = CASKIT_CART_REQUEST(.if_absent = 1, .with_lines = 1);
    if (!shown->is_guest) {
        /* So that a slow restore cannot bring the cart back after its order. */
        request.operation_id = CASKIT_STR("restore");
    }
    return apply(self, shown, CASKIT_CART_ADD, &saved, &request);
}

static caskit_status view(shop *self, const char *name, bool is_guest, page *shown) {
    if (strlen(name) > NAME_SIZE / 2) {
        return fail(self, CASKIT_INVALID_ARGUMENT, "the name is too long");
    }
    *shown = (page){.is_guest = is_guest};
    snprintf(shown->customer, sizeof shown->customer, "%s", name);
    caskit_status status = read_cart(self, shown);
    for (int i = 0; i < MAX_RESTORES && status == CASKIT_NOT_FOUND; i++) {
        status = restore(self, shown);
        status = status ? status : read_cart(self, shown);
    }
    return status ? status : reprice(self, shown);
}

caskit_status shop_view(shop *self, const char *customer, page *shown) {
    return view(self, customer, false, shown);
}

caskit_status shop_view_as_guest(shop *self, const char *session, page *shown) {
    return view(self, session, true, shown);
}

caskit_status shop_add(shop *self, page *shown, const char *sku, uint64_t quantity,
                       const char *click_id) {
    item_list prices = database_prices(self->database);
    const item *listed = find(&prices, sku);
    if (!listed) {
        return fail(self, CASKIT_INVALID_ARGUMENT, "the shop has no such item");
    }
    caskit_cart_request request = on_the_same_cart(shown);
    request.operation_id = CASKIT_STR(click_id);
    caskit_cart_result result = CASKIT_CART_RESULT();
    caskit_status status =
        caskit_cart_add(self->carts, CASKIT_STR(shown->cart), CASKIT_STR(sku), quantity,
                        listed->unit_price, &request, &result, &self->error);
    return show_and_save(self, status, &result, shown);
}

caskit_status shop_change_quantity(shop *self, page *shown, const char *sku, int64_t quantity) {
    caskit_cart_request request = on_the_same_cart(shown);
    caskit_cart_result result = CASKIT_CART_RESULT();
    caskit_status status =
        caskit_cart_update(self->carts, CASKIT_STR(shown->cart), CASKIT_STR(sku), quantity,
                           CASKIT_CART_UNCHANGED, &request, &result, &self->error);
    return show_and_save(self, status, &result, shown);
}

caskit_status shop_log_in(shop *self, page *shown, const char *customer) {
    const page guest = *shown;
    /* Only a view may make a customer's cart, since it knows of the saved lines. */
    caskit_status status = shop_view(self, customer, shown);
    if (status != CASKIT_OK) {
        return status;
    }
    /* Who picks the same item before and after logging in wants it once. */
    caskit_cart_request request =
        CASKIT_CART_REQUEST(.on_conflict = CASKIT_CART_MAX, .into_existing = 1, .with_lines = 1);
    caskit_cart_result result = CASKIT_CART_RESULT();
    status = caskit_cart_merge(self->carts, CASKIT_STR(guest.cart), CASKIT_STR(shown->cart),
                               &request, &result, &self->error);
    return show_and_save(self, status, &result, shown);
}

caskit_status shop_begin_payment(shop *self, page *shown, const char *payment_id) {
    if (shown->is_guest || shown->items.count == 0 || strlen(payment_id) >= NAME_SIZE) {
        return fail(self, CASKIT_INVALID_ARGUMENT,
                    "a payment needs a customer, an item and a short ID");
    }
    caskit_cart_request request = on_the_same_cart(shown);
    request.expected_version = shown->version;
    request.operation_id = CASKIT_STR(payment_id);
    request.lapse_ms = self->payment_ms;
    /* A new price makes a new version, which refuses the checkout. */
    caskit_status status = reprice(self, shown);
    if (status != CASKIT_OK) {
        return status;
    }
    caskit_cart_result result = CASKIT_CART_RESULT();
    status =
        caskit_cart_checkout(self->carts, CASKIT_STR(shown->cart), &request, &result, &self->error);
    status = show(self, status, &result, shown);
    if (!result.done) {
        return status;
    }
    uint64_t number;
    status = caskit_idgen_next(self->order_numbers, &number, &self->error);
    if (status == CASKIT_OK) {
        database_hold(self->database, payment_id, number, shown);
    }
    return status;
}

caskit_status shop_finish_payment(shop *self, const char *cart, const char *payment_id,
                                  uint64_t *number) {
    caskit_cart_result result = CASKIT_CART_RESULT();
    caskit_status status = caskit_cart_complete(self->carts, CASKIT_STR(cart),
                                                CASKIT_STR(payment_id), &result, &self->error);
    *number = 0;
    if (status != CASKIT_OK && status != CASKIT_NOT_FOUND) {
        return status;
    }
    /* The database has the last word, since a lost cart cannot tell whether it was completed. */
    *number = database_settle(self->database, payment_id, result.done);
    self->refusal = *number ? NULL : "released";
    return CASKIT_OK;
}

caskit_status shop_finish_payments(shop *self) {
    caskit_status status = CASKIT_OK;
    held_order order;
    while (status == CASKIT_OK && database_next_held(self->database, &order)) {
        uint64_t number;
        status = shop_finish_payment(self, order.cart, order.payment_id, &number);
    }
    return status;
}
