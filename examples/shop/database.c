#include "database.h"

#include <stdio.h>
#include <stdlib.h>

/* Syncing is off because this database is thrown away after the run. A real one needs it. */
static const char schema[] =
    "PRAGMA synchronous = OFF;"
    "CREATE TABLE IF NOT EXISTS prices (sku PRIMARY KEY, price);"
    "CREATE TABLE IF NOT EXISTS carts (cart PRIMARY KEY, incarnation, version);"
    "CREATE TABLE IF NOT EXISTS cart_lines (cart, sku, quantity, price);"
    "CREATE TABLE IF NOT EXISTS orders"
    "  (payment PRIMARY KEY, number UNIQUE, customer, cart, amount, state);"
    "CREATE TABLE IF NOT EXISTS order_lines (payment, sku, quantity, price);"
    "CREATE UNIQUE INDEX IF NOT EXISTS paid_once ON orders (cart) WHERE state = 'paid';";

static void expect(sqlite3 *database, int code, int wanted) {
    if (code != wanted) {
        fprintf(stderr, "shop: the database failed: %s\n", sqlite3_errmsg(database));
        _Exit(1);
    }
}

/* One parameter of a statement: its text, or else its number. */
typedef struct value {
    const char *text;
    int64_t number;
} value;
#define TEXT(given) ((value){.text = (given)})
#define NUMBER(given) ((value){.number = (int64_t)(given)})
#define MAX_VALUES 5
#define WITH(...) ((value[MAX_VALUES]){__VA_ARGS__})

static sqlite3_stmt *prepare(sqlite3 *database, const char *sql, const value *values) {
    sqlite3_stmt *statement;
    expect(database, sqlite3_prepare_v2(database, sql, -1, &statement, NULL), SQLITE_OK);
    for (int i = 0; values && i < MAX_VALUES && i < sqlite3_bind_parameter_count(statement); i++) {
        int code = values[i].text ? sqlite3_bind_text(statement, i + 1, values[i].text, -1, NULL)
                                  : sqlite3_bind_int64(statement, i + 1, values[i].number);
        expect(database, code, SQLITE_OK);
    }
    return statement;
}

static void finish(sqlite3_stmt *statement) {
    sqlite3 *database = sqlite3_db_handle(statement);
    expect(database, sqlite3_finalize(statement), SQLITE_OK);
}

/* Gives the number in the first row, or 0 if there is none. */
static uint64_t run(sqlite3_stmt *statement) {
    int64_t number = sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : 0;
    finish(statement);
    return (uint64_t)number;
}

static void copy_name(char name[NAME_SIZE], sqlite3_stmt *statement, int column) {
    snprintf(name, NAME_SIZE, "%s", (const char *)sqlite3_column_text(statement, column));
}

static item_list read_items(sqlite3_stmt *statement) {
    item_list items = {0};
    while (items.count < MAX_ITEMS && sqlite3_step(statement) == SQLITE_ROW) {
        item *row = &items.each[items.count++];
        copy_name(row->sku, statement, 0);
        row->quantity = (uint64_t)sqlite3_column_int64(statement, 1);
        row->unit_price = sqlite3_column_int64(statement, 2);
    }
    finish(statement);
    return items;
}

static void write_items(sqlite3 *database, const char *sql, const char *owner,
                        const item_list *items) {
    for (const item *row = items->each; row < items->each + items->count; row++) {
        run(prepare(
            database, sql,
            WITH(TEXT(owner), TEXT(row->sku), NUMBER(row->quantity), NUMBER(row->unit_price))));
    }
}

sqlite3 *database_open(const char *path) {
    sqlite3 *database;
    int code = sqlite3_open(path, &database);
    expect(database, code, SQLITE_OK);
    sqlite3_busy_timeout(database, 60000);
    expect(database, sqlite3_exec(database, schema, NULL, NULL, NULL), SQLITE_OK);
    return database;
}

void database_set_prices(sqlite3 *database, const item_list *prices) {
    run(prepare(database, "BEGIN IMMEDIATE", NULL));
    write_items(database, "REPLACE INTO prices VALUES (?2, ?4)", "", prices);
    run(prepare(database, "COMMIT", NULL));
}

item_list database_prices(sqlite3 *database) {
    return read_items(prepare(database, "SELECT sku, 0, price FROM prices", NULL));
}

void database_save_cart(sqlite3 *database, const page *cart) {
    run(prepare(database, "BEGIN IMMEDIATE", NULL));
    if (run(prepare(database,
                    "INSERT INTO carts VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE"
                    " SET incarnation = ?2, version = ?3 WHERE incarnation != ?2 OR version < ?3"
                    " RETURNING 1",
                    WITH(TEXT(cart->cart), NUMBER(cart->incarnation), NUMBER(cart->version))))) {
        run(prepare(database, "DELETE FROM cart_lines WHERE cart = ?", WITH(TEXT(cart->cart))));
        write_items(database, "INSERT INTO cart_lines VALUES (?, ?, ?, ?)", cart->cart,
                    &cart->items);
    }
    run(prepare(database, "COMMIT", NULL));
}

item_list database_saved_cart(sqlite3 *database, const char *cart) {
    return read_items(prepare(
        database, "SELECT sku, quantity, price FROM cart_lines WHERE cart = ? ORDER BY rowid",
        WITH(TEXT(cart))));
}

uint64_t database_paid_orders(sqlite3 *database, const char *customer) {
    return run(prepare(database,
                       "SELECT count(*) FROM orders WHERE customer = ? AND state = 'paid'",
                       WITH(TEXT(customer))));
}

void database_hold(sqlite3 *database, const char *payment_id, uint64_t number, const page *cart) {
    run(prepare(database, "BEGIN IMMEDIATE", NULL));
    if (run(prepare(database,
                    "INSERT INTO orders VALUES (?, ?, ?, ?, ?, 'held')"
                    " ON CONFLICT (payment) DO NOTHING RETURNING 1",
                    WITH(TEXT(payment_id), NUMBER(number), TEXT(cart->customer), TEXT(cart->cart),
                         NUMBER(cart->total))))) {
        write_items(database, "INSERT INTO order_lines VALUES (?, ?, ?, ?)", payment_id,
                    &cart->items);
    }
    run(prepare(database, "COMMIT", NULL));
}

bool database_next_held(sqlite3 *database, held_order *order) {
    sqlite3_stmt *statement =
        prepare(database, "SELECT cart, payment FROM orders WHERE state = 'held'", NULL);
    bool found = sqlite3_step(statement) == SQLITE_ROW;
    if (found) {
        copy_name(order->cart, statement, 0);
        copy_name(order->payment_id, statement, 1);
    }
    finish(statement);
    return found;
}

uint64_t database_settle(sqlite3 *database, const char *payment_id, bool takes_money) {
    /* The index paid_once can refuse the first of these, which leaves the order to the second. */
    run(prepare(database,
                "UPDATE OR IGNORE orders SET state = 'paid'"
                " WHERE payment = ? AND state = 'held' AND ?",
                WITH(TEXT(payment_id), NUMBER(takes_money))));
    run(prepare(database,
                "UPDATE orders SET state = 'released' WHERE payment = ? AND state = 'held'",
                WITH(TEXT(payment_id))));
    return run(prepare(database, "SELECT number FROM orders WHERE payment = ? AND state = 'paid'",
                       WITH(TEXT(payment_id))));
}
