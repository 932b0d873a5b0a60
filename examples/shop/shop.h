/*
 * The request handlers of a shop. Carts live in memcached, and a customer's is saved to the
 * database after each change. A guest's is not, and ends with the server. A change that is under
 * way when memcached loses the cart can be lost too, but nothing is ever paid for twice.
 *
 * A handler that takes a page leaves the new page in it. If the cart refuses, the handler returns
 * CASKIT_OK with `refusal` set. After that or an error, view the cart again.
 */
#ifndef SHOP_SHOP_H
#define SHOP_SHOP_H

#include "database.h"

#include <caskit/cart.h>
#include <caskit/idgen.h>

/* One for each process. */
typedef struct shop {
    sqlite3 *database;
    caskit_cart *carts;
    caskit_idgen *order_numbers;
    uint64_t payment_ms; /* A checkout lapses after this. */
    const char *refusal; /* Of the last call, or NULL. */
    caskit_error error;
} shop;

/* The files are "shop.db" and "orders.ids" in `directory`. Close the shop also after a failure. */
caskit_status shop_open(shop *self, caskit_client *client, const char *directory,
                        uint64_t payment_ms);
void shop_close(shop *self);

/* These restore a cart that memcached lacks, and bring its prices up to date. */
caskit_status shop_view(shop *self, const char *customer, page *shown);
caskit_status shop_view_as_guest(shop *self, const char *session, page *shown);

/* The browser sends the same `click_id` with each copy of one request. */
caskit_status shop_add(shop *self, page *shown, const char *sku, uint64_t quantity,
                       const char *click_id);
caskit_status shop_change_quantity(shop *self, page *shown, const char *sku, int64_t quantity);
caskit_status shop_log_in(shop *self, page *shown, const char *customer);

/* Reserves the total of the page, and is refused if the cart or a price has changed since. */
caskit_status shop_begin_payment(shop *self, page *shown, const char *payment_id);
/* For a payment that has begun. Gives the order's number if the money is taken, and 0 if it is
 * released. It is safe to repeat. */
caskit_status shop_finish_payment(shop *self, const char *cart, const char *payment_id,
                                  uint64_t *number);
/* Finishes every payment that has begun. Run it now and then, for those that a crash has left. */
caskit_status shop_finish_payments(shop *self);

#endif
