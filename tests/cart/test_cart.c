#include "cart_case.h"

#include <stdio.h>
#include <string.h>

#define DAY_MS INT64_C(86400000)

static void lines_keep_their_order_price_and_attributes(void **state) {
    caskit_cart_change tea =
        CHANGE(ADD, .sku = S("tea"), .quantity = 2, .unit_price = 450, .attributes = S("green"));
    assert_outcome(caskit_cart_apply(carts, S("c"), &tea, 1, NULL, OUT), "applied");
    assert_ok(caskit_cart_add(carts, S("c"), S("cup"), 1, 900, NULL, OUT));
    add("c", "tea", 1);
    assert_true(last.done && !last.lines && last.version == 3 && last.line_count == 2);
    assert_true(last.total_quantity == 4 && last.total_price == 2250);
    assert_cart("c", "tea:3@450(green) cup:1@900");

    tea = CHANGE(SET, .sku = S("tea"), .quantity = 7, .sets_price = 1, .attributes = S(""));
    assert_ok(caskit_cart_apply(carts, S("c"), &tea, 1, NULL, OUT));
    assert_cart("c", "tea:7 cup:1@900");
    assert_ok(caskit_cart_set(carts, S("c"), S("tea"), 0, NULL, OUT));
    add("c", "tea", 1);
    assert_cart("c", "cup:1@900 tea:1");
    assert_ok(caskit_cart_remove(carts, S("c"), S("cup"), NULL, OUT));
    assert_cart("c", "tea:1");
    assert_ok(caskit_cart_clear(carts, S("c"), NULL, OUT));
    assert_cart("c", "");
}

static void a_missing_cart_is_never_an_empty_one(void **state) {
    assert_status(caskit_cart_clear(carts, S("c"), NULL, OUT), CASKIT_NOT_FOUND);
    assert_status(caskit_cart_remove(carts, S("c"), S("A"), NULL, OUT), CASKIT_NOT_FOUND);
    assert_status(caskit_cart_set(carts, S("c"), S("A"), 0, NULL, OUT), CASKIT_NOT_FOUND);
    assert_status(caskit_cart_checkout(carts, S("c"), NULL, OUT), CASKIT_NOT_FOUND);
    assert_status(caskit_cart_reopen(carts, S("c"), NULL, OUT), CASKIT_NOT_FOUND);
    assert_status(caskit_cart_delete(carts, S("c"), NULL, OUT), CASKIT_NOT_FOUND);
    assert_cart("c", "missing");
}

static void a_silent_server_is_an_error_and_no_empty_cart(void **state) {
    add("c", "A", 1);
    /* The other servers must answer the check of the list within a part of this. */
    caskit_cart *hasty = open_carts(test_client(&CASKIT_CLIENT_OPTIONS(.timeout_ms = 1000), NULL));
    server *holder = server_with(CART_KEY("c"));
    server_pause(holder);
    assert_fails(caskit_cart_read(hasty, S("c"), OUT), CASKIT_UNAVAILABLE, holder->address);
    assert_false(last.done || last.lines);
    server_resume(holder);
}

/* The plainest cart there can be, with SKUs of one letter. */
typedef struct model {
    char skus[8];
    uint64_t quantities[128];
} model;

static void model_change(model *cart, const caskit_cart_change *change) {
    char sku = *(const char *)change->sku.data;
    char *place = strchr(cart->skus, sku);
    uint64_t *quantity = &cart->quantities[(int)sku];
    *quantity = change->quantity + (change->action == CASKIT_CART_ADD ? *quantity : 0);
    if (change->action == CASKIT_CART_CLEAR) {
        *cart = (model){0};
    } else if (place && *quantity == 0) {
        memmove(place, place + 1, strlen(place));
    } else if (!place && *quantity > 0) {
        cart->skus[strlen(cart->skus)] = sku;
    }
}

static void a_batch_equals_its_changes_one_by_one(void **state) {
    uint64_t seed = 1;
    model cart = {.skus = "a", .quantities['a'] = 1};
    add("c", "a", 1);
    for (int round = 0; round < 300; round++) {
        caskit_cart_change changes[12];
        size_t count = random_between(&seed, 1, COUNT(changes));
        for (size_t i = 0; i < count; i++) {
            uint32_t action = (uint32_t)random_between(&seed, 1, round % 8 ? 3 : 4);
            uint64_t quantity = random_between(&seed, action == CASKIT_CART_ADD, 3);
            changes[i] = CASKIT_CART_CHANGE(.action = action,
                                            .sku = {&"abcdef"[random_between(&seed, 0, 5)], 1},
                                            .quantity = action <= CASKIT_CART_SET ? quantity : 0);
            model_change(&cart, &changes[i]);
        }
        assert_ok(caskit_cart_apply(carts, S("c"), changes, count, NULL, OUT));
        char expected[128] = {0};
        for (const char *sku = cart.skus; *sku; sku++) {
            size_t used = strlen(expected);
            snprintf(expected + used, sizeof expected - used, " %c:%d", *sku,
                     (int)cart.quantities[(int)*sku]);
        }
        assert_cart("c", expected + 1);
    }
}

static void a_change_can_expect_an_incarnation_and_a_version(void **state) {
    add("c", "A", 1);
    caskit_cart_request as_seen = CASKIT_CART_REQUEST(.expected_incarnation = last.incarnation,
                                                      .expected_version = last.version);
    assert_outcome(caskit_cart_set(carts, S("c"), S("A"), 2, &as_seen, OUT), "applied");
    assert_outcome(caskit_cart_set(carts, S("c"), S("A"), 3, &as_seen, OUT), "version_differs");
    assert_true(!last.done && last.version == 2);
    assert_outcome(caskit_cart_checkout(carts, S("c"), &as_seen, OUT), "version_differs");
    assert_cart("c", "A:2");

    evict(CART_KEY("c"));
    assert_status(caskit_cart_set(carts, S("c"), S("A"), 3, &as_seen, OUT), CASKIT_NOT_FOUND);
    add("c", "B", 1);
    assert_int_equal(last.version, as_seen.expected_version);
    assert_outcome(caskit_cart_set(carts, S("c"), S("A"), 3, &as_seen, OUT), "version_differs");
}

static void the_last_64_operations_apply_once(void **state) {
    for (int pass = 0; pass < 2; pass++) {
        for (int i = pass ? 100 - CASKIT_CART_MAX_OPERATIONS : 0; i < 100; i++) {
            char id[16];
            snprintf(id, sizeof id, "op%d", i);
            assert_outcome(caskit_cart_add(carts, S("c"), S("A"), 1, 0, WITH_ID(id), OUT),
                           pass ? "repeated" : "applied");
            assert_true(last.done);
        }
        add("c", "B", 1);
    }
    assert_cart("c", "A:100 B:2");
}

static void an_id_is_not_taken_for_a_different_change(void **state) {
    assert_ok(caskit_cart_add(carts, S("c"), S("A"), 1, 5, WITH_ID("x"), OUT));
    assert_outcome(caskit_cart_add(carts, S("c"), S("B"), 1, 5, WITH_ID("x"), OUT), "id_reused");
    assert_outcome(caskit_cart_add(carts, S("c"), S("A"), 2, 5, WITH_ID("x"), OUT), "id_reused");
    assert_outcome(caskit_cart_add(carts, S("c"), S("A"), 1, 6, WITH_ID("x"), OUT), "id_reused");
    assert_outcome(caskit_cart_checkout(carts, S("c"), WITH_ID("x"), OUT), "id_reused");
    assert_outcome(caskit_cart_merge(carts, S("c"), S("d"), WITH_ID("x"), OUT), "id_reused");
    assert_false(last.done);
    assert_cart("c", "A:1@5");
}

static void checkout_freezes_until_reopen(void **state) {
    assert_ok(caskit_cart_add(carts, S("c"), S("A"), 1, 0, WITH_ID("add"), OUT));
    assert_outcome(caskit_cart_checkout(carts, S("c"), WITH_ID("first"), OUT), "applied");
    assert_outcome(caskit_cart_checkout(carts, S("c"), WITH_ID("first"), OUT), "repeated");
    assert_outcome(caskit_cart_checkout(carts, S("c"), WITH_ID("second"), OUT), "checked_out");
    assert_outcome(caskit_cart_checkout(carts, S("c"), NULL, OUT), "checked_out");
    assert_outcome(caskit_cart_clear(carts, S("c"), NULL, OUT), "checked_out");
    assert_outcome(caskit_cart_add(carts, S("c"), S("A"), 1, 0, WITH_ID("add"), OUT), "repeated");
    assert_true(last.checked_out);

    assert_outcome(caskit_cart_reopen(carts, S("c"), WITH_ID("undo"), OUT), "applied");
    add("c", "B", 1);
    assert_outcome(caskit_cart_checkout(carts, S("c"), WITH_ID("first"), OUT), "reopened");
    assert_outcome(caskit_cart_checkout(carts, S("c"), WITH_ID("second"), OUT), "applied");
    /* Late copies neither win again nor undo the new checkout. */
    assert_outcome(caskit_cart_checkout(carts, S("c"), WITH_ID("first"), OUT), "reopened");
    assert_outcome(caskit_cart_reopen(carts, S("c"), WITH_ID("undo"), OUT), "repeated");
    assert_true(last.checked_out);
}

static void delete_ends_a_cart_but_not_its_ids(void **state) {
    assert_ok(caskit_cart_add(carts, S("c"), S("A"), 1, 0, WITH_ID("add"), OUT));
    uint64_t first = last.incarnation;
    assert_ok(caskit_cart_checkout(carts, S("c"), WITH_ID("pay"), OUT));
    assert_outcome(caskit_cart_delete(carts, S("c"), WITH_ID("end"), OUT), "applied");
    assert_outcome(caskit_cart_add(carts, S("c"), S("A"), 1, 0, WITH_ID("add"), OUT), "repeated");
    assert_status(caskit_cart_checkout(carts, S("c"), WITH_ID("pay"), OUT), CASKIT_NOT_FOUND);
    assert_cart("c", "missing");
    add("c", "B", 1);
    assert_true(last.incarnation != first && last.version == 1);
    assert_outcome(caskit_cart_delete(carts, S("c"), WITH_ID("end"), OUT), "repeated");
    assert_cart("c", "B:1");
}

static void any_lifetime_slides_with_each_change(void **state) {
    const int64_t lifetimes_ms[] = {2, 500, 2592001000, 400 * DAY_MS};
    for (size_t i = 0; i < COUNT(lifetimes_ms); i++) {
        caskit_cart_request request = CASKIT_CART_REQUEST(.lifetime_ms = (uint64_t)lifetimes_ms[i]);
        assert_ok(caskit_cart_add(carts, S("c"), S("A"), 1, 0, &request, OUT));
        test_clock_advance_ms(&cart_clock, lifetimes_ms[i] - 1);
        add("c", "A", 1);
        assert_int_equal(last.expires_at_ms, cart_clock.now_us / 1000 + lifetimes_ms[i]);
        test_clock_advance_ms(&cart_clock, lifetimes_ms[i] - 1);
        assert_cart("c", "A:2");
        test_clock_advance_ms(&cart_clock, 1);
        assert_cart("c", "missing");
    }
    add("c", "A", 1);
    assert_int_equal(last.expires_at_ms, cart_clock.now_us / 1000 + 14 * DAY_MS);
    assert_ok(caskit_cart_set(carts, S("c"), S("A"), 1,
                              &CASKIT_CART_REQUEST(.lifetime_ms = CASKIT_CART_FOREVER), OUT));
    test_clock_advance_ms(&cart_clock, 40000 * DAY_MS);
    assert_cart("c", "A:1");
}

static void a_repeated_add_takes_one_round_trip(void **state) {
    caskit_client *client = test_client(NULL, &cart_clock);
    caskit_cart *mine = open_carts(client);
    uint64_t before = 0;
    for (int i = 0; i < 12; i++) {
        before = i == 2 ? counts_of(client).round_trips : before;
        assert_ok(caskit_cart_add(mine, S("c"), S("A"), 1, 0, NULL, OUT));
    }
    assert_int_equal(counts_of(client).round_trips - before, by_transport(10, 20));
}

static void a_lost_reply_never_adds_twice(void **state) {
    bool lost;
    caskit_cart *mine =
        open_carts(tap_client(test_client(NULL, &cart_clock), lose_first_reply, &lost));
    for (uint64_t i = 1; i <= 4; i++) {
        lost = false;
        assert_outcome(caskit_cart_add(mine, S("c"), S("A"), 1, 0, NULL, OUT), "applied");
        assert_true(lost && last.total_quantity == i);
    }
    assert_cart("c", "A:4");
}

typedef struct crowd {
    caskit_cart *carts;
    _Atomic size_t winners;
} crowd;

static bool add_own_and_shared(void *context, size_t index) {
    crowd *all = context;
    caskit_cart_result result = CASKIT_CART_RESULT();
    return !caskit_cart_add(all->carts, S("c"), (caskit_bytes){&index, sizeof index}, 1, 0, NULL,
                            &result, NULL) &&
           !caskit_cart_add(all->carts, S("c"), S("once"), 1, 0, WITH_ID("x"), &result, NULL) &&
           result.done;
}

static bool check_out(void *context, size_t index) {
    crowd *all = context;
    caskit_cart_request mine = CASKIT_CART_REQUEST(.operation_id = {&index, sizeof index});
    caskit_cart_result first = CASKIT_CART_RESULT();
    caskit_cart_result again = CASKIT_CART_RESULT();
    bool answered = !caskit_cart_checkout(all->carts, S("c"), &mine, &first, NULL) &&
                    !caskit_cart_checkout(all->carts, S("c"), &mine, &again, NULL);
    all->winners += first.done;
    return answered && first.done == again.done;
}

static void racing_adds_all_count_and_racing_checkouts_have_one_winner(void **state) {
    crowd *all = shared_memory(sizeof *all);
    all->carts = open_carts(test_client(NULL, &cart_clock));
    for (int round = 0; round < 4; round++) {
        size_t (*race)(size_t, racer_fn, void *) = round < 2 ? race_processes : race_threads;
        all->winners = 0;
        assert_int_equal(race(20, add_own_and_shared, all), 0);
        assert_int_equal(race(20, check_out, all), 0);
        assert_int_equal(all->winners, 1);
        shown("c");
        assert_true(last.line_count == 21 && last.total_quantity == 21);
        evict(CART_KEY("c"));
        test_clock_advance_ms(&cart_clock, 1000);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CART_TEST(lines_keep_their_order_price_and_attributes),
        CART_TEST(a_missing_cart_is_never_an_empty_one),
        CART_TEST(a_silent_server_is_an_error_and_no_empty_cart),
        CART_TEST(a_batch_equals_its_changes_one_by_one),
        CART_TEST(a_change_can_expect_an_incarnation_and_a_version),
        CART_TEST(the_last_64_operations_apply_once),
        CART_TEST(an_id_is_not_taken_for_a_different_change),
        CART_TEST(checkout_freezes_until_reopen),
        CART_TEST(delete_ends_a_cart_but_not_its_ids),
        CART_TEST(any_lifetime_slides_with_each_change),
        CART_TEST(a_repeated_add_takes_one_round_trip),
        CART_TEST(a_lost_reply_never_adds_twice),
        CART_TEST(racing_adds_all_count_and_racing_checkouts_have_one_winner),
    };
    return RUN_TESTS(tests, 3);
}
