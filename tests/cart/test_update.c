/* Changes that never make a line or a cart by accident: updates, repricing and restores. */
#include "cart_case.h"

#include <caskit/cart_async.h>

#define UNCHANGED CASKIT_CART_UNCHANGED
#define IF_ABSENT(...) (&CASKIT_CART_REQUEST(.if_absent = 1, __VA_ARGS__))
#define SAVED_CART "tea:2@450(green) cup:1@900"

static caskit_status restore(caskit_cart *handle, const caskit_cart_request *request,
                             caskit_cart_result *result, caskit_error *error) {
    caskit_cart_change saved[] = {
        CHANGE(ADD, .sku = S("tea"), .quantity = 2, .unit_price = 450, .attributes = S("green")),
        CHANGE(ADD, .sku = S("cup"), .quantity = 1, .unit_price = 900),
    };
    return caskit_cart_apply(handle, S("c"), saved, COUNT(saved), request, result, error);
}

static void fill(void) {
    assert_outcome(restore(carts, NULL, OUT), "applied");
}

static caskit_status update(const char *sku, int64_t quantity, int64_t unit_price) {
    return caskit_cart_update(carts, S("c"), S(sku), quantity, unit_price, NULL, OUT);
}

static caskit_status apply(const caskit_cart_change *changes, size_t count) {
    return caskit_cart_apply(carts, S("c"), changes, count, NULL, OUT);
}

static void an_update_changes_only_what_is_given(void **state) {
    fill();
    assert_outcome(update("tea", 5, UNCHANGED), "applied");
    assert_cart("c", "tea:5@450(green) cup:1@900");
    assert_ok(update("tea", UNCHANGED, 475));
    assert_ok(update("cup", UNCHANGED, 0));
    assert_cart("c", "tea:5@475(green) cup:1");
    assert_ok(apply(&CHANGE(UPDATE, .sku = S("tea"), .attributes = S("black")), 1));
    assert_ok(update("cup", 0, UNCHANGED));
    assert_cart("c", "tea:5@475(black)");
}

static void an_update_makes_no_line_and_no_cart(void **state) {
    assert_status(update("tea", 3, 450), CASKIT_NOT_FOUND);
    assert_cart("c", "missing");
    fill();
    assert_ok(caskit_cart_remove(carts, S("c"), S("tea"), NULL, OUT));
    assert_outcome(update("tea", 3, UNCHANGED), "no_such_line");
    assert_true(!last.done && last.version == 2);

    caskit_cart_change changes[] = {
        CHANGE(ADD, .sku = S("pot"), .quantity = 1),
        CHANGE(REMOVE, .sku = S("cup")),
        CHANGE(UPDATE, .sku = S("cup"), .quantity = 2),
    };
    assert_outcome(apply(changes, COUNT(changes)), "no_such_line");
    assert_cart("c", "cup:1@900");
    changes[2].sku = S("pot");
    assert_outcome(apply(changes, COUNT(changes)), "applied");
    assert_cart("c", "pot:2");
}

static void an_id_tells_an_unchanged_quantity_from_0(void **state) {
    fill();
    assert_ok(caskit_cart_update(carts, S("c"), S("tea"), UNCHANGED, 5, WITH_ID("x"), OUT));
    assert_outcome(caskit_cart_update(carts, S("c"), S("tea"), UNCHANGED, 5, WITH_ID("x"), OUT),
                   "repeated");
    assert_outcome(caskit_cart_update(carts, S("c"), S("tea"), 0, 5, WITH_ID("x"), OUT),
                   "id_reused");
}

static void repricing_is_one_step_and_passes_over_missing_lines(void **state) {
    caskit_cart_change prices[] = {
        CHANGE(REPRICE, .sku = S("pot"), .unit_price = 3000, .quantity = 7),
        CHANGE(REPRICE, .sku = S("cup"), .sets_price = 1),
        CHANGE(REPRICE, .sku = S("tea"), .unit_price = INT64_MAX),
    };
    assert_status(apply(prices, COUNT(prices)), CASKIT_NOT_FOUND);
    fill();
    assert_status(apply(prices, COUNT(prices)), CASKIT_OVER_LIMIT);
    assert_cart("c", SAVED_CART);
    prices[2].unit_price = 475;
    assert_outcome(apply(prices, COUNT(prices)), "applied");
    assert_int_equal(last.version, 2);
    assert_cart("c", "tea:2@475(green) cup:1");
}

static void a_restore_leaves_any_cart_that_exists(void **state) {
    assert_outcome(caskit_cart_clear(carts, S("c"), IF_ABSENT(), OUT), "applied");
    assert_outcome(restore(carts, IF_ABSENT(), OUT), "exists");
    assert_false(last.done);
    assert_ok(caskit_cart_checkout(carts, S("c"), NULL, OUT));
    assert_outcome(restore(carts, IF_ABSENT(), OUT), "exists");
    assert_cart("c", "");
    assert_ok(caskit_cart_delete(carts, S("c"), NULL, OUT));
    assert_outcome(restore(carts, IF_ABSENT(), OUT), "applied");
    assert_cart("c", SAVED_CART);
}

static void a_late_restore_with_an_id_does_not_bring_back_an_ended_cart(void **state) {
    assert_outcome(restore(carts, IF_ABSENT(.operation_id = S("restore")), OUT), "applied");
    assert_ok(caskit_cart_delete(carts, S("c"), NULL, OUT));
    assert_outcome(restore(carts, IF_ABSENT(.operation_id = S("restore")), OUT), "repeated");
    assert_int_equal(last.incarnation, 0);
    assert_cart("c", "missing");
}

static void a_restore_whose_reply_is_lost_knows_that_it_made_the_cart(void **state) {
    bool lost = false;
    caskit_client *client = tap_client(uncached_client(&cart_clock), lose_first_reply, &lost);
    assert_outcome(restore(open_carts(client), IF_ABSENT(), OUT), "applied");
    assert_true(lost);
    assert_cart("c", SAVED_CART);
}

typedef struct crowd {
    caskit_cart *carts;
    _Atomic size_t makers;
} crowd;

static bool restore_and_look(void *context, size_t index) {
    crowd *all = context;
    caskit_cart_result result = CASKIT_CART_RESULT();
    caskit_status status = restore(all->carts, IF_ABSENT(), &result, NULL);
    all->makers += result.done;
    return status == CASKIT_OK && result.total_price == 1800;
}

static void sixteen_racing_restores_make_one_cart(void **state) {
    crowd *all = shared_memory(sizeof *all);
    all->carts = open_carts(test_client(NULL, &cart_clock));
    for (int round = 0; round < 6; round++) {
        size_t (*race)(size_t, racer_fn, void *) = round < 3 ? race_processes : race_threads;
        all->makers = 0;
        assert_int_equal(race(16, restore_and_look, all), 0);
        assert_int_equal(all->makers, 1);
        assert_cart("c", SAVED_CART);
        assert_int_equal(last.version, 1);
        evict(CART_KEY("c"));
        test_clock_advance_ms(&cart_clock, 1000);
    }
}

static void senseless_updates_and_restores_are_named(void **state) {
    fill();
    assert_fails(update("tea", UNCHANGED, UNCHANGED), CASKIT_INVALID_ARGUMENT, "gives no");
    assert_fails(update("tea", -1, UNCHANGED), CASKIT_INVALID_ARGUMENT, "quantity -1");
    assert_fails(update("tea", 1, -1), CASKIT_INVALID_ARGUMENT, "price -1");
    assert_fails(apply(&CHANGE(REPRICE, .sku = S("tea")), 1), CASKIT_INVALID_ARGUMENT, "no price");
    caskit_cart_change hidden[] = {CHANGE(UPDATE, .sku = S("pot"), .quantity = 1), CHANGE(CLEAR, )};
    assert_fails(apply(hidden, COUNT(hidden)), CASKIT_INVALID_ARGUMENT, "follow an update");
    assert_fails(restore(carts, IF_ABSENT(.expected_incarnation = 1), OUT), CASKIT_INVALID_ARGUMENT,
                 "both absent and");
    assert_fails(caskit_cart_merge(carts, S("c"), S("d"), IF_ABSENT(), OUT),
                 CASKIT_INVALID_ARGUMENT, "if_absent");
    assert_cart("c", SAVED_CART);
}

static caskit_status finish_on(caskit_loop *loop) {
    caskit_loop_wait(loop, -1);
    return caskit_call_finish(caskit_loop_take_done(loop), &fixture.error);
}

static void an_update_and_a_completion_run_on_a_loop(void **state) {
    caskit_loop *loop;
    caskit_call *call;
    caskit_client *client =
        test_client(&CASKIT_CLIENT_OPTIONS(.transport = CASKIT_TRANSPORT_PIPELINED), &cart_clock);
    caskit_cart *mine = open_carts(client);
    assert_ok(caskit_loop_new(&loop, client, NULL, &fixture.error));
    fill();
    assert_ok(caskit_cart_update_start(&call, loop, mine, S("c"), S("tea"), 3, 400, NULL, OUT));
    assert_outcome(finish_on(loop), "applied");
    assert_cart("c", "tea:3@400(green) cup:1@900");
    assert_ok(caskit_cart_checkout(carts, S("c"), WITH_ID("pay"), OUT));
    assert_ok(caskit_cart_complete_start(&call, loop, mine, S("c"), S("pay"), OUT));
    assert_outcome(finish_on(loop), "applied");
    assert_cart("c", "missing");
    caskit_loop_free(loop);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CART_TEST(an_update_changes_only_what_is_given),
        CART_TEST(an_update_makes_no_line_and_no_cart),
        CART_TEST(an_id_tells_an_unchanged_quantity_from_0),
        CART_TEST(repricing_is_one_step_and_passes_over_missing_lines),
        CART_TEST(a_restore_leaves_any_cart_that_exists),
        CART_TEST(a_late_restore_with_an_id_does_not_bring_back_an_ended_cart),
        CART_TEST(a_restore_whose_reply_is_lost_knows_that_it_made_the_cart),
        CART_TEST(sixteen_racing_restores_make_one_cart),
        CART_TEST(senseless_updates_and_restores_are_named),
        CART_TEST(an_update_and_a_completion_run_on_a_loop),
    };
    return RUN_TESTS(tests, 3);
}
