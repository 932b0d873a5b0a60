#include "golden.h"

#include <caskit/cart.h>

#include <harness/tap.h>

#define GUEST_KEY "ck::cart:shop:guest"
#define USER_KEY "ck::cart:shop:user"
#define GUEST CASKIT_STR("guest")
#define USER CASKIT_STR("user")
#define WITH_ID(id) (&CASKIT_CART_REQUEST(.operation_id = CASKIT_STR(id)))

static test_clock clock;
static caskit_cart *carts;
static caskit_cart_result result = {.struct_size = sizeof result};

static void open_carts(caskit_client *client) {
    clock = TEST_CLOCK();
    assert_ok(caskit_cart_open(&carts, client, "shop", NULL, &fixture.error));
}

static void add_tea(caskit_bytes cart) {
    caskit_cart_change tea =
        CASKIT_CART_CHANGE(.action = CASKIT_CART_ADD, .sku = CASKIT_STR("tea"), .quantity = 2,
                           .unit_price = 450, .attributes = CASKIT_STR("green"));
    assert_ok(caskit_cart_apply(carts, cart, &tea, 1, WITH_ID("add"), &result, &fixture.error));
}

static void merge(void) {
    assert_ok(caskit_cart_merge(carts, GUEST, USER, WITH_ID("merge"), &result, &fixture.error));
}

static void check_out(void) {
    assert_ok(caskit_cart_checkout(carts, USER, WITH_ID("pay"), &result, &fixture.error));
}

/* The fourth write is the one that applies the merge. */
static tap_action look_amid_the_merge(void *writes, const tap_step *step) {
    if (step->command && ++*(int *)writes == 4) {
        assert_golden_value("cart-merging", GUEST_KEY);
        assert_golden_value("cart-open", USER_KEY);
    }
    return TAP_PASS;
}

static void each_phase_is_written_as_released(void **state) {
    int writes = 0;
    open_carts(tap_client(golden_client(&clock), look_amid_the_merge, &writes));
    add_tea(GUEST);
    assert_ok(caskit_cart_add(carts, USER, CASKIT_STR("cup"), 1, 900, NULL, &result, NULL));
    merge();
    check_out();
    assert_int_equal(writes, 6);
    assert_golden_value("cart-vacant", GUEST_KEY);
    assert_golden_value("cart-checked-out", USER_KEY);
    caskit_cart_close(carts);
}

static void a_released_merge_is_finished(void **state) {
    open_carts(golden_client(&clock));
    golden_plant("cart-merging", GUEST_KEY);
    golden_plant("cart-open", USER_KEY);
    merge();
    assert_true(result.outcome == CASKIT_CART_REPEATED && result.total_price == 1800);
    caskit_cart_close(carts);
}

static void released_ids_and_lines_are_read(void **state) {
    open_carts(golden_client(&clock));
    golden_plant("cart-vacant", GUEST_KEY);
    golden_plant("cart-checked-out", USER_KEY);
    add_tea(GUEST);
    assert_int_equal(result.outcome, CASKIT_CART_REPEATED);
    check_out();
    assert_int_equal(result.outcome, CASKIT_CART_REPEATED);
    assert_ok(caskit_cart_read(carts, USER, &result, &fixture.error));
    caskit_cart_line line = CASKIT_CART_LINE();
    assert_ok(caskit_cart_lines_get(result.lines, 1, &line, &fixture.error));
    assert_true(line.quantity == 2 && line.unit_price == 450 && line.attributes.size == 5);
    assert_memory_equal(line.attributes.data, "green", 5);
    caskit_cart_lines_free(result.lines);
    caskit_cart_close(carts);
}

/* The fifth write is the one that rules on the merge, which the third has announced. */
static tap_action look_amid_the_merge_by_max(void *writes, const tap_step *step) {
    if (step->command && ++*(int *)writes == 5) {
        assert_golden_value("cart-merging-by-max", GUEST_KEY);
        assert_golden_value("cart-announced", USER_KEY);
    }
    return TAP_PASS;
}

static caskit_status complete(void) {
    return caskit_cart_complete(carts, USER, CASKIT_STR("pay"), &result, &fixture.error);
}

static void restore_and_update(void) {
    caskit_cart_change changes[] = {
        CASKIT_CART_CHANGE(.action = CASKIT_CART_ADD, .sku = CASKIT_STR("tea"), .quantity = 3),
        CASKIT_CART_CHANGE(.action = CASKIT_CART_UPDATE, .sku = CASKIT_STR("tea"), .unit_price = 1),
        CASKIT_CART_CHANGE(.action = CASKIT_CART_REPRICE, .sku = CASKIT_STR("tea"),
                           .unit_price = 2),
    };
    caskit_cart_request request =
        CASKIT_CART_REQUEST(.operation_id = CASKIT_STR("restore"), .if_absent = 1);
    assert_ok(caskit_cart_apply(carts, USER, changes, COUNT(changes), &request, &result, NULL));
}

static void policies_lapses_and_completions_are_written_as_recorded(void **state) {
    int writes = 0;
    open_carts(tap_client(golden_client(&clock), look_amid_the_merge_by_max, &writes));
    add_tea(GUEST);
    restore_and_update();
    caskit_cart_request request =
        CASKIT_CART_REQUEST(.operation_id = CASKIT_STR("merge"), .on_conflict = CASKIT_CART_MAX);
    assert_ok(caskit_cart_merge(carts, GUEST, USER, &request, &result, &fixture.error));
    assert_int_equal(result.outcome, CASKIT_CART_ATTRIBUTES_DIFFER);
    request = CASKIT_CART_REQUEST(.operation_id = CASKIT_STR("pay"), .lapse_ms = 900000);
    assert_ok(caskit_cart_checkout(carts, USER, &request, &result, &fixture.error));
    assert_golden_value("cart-lapsing-after-refusal", USER_KEY);
    assert_ok(complete());
    assert_golden_value("cart-completed-after-refusal", USER_KEY);
    assert_int_equal(writes, 8);
    caskit_cart_close(carts);
}

static void a_recorded_merge_by_max_is_finished(void **state) {
    open_carts(golden_client(&clock));
    golden_plant("cart-sealed", GUEST_KEY);
    golden_plant("cart-announced", USER_KEY);
    restore_and_update();
    assert_int_equal(result.outcome, CASKIT_CART_REPEATED);
    /* Lines are joined only if their attributes are the same. */
    caskit_cart_change green =
        CASKIT_CART_CHANGE(.action = CASKIT_CART_UPDATE, .sku = CASKIT_STR("tea"),
                           .attributes = CASKIT_STR("green"));
    assert_ok(caskit_cart_apply(carts, USER, &green, 1, NULL, &result, &fixture.error));
    assert_status(caskit_cart_read(carts, GUEST, &result, &fixture.error), CASKIT_NOT_FOUND);
    restore_and_update();
    assert_true(result.outcome == CASKIT_CART_REPEATED && result.total_price == 1350);
    caskit_cart_close(carts);
}

static void a_recorded_checkout_lapses(void **state) {
    open_carts(golden_client(&clock));
    golden_plant("cart-lapsing", USER_KEY);
    check_out();
    assert_int_equal(result.lapses_at_ms, TEST_CLOCK_START_MS + 900000);
    test_clock_advance_ms(&clock, 900000);
    check_out();
    assert_int_equal(result.outcome, CASKIT_CART_REOPENED);
    caskit_cart_close(carts);
}

static void a_recorded_completion_is_a_repeat(void **state) {
    open_carts(golden_client(&clock));
    golden_plant("cart-completed", USER_KEY);
    assert_ok(complete());
    assert_int_equal(result.outcome, CASKIT_CART_REPEATED);
    caskit_cart_close(carts);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(each_phase_is_written_as_released),
        TEST(a_released_merge_is_finished),
        TEST(released_ids_and_lines_are_read),
        TEST(policies_lapses_and_completions_are_written_as_recorded),
        TEST(a_recorded_merge_by_max_is_finished),
        TEST(a_recorded_checkout_lapses),
        TEST(a_recorded_completion_is_a_repeat),
    };
    return RUN_TESTS(tests, 1);
}
