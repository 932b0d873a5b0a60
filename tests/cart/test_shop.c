/* The example shop, judged by its books. */
#include <harness/shell.h>

#include <examples/shop/shop.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    CUSTOMERS = 3,
    TABS = 3 * CUSTOMERS,
    PAYMENT_MS = 100,
    ORDERS_EACH_PHASE = 12,
    MAX_VISITS = 100000,
    PATIENCE_US = 120000000,
};

static const char *const customers[CUSTOMERS] = {"ann", "bob", "cyd"};

static void the_shop_tells_its_story(void **state) {
    assert_prints(shell("shop | tail -n +8 | cut -c35-"), 0,
                  "2 tea at 450, 1 cup at 900, 1 pot at 3000, total 4800\n"
                  "2 tea at 450, 1 cup at 900, total 1800\n"
                  "refused: no_such_line\n"
                  "2 tea at 450, 1 cup at 900, total 1800\n"
                  "refused: version_differs\n"
                  "2 tea at 475, 1 cup at 950, total 1900, checked out\n"
                  "2 tea at 475, 1 cup at 950, total 1900\n"
                  "2 tea at 475, 1 cup at 950, total 1900, checked out\n"
                  "refused: checked_out\n"
                  "refused: released\n"
                  "order 1001\n"
                  "total 0\n");
}

/* A price's last three digits tell the item, and the rest tells the list. */
static void set_prices(sqlite3 *database, int64_t list) {
    item_list prices = {
        {{"tea", 0, list * 1000 + 1}, {"cup", 0, list * 1000 + 2}, {"gift", 0, list * 1000 + 3}},
        3};
    database_set_prices(database, &prices);
}

static int64_t ask(sqlite3 *database, const char *sql) {
    sqlite3_stmt *statement;
    require(sqlite3_prepare_v2(database, sql, -1, &statement, NULL) == SQLITE_OK);
    require(sqlite3_step(statement) == SQLITE_ROW);
    int64_t answer = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    return answer;
}

/* In memory that all the processes share. */
typedef struct day {
    caskit_client *client;
    _Atomic bool server_down, closing;
    _Atomic uint64_t tabs_that_met_the_outage;
    _Atomic uint64_t paid, abandoned, logins;
    _Atomic uint64_t tea_added[CUSTOMERS], tea_in_doubt[CUSTOMERS];
} day;

typedef struct tab {
    day *all;
    shop store;
    size_t customer;
    uint64_t chance;
    page shown;
    char id[NAME_SIZE]; /* Of this visit. */
} tab;

static caskit_status add_tea(tab *self) {
    caskit_status status = shop_add(&self->store, &self->shown, "tea", 1, self->id);
    bool added = status == CASKIT_OK && !self->store.refusal;
    self->all->tea_added[self->customer] += added;
    self->all->tea_in_doubt[self->customer] += status == CASKIT_OUTCOME_UNKNOWN;
    /* A double click. */
    return added ? shop_add(&self->store, &self->shown, "tea", 1, self->id) : status;
}

static caskit_status bring_a_gift(tab *self) {
    caskit_status status = shop_view_as_guest(&self->store, self->id, &self->shown);
    status = status ? status : shop_add(&self->store, &self->shown, "gift", 1, self->id);
    status = status ? status : shop_log_in(&self->store, &self->shown, customers[self->customer]);
    self->all->logins += status == CASKIT_OK && !self->store.refusal;
    return status;
}

/* The payment's ID begins with the total that the customer agreed to. */
static caskit_status pay(tab *self) {
    char id[NAME_SIZE];
    snprintf(id, sizeof id, "%" PRId64 " %s", self->shown.total, self->id);
    caskit_status status = shop_begin_payment(&self->store, &self->shown, id);
    if (status != CASKIT_OK || self->store.refusal) {
        return status;
    }
    if (random_between(&self->chance, 0, 3) == 0) {
        self->all->abandoned++;
        return CASKIT_OK;
    }
    uint64_t number;
    status = shop_finish_payment(&self->store, self->shown.cart, id, &number);
    self->all->paid += number != 0;
    return status;
}

static caskit_status visit(tab *self) {
    caskit_status status = shop_view(&self->store, customers[self->customer], &self->shown);
    /* The page grows stale meanwhile. */
    sleep_ms((int64_t)random_between(&self->chance, 1, 4));
    if (status != CASKIT_OK) {
        return status;
    }
    switch (random_between(&self->chance, 0, 7)) {
    case 0:
        return bring_a_gift(self);
    case 1:
        return shop_add(&self->store, &self->shown, "cup", 1, self->id);
    case 2:
        return shop_change_quantity(&self->store, &self->shown, "cup",
                                    (int64_t)random_between(&self->chance, 0, 2));
    case 3:
    case 4:
        return self->shown.items.count ? pay(self) : CASKIT_OK;
    default:
        return add_tea(self);
    }
}

static bool browse(void *context, size_t index) {
    tab self = {.all = context, .customer = index % CUSTOMERS, .chance = index + 1};
    bool went_well = shop_open(&self.store, self.all->client, ".", PAYMENT_MS) == CASKIT_OK;
    bool met_the_outage = false;
    for (int i = 0; i < MAX_VISITS && went_well && !self.all->closing; i++) {
        snprintf(self.id, sizeof self.id, "%zu-%d", index, i);
        bool server_down = self.all->server_down;
        caskit_status status = visit(&self);
        if (server_down && !met_the_outage) {
            met_the_outage = true;
            self.all->tabs_that_met_the_outage++;
        }
        went_well = status == CASKIT_OK || status == CASKIT_NOT_FOUND ||
                    status == CASKIT_UNAVAILABLE || status == CASKIT_OUTCOME_UNKNOWN;
    }
    if (!went_well) {
        fprintf(stderr, "%s\n", self.store.error.message);
    }
    shop_close(&self.store);
    return went_well;
}

static void await(const _Atomic uint64_t *count, uint64_t wanted) {
    int64_t give_up_at_us = monotonic_us() + PATIENCE_US;
    while (*count < wanted) {
        require(monotonic_us() < give_up_at_us);
        sleep_ms(2);
    }
}

static void run_the_day(day *all) {
    pid_t crowd = process_fork();
    if (crowd == 0) {
        _exit(race_processes(TABS, browse, all) != 0);
    }
    sqlite3 *database = database_open("shop.db");
    await(&all->paid, all->paid + ORDERS_EACH_PHASE);
    set_prices(database, 2);
    await(&all->paid, all->paid + ORDERS_EACH_PHASE);

    server_kill(&fixture.servers[0]);
    all->server_down = true;
    /* Then each acknowledged click is saved, so that the count of tea can be exact. */
    await(&all->tabs_that_met_the_outage, TABS);
    server_restart(&fixture.servers[0]);

    await(&all->paid, all->paid + ORDERS_EACH_PHASE);
    set_prices(database, 3);
    await(&all->paid, all->paid + ORDERS_EACH_PHASE);
    await(&all->abandoned, 1);
    await(&all->logins, 1);
    all->closing = true;
    assert_int_equal(process_wait(crowd), 0);
    sqlite3_close(database);
}

static void check_the_books(sqlite3 *database, const day *all) {
    /* Each order is for the total that its customer saw, and that is the sum of its lines. */
    assert_int_equal(ask(database, "SELECT count(*) FROM orders WHERE"
                                   " amount != CAST(payment AS INTEGER) OR amount IS NOT"
                                   " (SELECT sum(quantity * price) FROM order_lines"
                                   "  WHERE payment = orders.payment)"),
                     0);
    /* Each line has its own item's price, and each order the prices of one list. */
    assert_int_equal(ask(database, "SELECT count(*) FROM order_lines WHERE price % 1000 !="
                                   " CASE sku WHEN 'tea' THEN 1 WHEN 'cup' THEN 2 ELSE 3 END"),
                     0);
    assert_int_equal(ask(database, "SELECT max(lists) FROM (SELECT count(DISTINCT price / 1000)"
                                   " AS lists FROM order_lines GROUP BY payment)"),
                     1);
    assert_int_equal(ask(database, "SELECT count(DISTINCT price / 1000) FROM order_lines"), 3);
    /* Logins take the larger quantity. */
    assert_int_equal(ask(database, "SELECT count(*) FROM order_lines"
                                   " WHERE sku = 'gift' AND quantity != 1"),
                     0);
    assert_int_equal(ask(database, "SELECT count(*) FROM orders WHERE state = 'held'"), 0);
    require((uint64_t)ask(database, "SELECT count(*) FROM orders WHERE state = 'paid'") >=
            all->paid);
}

/* Each tea that a customer added is paid for once, or is still in the cart. */
static void check_the_tea(shop *store, const day *all, size_t customer) {
    char sql[256];
    snprintf(sql, sizeof sql,
             "SELECT sum(quantity) FROM order_lines JOIN orders USING (payment)"
             " WHERE sku = 'tea' AND state = 'paid' AND customer = '%s'",
             customers[customer]);
    uint64_t tea = (uint64_t)ask(store->database, sql);
    page shown;
    assert_ok(shop_view(store, customers[customer], &shown));
    assert_false(shown.checked_out);
    for (size_t i = 0; i < shown.items.count; i++) {
        tea += strcmp(shown.items.each[i].sku, "tea") == 0 ? shown.items.each[i].quantity : 0;
    }
    assert_in_range(tea, all->tea_added[customer],
                    all->tea_added[customer] + all->tea_in_doubt[customer]);
}

static void open_shop(shop *store) {
    assert_ok(shop_open(store, test_client(NULL, NULL), ".", 60000));
}

static void the_money_is_right_under_racing_tabs_and_a_restart(void **state) {
    day *all = shared_memory(sizeof *all);
    all->client = fixture.client;
    sqlite3 *database = database_open("shop.db");
    set_prices(database, 1);
    sqlite3_close(database);
    run_the_day(all);

    sleep_ms(PAYMENT_MS + 1);
    shop store;
    open_shop(&store);
    assert_ok(shop_finish_payments(&store));
    check_the_books(store.database, all);
    for (size_t customer = 0; customer < CUSTOMERS; customer++) {
        check_the_tea(&store, all, customer);
    }
    shop_close(&store);
}

static page begin_a_payment(shop *store) {
    page shown;
    open_shop(store);
    set_prices(store->database, 1);
    assert_ok(shop_view(store, "ann", &shown));
    assert_ok(shop_add(store, &shown, "tea", 2, "click"));
    assert_ok(shop_begin_payment(store, &shown, "pay"));
    assert_null(store->refusal);
    return shown;
}

static void crash_after_completing(shop *store, const page *shown) {
    caskit_cart_result result = CASKIT_CART_RESULT();
    assert_ok(caskit_cart_complete(store->carts, CASKIT_STR(shown->cart), CASKIT_STR("pay"),
                                   &result, &fixture.error));
    assert_true(result.done);
}

static void the_next_view_takes_the_money_of_a_completed_cart(void **state) {
    shop store;
    page shown = begin_a_payment(&store);
    crash_after_completing(&store, &shown);
    assert_ok(shop_view(&store, "ann", &shown));
    assert_int_equal(shown.total, 0);
    assert_int_equal(ask(store.database, "SELECT sum(amount) FROM orders WHERE state = 'paid'"),
                     2002);
    shop_close(&store);
}

static void a_completion_that_memcached_forgot_is_released_and_the_cart_comes_back(void **state) {
    shop store;
    page shown = begin_a_payment(&store);
    crash_after_completing(&store, &shown);
    flush_servers();
    assert_ok(shop_view(&store, "ann", &shown));
    assert_int_equal(shown.total, 2002);
    /* The first payer wakes up, knowing that it completed the checkout. */
    assert_int_equal(database_settle(store.database, "pay", true), 0);
    shop_close(&store);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_shop_tells_its_story),
        TEST(the_money_is_right_under_racing_tabs_and_a_restart),
        TEST(the_next_view_takes_the_money_of_a_completed_cart),
        TEST(a_completion_that_memcached_forgot_is_released_and_the_cart_comes_back),
    };
    return RUN_TESTS(tests, 1);
}
