/* Checkouts that lapse, and their completion. */
#include "cart_case.h"

enum {
    LAPSE_MS = 900000
};

static caskit_status check_out(const char *id) {
    caskit_cart_request request = CASKIT_CART_REQUEST(.lapse_ms = LAPSE_MS);
    request.operation_id = id ? S(id) : request.operation_id;
    return caskit_cart_checkout(carts, S("c"), &request, OUT);
}

static caskit_status complete(caskit_cart *handle, const char *id) {
    return caskit_cart_complete(handle, S("c"), S(id), OUT);
}

static void begin_payment(void) {
    add("c", "A", 1);
    assert_outcome(check_out("first"), "applied");
}

static void a_checkout_lapses_on_time_and_its_winner_is_told(void **state) {
    begin_payment();
    int64_t expires_at_ms = last.expires_at_ms;
    test_clock_advance_ms(&cart_clock, LAPSE_MS - 1);
    assert_outcome(check_out("first"), "repeated");
    assert_int_equal(last.lapses_at_ms, TEST_CLOCK_START_MS + LAPSE_MS);
    assert_outcome(check_out("second"), "checked_out");

    test_clock_advance_ms(&cart_clock, 1);
    assert_cart("c", "A:1");
    assert_true(!last.checked_out && !last.lapses_at_ms && last.version == 3);
    assert_int_equal(last.expires_at_ms, expires_at_ms);
    assert_outcome(check_out("first"), "reopened");
    assert_outcome(complete(carts, "first"), "reopened");
    assert_false(last.done);

    assert_outcome(check_out("second"), "applied");
    assert_outcome(complete(carts, "first"), "reopened");
    assert_outcome(complete(carts, "second"), "applied");
    assert_outcome(complete(carts, "first"), "reopened");
    assert_cart("c", "missing");
}

static void any_call_can_be_the_first_to_see_the_lapse(void **state) {
    add("c", "A", 1);
    assert_outcome(check_out("first"), "applied");
    test_clock_advance_ms(&cart_clock, LAPSE_MS);
    assert_outcome(complete(carts, "first"), "reopened");

    assert_outcome(check_out(NULL), "applied");
    caskit_cart_request as_checked_out =
        CASKIT_CART_REQUEST(.expected_incarnation = last.incarnation,
                            .expected_version = last.version);
    test_clock_advance_ms(&cart_clock, LAPSE_MS);
    assert_outcome(caskit_cart_delete(carts, S("c"), &as_checked_out, OUT), "version_differs");

    assert_outcome(check_out(NULL), "applied");
    test_clock_advance_ms(&cart_clock, LAPSE_MS);
    add("guest", "B", 1);
    assert_outcome(merge(carts, "guest", "c"), "applied");

    assert_outcome(check_out(NULL), "applied");
    test_clock_advance_ms(&cart_clock, LAPSE_MS);
    assert_outcome(merge(carts, "c", "d"), "applied");
    assert_cart("d", "A:1 B:1");
}

static void a_lapse_that_a_read_has_seen_holds_for_slower_clocks(void **state) {
    begin_payment();
    cart_clock.wall_skew_us = LAPSE_MS * INT64_C(1000);
    shown("c");
    assert_false(last.checked_out);
    cart_clock.wall_skew_us = 0;
    assert_outcome(complete(carts, "first"), "reopened");
}

static void a_later_checkout_does_not_inherit_the_lapse(void **state) {
    begin_payment();
    assert_ok(caskit_cart_reopen(carts, S("c"), NULL, OUT));
    assert_outcome(caskit_cart_checkout(carts, S("c"), WITH_ID("second"), OUT), "applied");
    assert_int_equal(last.lapses_at_ms, 0);
    test_clock_advance_ms(&cart_clock, LAPSE_MS);
    assert_outcome(complete(carts, "second"), "applied");
}

static void a_completion_applies_once_and_spares_the_next_cart(void **state) {
    begin_payment();
    bool lost = false;
    caskit_client *client = tap_client(uncached_client(&cart_clock), lose_first_reply, &lost);
    assert_outcome(complete(open_carts(client), "first"), "applied");
    assert_true(lost && last.incarnation == 0);
    test_clock_advance_ms(&cart_clock, LAPSE_MS);
    assert_outcome(complete(carts, "first"), "repeated");
    assert_outcome(check_out("first"), "completed");
    add("c", "B", 1);
    assert_outcome(complete(carts, "first"), "repeated");
    assert_outcome(check_out("first"), "completed");
    assert_cart("c", "B:1");
}

static void only_the_winner_can_complete(void **state) {
    assert_status(complete(carts, "first"), CASKIT_NOT_FOUND);
    assert_ok(caskit_cart_add(carts, S("c"), S("A"), 1, 0, WITH_ID("add"), OUT));
    assert_outcome(check_out("first"), "applied");
    assert_outcome(complete(carts, "second"), "no_such_checkout");
    assert_outcome(complete(carts, "add"), "no_such_checkout");
    assert_true(!last.done && last.checked_out);

    evict(CART_KEY("c"));
    assert_status(complete(carts, "first"), CASKIT_NOT_FOUND);
    add("c", "B", 1);
    assert_outcome(complete(carts, "first"), "no_such_checkout");
}

static tap_action refuse_writes(void *nothing, const tap_step *step) {
    return step->command ? TAP_REFUSE : TAP_PASS;
}

static void a_lapse_that_cannot_be_stored_is_not_shown(void **state) {
    begin_payment();
    test_clock_advance_ms(&cart_clock, LAPSE_MS);
    caskit_client *client = tap_client(uncached_client(&cart_clock), refuse_writes, NULL);
    assert_status(caskit_cart_read(open_carts(client), S("c"), OUT), CASKIT_UNAVAILABLE);
}

static void senseless_lapses_and_completions_are_named(void **state) {
    add("c", "A", 1);
    caskit_cart_request request = CASKIT_CART_REQUEST(.lapse_ms = CASKIT_MAX_DURATION_MS + 1);
    assert_fails(caskit_cart_checkout(carts, S("c"), &request, OUT), CASKIT_INVALID_ARGUMENT,
                 "lapse");
    request.lapse_ms--;
    assert_fails(caskit_cart_clear(carts, S("c"), &request, OUT), CASKIT_INVALID_ARGUMENT,
                 "only for a checkout");
    assert_fails(complete(carts, ""), CASKIT_INVALID_ARGUMENT, "empty");
    assert_status(caskit_cart_complete(carts, S("c"), (caskit_bytes){0}, OUT),
                  CASKIT_INVALID_ARGUMENT);
    assert_outcome(caskit_cart_checkout(carts, S("c"), &request, OUT), "applied");
    shown("c");
    assert_int_equal(last.lapses_at_ms, TEST_CLOCK_START_MS + CASKIT_MAX_DURATION_MS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CART_TEST(a_checkout_lapses_on_time_and_its_winner_is_told),
        CART_TEST(any_call_can_be_the_first_to_see_the_lapse),
        CART_TEST(a_lapse_that_a_read_has_seen_holds_for_slower_clocks),
        CART_TEST(a_later_checkout_does_not_inherit_the_lapse),
        CART_TEST(a_completion_applies_once_and_spares_the_next_cart),
        CART_TEST(only_the_winner_can_complete),
        CART_TEST(a_lapse_that_cannot_be_stored_is_not_shown),
        CART_TEST(senseless_lapses_and_completions_are_named),
    };
    return RUN_TESTS(tests, 3);
}
