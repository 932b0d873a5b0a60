#include "cart_case.h"

#include <stdio.h>

static void signing_in_twice_merges_once(void **state) {
    add("guest", "A", 2);
    add("user", "A", 1);
    add("user", "B", 1);
    assert_outcome(merge(carts, "guest", "user"), "applied");
    assert_outcome(merge(carts, "guest", "user"), "repeated");
    assert_true(last.done && last.total_quantity == 4 && last.version == 3);
    assert_cart("user", "A:3 B:1");
    assert_cart("guest", "missing");
    assert_status(merge(carts, "guest", "other"), CASKIT_NOT_FOUND);
    assert_status(merge(carts, "nobody", "other"), CASKIT_NOT_FOUND);
    assert_cart("other", "missing");
    evict(CART_KEY("user"));
    assert_fails(merge(carts, "guest", "user"), CASKIT_NOT_FOUND, "no longer exists");
}

static void merged_lines_count_as_adds(void **state) {
    caskit_cart_change lines[] = {
        CHANGE(ADD, .sku = S("Z"), .quantity = 1),
        CHANGE(ADD, .sku = S("B"), .quantity = 1, .unit_price = 7, .attributes = S("red")),
        CHANGE(ADD, .sku = S("A"), .quantity = 1),
        CHANGE(ADD, .sku = S("C"), .quantity = 1),
        CHANGE(ADD, .sku = S("A"), .quantity = 1, .unit_price = 5),
        CHANGE(ADD, .sku = S("B"), .quantity = 1, .unit_price = 5, .attributes = S("red")),
    };
    assert_ok(caskit_cart_apply(carts, S("guest"), lines, 4, NULL, OUT));
    assert_ok(caskit_cart_apply(carts, S("user"), lines + 4, 2, NULL, OUT));
    assert_ok(merge(carts, "guest", "user"));
    assert_cart("user", "A:2@5 B:2@7(red) Z:1 C:1");
}

static void a_merge_creates_its_target_within_nine_round_trips(void **state) {
    caskit_cart_request brief = CASKIT_CART_REQUEST(.lifetime_ms = 5);
    assert_ok(caskit_cart_add(carts, S("guest"), S("A"), 1, 0, &brief, OUT));
    caskit_client *client = uncached_client(&cart_clock);
    assert_outcome(merge(open_carts(client), "guest", "user"), "applied");
    assert_int_equal(counts_of(client).round_trips, 9);
    assert_int_equal(last.version, 1);
    test_clock_advance_ms(&cart_clock, 1000);
    assert_outcome(merge(carts, "guest", "user"), "repeated");

    assert_ok(caskit_cart_merge(carts, S("user"), S("next"), &brief, OUT));
    assert_int_equal(last.expires_at_ms, cart_clock.now_us / 1000 + 5);
}

static void a_guest_cart_can_be_used_again(void **state) {
    assert_ok(caskit_cart_add(carts, S("guest"), S("A"), 1, 0, WITH_ID("add"), OUT));
    uint64_t first = last.incarnation;
    assert_ok(caskit_cart_merge(carts, S("guest"), S("user"), WITH_ID("sign-in"), OUT));
    assert_outcome(caskit_cart_add(carts, S("guest"), S("A"), 1, 0, WITH_ID("add"), OUT),
                   "repeated");
    assert_int_equal(last.incarnation, 0);
    add("guest", "B", 1);
    assert_int_not_equal(last.incarnation, first);
    assert_outcome(caskit_cart_merge(carts, S("guest"), S("user"), WITH_ID("sign-in"), OUT),
                   "repeated");
    assert_outcome(caskit_cart_merge(carts, S("guest"), S("other"), WITH_ID("sign-in"), OUT),
                   "id_reused");
    assert_outcome(caskit_cart_merge(carts, S("guest"), S("user"),
                                     &CASKIT_CART_REQUEST(.expected_incarnation = first), OUT),
                   "version_differs");
    assert_cart("user", "A:1");
    assert_outcome(merge(carts, "guest", "user"), "applied");
    assert_cart("user", "A:1 B:1");
}

static void a_refused_merge_changes_neither_cart(void **state) {
    add("guest", "A", 1);
    add("user", "A", INT64_MAX);
    caskit_cart_result before = last;
    test_clock_advance_ms(&cart_clock, 10);
    assert_fails(merge(carts, "guest", "user"), CASKIT_OVER_LIMIT, "quantity");
    shown("user");
    assert_true(last.version == before.version && last.expires_at_ms == before.expires_at_ms);

    assert_ok(caskit_cart_checkout(carts, S("user"), NULL, OUT));
    assert_outcome(merge(carts, "guest", "user"), "target_checked_out");
    assert_outcome(merge(carts, "user", "guest"), "checked_out");
    assert_cart("guest", "A:1");
    assert_int_equal(last.version, 1);
}

static void a_server_that_cannot_hold_the_merged_cart_thaws_the_source(void **state) {
    static char bulk[40000];
    server small;
    server_start(&small, server_item_size_flags(64));
    carts = open_carts(test_client(&CASKIT_CLIENT_OPTIONS(.servers = small.address), NULL));
    caskit_cart_change big =
        CHANGE(ADD, .sku = S("A"), .quantity = 1, .attributes = {bulk, sizeof bulk});
    assert_ok(caskit_cart_apply(carts, S("guest"), &big, 1, NULL, OUT));
    big.sku = S("B");
    assert_ok(caskit_cart_apply(carts, S("user"), &big, 1, NULL, OUT));
    assert_fails(merge(carts, "guest", "user"), CASKIT_OVER_LIMIT, small.address);
    add("guest", "A", 1);
    assert_int_equal(last.total_quantity, 2);
    server_stop(&small);
}

enum {
    RING = 3,
    ROUNDS = 20,
};

/* Adds one unit to a cart of the ring and merges that cart into another, over and over. */
static bool stir(void *handle, size_t index) {
    uint64_t seed = index + 1;
    for (int round = 0; round < ROUNDS; round++) {
        size_t from = random_between(&seed, 0, RING - 1);
        size_t into = (from + random_between(&seed, 1, RING - 1)) % RING;
        caskit_bytes source = {&"abc"[from], 1};
        caskit_cart_result result = CASKIT_CART_RESULT();
        caskit_error error;
        caskit_status status = caskit_cart_add(handle, source, S("A"), 1, 0, NULL, &result, &error);
        if (status == CASKIT_OK) {
            status = caskit_cart_merge(handle, source, (caskit_bytes){&"abc"[into], 1}, NULL,
                                       &result, &error);
            status = status == CASKIT_NOT_FOUND ? CASKIT_OK : status;
        }
        if (status != CASKIT_OK) {
            fprintf(stderr, "%s\n", error.message);
            return false;
        }
    }
    return true;
}

static void merges_in_all_directions_keep_every_unit_once(void **state) {
    caskit_cart *shared = open_carts(test_client(NULL, NULL));
    carts = shared;
    assert_int_equal(race_processes(6, stir, shared), 0);
    assert_int_equal(race_threads(6, stir, shared), 0);
    uint64_t units = 0;
    for (size_t i = 0; i < RING; i++) {
        shown((char[]){"abc"[i], '\0'});
        units += last.total_quantity;
    }
    assert_int_equal(units, 12 * ROUNDS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CART_TEST(signing_in_twice_merges_once),
        CART_TEST(merged_lines_count_as_adds),
        CART_TEST(a_merge_creates_its_target_within_nine_round_trips),
        CART_TEST(a_guest_cart_can_be_used_again),
        CART_TEST(a_refused_merge_changes_neither_cart),
        CART_TEST(a_server_that_cannot_hold_the_merged_cart_thaws_the_source),
        CART_TEST(merges_in_all_directions_keep_every_unit_once),
    };
    return RUN_TESTS(tests, 3);
}
