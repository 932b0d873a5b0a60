#include <harness/shell.h>
#include <harness/tap.h>

#include <examples/flash_sale/sale.h>

static void the_minimal_examples_run(void **state) {
    assert_prints(shell("minimal_cart $CASKIT_SERVERS && minimal_cart $CASKIT_SERVERS"), 0,
                  "applied; total 900\nrepeated; total 900\n");
    assert_prints(shell("minimal_update $CASKIT_SERVERS && minimal_update $CASKIT_SERVERS"), 0,
                  "yours\ntaken\n");
}

static void the_flash_sale_sells_out_exactly_across_a_restart(void **state) {
    const shell_result *result = shell("flash_sale");
    assert_int_equal(result->exit_code, 0);
    assert_contains(result->out, "sold 100 of 100, and at most 100 at once");
}

static sale shop;

static caskit_client *plain_client(void) {
    return test_client(&CASKIT_CLIENT_OPTIONS(.cache_bytes = CASKIT_NO_CACHE), NULL);
}

static void open_shop_with_one_unit(void) {
    record_create("record", 1);
    assert_ok(sale_open(&shop, plain_client(), "record"));
    assert_ok(sale_seed(&shop));
}

static bool reserve(uint64_t id) {
    bool reserved;
    assert_ok(sale_reserve(&shop, id, &reserved));
    return reserved;
}

static void reservations_and_releases_apply_once(void **state) {
    open_shop_with_one_unit();
    assert_true(reserve(1) && reserve(1) && !reserve(2));
    assert_ok(sale_release(&shop, 1));
    assert_true(!reserve(1) && reserve(2));
    assert_ok(sale_release(&shop, 1));
    assert_false(reserve(3));
    sale_close(&shop);
}

static void a_lost_sale_refuses_until_it_is_seeded(void **state) {
    open_shop_with_one_unit();
    assert_true(reserve(1));
    server_restart(&fixture.servers[0]);
    bool reserved;
    assert_status(sale_reserve(&shop, 2, &reserved), CASKIT_STATE_LOST);
    assert_ok(sale_seed(&shop));
    assert_true(!reserve(2) && reserve(1));
    sale_close(&shop);
}

static void a_hold_from_before_the_loss_is_not_confirmed(void **state) {
    open_shop_with_one_unit();
    uint64_t epoch;
    assert_ok(stock_hold(shop.values, 1, &epoch, &fixture.error));
    server_restart(&fixture.servers[0]);
    assert_ok(sale_seed(&shop));
    assert_true(reserve(2));
    assert_int_equal(record_confirm(shop.record, 1, epoch), RECORD_STALE);
    assert_int_equal(record_peak(shop.record), 1);
    sale_close(&shop);
}

static tap_action overtake_the_seed(void *nothing, const tap_step *step) {
    if (step->command) {
        assert_ok(sale_seed(&shop));
        assert_true(reserve(1));
        server_flush(&fixture.servers[0]);
    }
    return TAP_PASS;
}

static void a_seed_that_lands_late_sells_nothing(void **state) {
    open_shop_with_one_unit();
    server_flush(&fixture.servers[0]);
    sale slow;
    assert_ok(sale_open(&slow, tap_client(plain_client(), overtake_the_seed, NULL), "record"));
    assert_ok(sale_seed(&slow));
    bool reserved;
    assert_status(sale_reserve(&shop, 2, &reserved), CASKIT_STATE_LOST);
    assert_ok(sale_seed(&shop));
    assert_false(reserve(2));
    sale_close(&slow);
    sale_close(&shop);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_minimal_examples_run),
        TEST(the_flash_sale_sells_out_exactly_across_a_restart),
        TEST(reservations_and_releases_apply_once),
        TEST(a_lost_sale_refuses_until_it_is_seeded),
        TEST(a_hold_from_before_the_loss_is_not_confirmed),
        TEST(a_seed_that_lands_late_sells_nothing),
    };
    return RUN_TESTS(tests, 1);
}
