/*
 * What the shop keeps for good, in SQLite: prices, saved carts and orders. A failure of the
 * database ends the program.
 */
#ifndef SHOP_DATABASE_H
#define SHOP_DATABASE_H

#include <sqlite3.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_ITEMS = 16,
    NAME_SIZE = 64,
};

typedef struct item {
    char sku[NAME_SIZE];
    uint64_t quantity;
    int64_t unit_price;
} item;

typedef struct item_list {
    item each[MAX_ITEMS];
    size_t count;
} item_list;

/* A cart as a customer sees it. Each form on the page sends it back. */
typedef struct page {
    char customer[NAME_SIZE];
    char cart[NAME_SIZE];
    bool is_guest;
    bool checked_out;
    uint64_t incarnation, version;
    item_list items;
    int64_t total;
} page;

/* An order whose money is reserved, and not yet taken or released. */
typedef struct held_order {
    char cart[NAME_SIZE];
    char payment_id[NAME_SIZE];
} held_order;

/* Each process opens its own, and closes it with sqlite3_close. */
sqlite3 *database_open(const char *path);

void database_set_prices(sqlite3 *database, const item_list *prices);
item_list database_prices(sqlite3 *database);

/* Ignored if a later version of the same incarnation is saved already. */
void database_save_cart(sqlite3 *database, const page *cart);
item_list database_saved_cart(sqlite3 *database, const char *cart);

uint64_t database_paid_orders(sqlite3 *database, const char *customer);

/* Stands for the payment provider's authorization too. A second copy does nothing. */
void database_hold(sqlite3 *database, const char *payment_id, uint64_t number, const page *cart);
bool database_next_held(sqlite3 *database, held_order *order);

/* Takes or releases the money, unless one of the two has been done. Gives the order's number if it
 * is paid, and else 0. */
uint64_t database_settle(sqlite3 *database, const char *payment_id, bool takes_money);

#endif
