/* One customer's day in the shop, on a private memcached. It prints the page after each step. */
#include "shop.h"

#include <support/process.h>
#include <support/server.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PAYMENT_MS = 15 * 60 * 1000,
    BRIEF_PAYMENT_MS = 50,
    MAX_RELOADS = 500,
};

static shop store;
static bool failed;

static void report(const char *step, caskit_status status, const page *shown) {
    failed |= status != CASKIT_OK;
    printf("%-34s", step);
    if (status != CASKIT_OK || store.refusal) {
        printf("%s: %s\n", status ? "failed" : "refused",
               status ? store.error.message : store.refusal);
        return;
    }
    for (size_t i = 0; i < shown->items.count; i++) {
        const item *row = &shown->items.each[i];
        printf("%" PRIu64 " %s at %" PRId64 ", ", row->quantity, row->sku, row->unit_price);
    }
    printf("total %" PRId64 "%s\n", shown->total, shown->checked_out ? ", checked out" : "");
}

static void finish_payment(const char *step, const page *shown, const char *payment_id) {
    uint64_t number;
    caskit_status status = shop_finish_payment(&store, shown->cart, payment_id, &number);
    if (number == 0) {
        report(step, status, shown);
    } else {
        printf("%-34sorder %" PRIu64 "\n", step, number);
    }
}

static void set_prices(int64_t tea, int64_t cup) {
    item_list prices = {{{"tea", 0, tea}, {"cup", 0, cup}, {"pot", 0, 3000}}, 3};
    database_set_prices(store.database, &prices);
}

static void fill_the_cart(page *tab) {
    set_prices(450, 900);
    report("Ann opens her cart", shop_view(&store, "ann", tab), tab);
    report("She adds tea", shop_add(&store, tab, "tea", 2, "click-1"), tab);
    report("She comes back as a guest", shop_view_as_guest(&store, "session-7", tab), tab);
    report("She adds tea", shop_add(&store, tab, "tea", 1, "click-2"), tab);
    report("She adds a cup", shop_add(&store, tab, "cup", 1, "click-3"), tab);
    report("It was a double click", shop_add(&store, tab, "cup", 1, "click-3"), tab);
    report("She adds a pot", shop_add(&store, tab, "pot", 1, "click-4"), tab);
    report("She logs in", shop_log_in(&store, tab, "ann"), tab);

    page other = *tab;
    report("One tab removes the pot", shop_change_quantity(&store, tab, "pot", 0), tab);
    report("The other wants two pots", shop_change_quantity(&store, &other, "pot", 2), &other);
}

static void reload_after_restart(server *cache, page *tab) {
    server_restart(cache);
    caskit_status status = shop_view(&store, "ann", tab);
    for (int i = 0; i < MAX_RELOADS && status == CASKIT_UNAVAILABLE; i++) {
        sleep_ms(10);
        status = shop_view(&store, "ann", tab);
    }
    report("memcached restarts; she reloads", status, tab);
}

static void pay(page *tab) {
    set_prices(475, 950);
    report("Prices rise before she pays", shop_begin_payment(&store, tab, "pay-1"), tab);

    store.payment_ms = BRIEF_PAYMENT_MS;
    report("She pays, and the shop crashes", shop_begin_payment(&store, tab, "pay-2"), tab);
    sleep_ms(2 * (int64_t)BRIEF_PAYMENT_MS);
    store.payment_ms = PAYMENT_MS;
    report("The checkout lapses", shop_view(&store, "ann", tab), tab);

    page other = *tab;
    report("She pays again", shop_begin_payment(&store, tab, "pay-3"), tab);
    report("So does the other tab", shop_begin_payment(&store, &other, "pay-4"), &other);
    finish_payment("The crashed payment is retried", tab, "pay-2");
    finish_payment("Her payment goes through", tab, "pay-3");
    report("She opens her cart", shop_view(&store, "ann", tab), tab);
}

int main(void) {
    char directory[] = "/tmp/shop.XXXXXX";
    if (!mkdtemp(directory) || chdir(directory) != 0) {
        die(directory);
    }
    server cache;
    server_start(&cache, "");
    caskit_client *client = NULL;
    caskit_client_options options =
        CASKIT_CLIENT_OPTIONS(.servers = cache.address, .timeout_ms = 10000);
    failed = caskit_client_new(&client, &options, &store.error) ||
             shop_open(&store, client, directory, PAYMENT_MS);
    if (failed) {
        fprintf(stderr, "shop: %s\n", store.error.message);
    } else {
        page tab = {0};
        fill_the_cart(&tab);
        reload_after_restart(&cache, &tab);
        pay(&tab);
    }
    shop_close(&store);
    caskit_client_free(client);
    server_stop(&cache);
    unlink("shop.db");
    unlink("orders.ids");
    rmdir(directory);
    return failed;
}
