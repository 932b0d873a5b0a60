/* One SKU in two sizes: units of one size must never turn into the other. */
#include "cart_case.h"

#include <harness/shell.h>

#define JACKET(size) CHANGE(ADD, .sku = S("jacket"), .quantity = 1, .attributes = S(size))

static caskit_status add_jacket(const char *cart, const char *size,
                                const caskit_cart_request *request) {
    return caskit_cart_apply(carts, S(cart), &JACKET(size), 1, request, OUT);
}

static caskit_status merge_by(uint32_t policy) {
    return caskit_cart_merge(carts, S("guest"), S("user"),
                             &CASKIT_CART_REQUEST(.on_conflict = policy), OUT);
}

static void an_add_with_other_attributes_is_refused(void **state) {
    assert_outcome(add_jacket("c", "48", NULL), "applied");
    assert_outcome(add_jacket("c", "50", WITH_ID("click")), "attributes_differ");
    assert_true(!last.done && last.version == 1);
    assert_outcome(add_jacket("c", "", NULL), "attributes_differ");
    assert_cart("c", "jacket:1(48)");

    assert_outcome(add_jacket("c", "48", WITH_ID("click")), "applied");
    add("c", "jacket", 1);
    assert_cart("c", "jacket:3(48)");

    add("plain", "jacket", 1);
    assert_outcome(add_jacket("plain", "initials", NULL), "attributes_differ");
    assert_cart("plain", "jacket:1");
}

static void two_sizes_in_one_call_refuse_all_of_it(void **state) {
    caskit_cart_change both[] = {CHANGE(ADD, .sku = S("cap"), .quantity = 1), JACKET("48"),
                                 JACKET("50")};
    caskit_cart_request restore = CASKIT_CART_REQUEST(.if_absent = 1);
    assert_outcome(caskit_cart_apply(carts, S("c"), both, 3, &restore, OUT), "attributes_differ");
    assert_outcome(caskit_cart_apply(carts, S("c"), both, 3, NULL, OUT), "attributes_differ");
    assert_cart("c", "missing");
}

static void a_line_can_be_given_another_size_on_purpose(void **state) {
    assert_ok(add_jacket("c", "48", NULL));
    caskit_cart_change exchange[] = {CHANGE(REMOVE, .sku = S("jacket")), JACKET("50")};
    assert_outcome(caskit_cart_apply(carts, S("c"), exchange, 2, NULL, OUT), "applied");
    assert_cart("c", "jacket:1(50)");
    exchange[0] = CHANGE(UPDATE, .sku = S("jacket"), .attributes = S("52"));
    assert_outcome(caskit_cart_apply(carts, S("c"), exchange, 1, NULL, OUT), "applied");
    assert_cart("c", "jacket:1(52)");
}

static void fill_carts(const char *guest_size, const char *user_size) {
    flush_servers();
    add("guest", "cap", 1);
    assert_ok(add_jacket("guest", guest_size, NULL));
    assert_ok(add_jacket("user", user_size, NULL));
}

static void a_merge_never_joins_lines_that_differ(void **state) {
    static const char *const sizes[][2] = {{"50", "48"}, {"50", ""}, {"", "48"}};
    for (uint32_t policy = CASKIT_CART_SUM; policy <= CASKIT_CART_MAX; policy++) {
        for (size_t i = 0; i < COUNT(sizes); i++) {
            fill_carts(sizes[i][0], sizes[i][1]);
            assert_outcome(merge_by(policy), "attributes_differ");
            assert_true(!last.done && last.version == 1 && last.total_quantity == 1);
            assert_cart("guest", *sizes[i][0] ? "cap:1 jacket:1(50)" : "cap:1 jacket:1");
            assert_cart("user", *sizes[i][1] ? "jacket:1(48)" : "jacket:1");
        }
    }
}

static void a_refused_merge_can_be_settled_by_choosing_a_line(void **state) {
    fill_carts("50", "48");
    assert_outcome(merge_by(CASKIT_CART_SUM), "attributes_differ");
    assert_outcome(merge_by(CASKIT_CART_KEEP), "applied");
    assert_cart("user", "jacket:1(48) cap:1");

    fill_carts("50", "48");
    assert_outcome(merge_by(CASKIT_CART_MAX), "attributes_differ");
    assert_outcome(merge_by(CASKIT_CART_REPLACE), "applied");
    assert_cart("user", "jacket:1(50) cap:1");
}

static void the_command_exits_1_and_names_the_cure(void **state) {
    shell("caskit cart add u jacket --attributes 48; caskit cart add g jacket --attributes 50");
    assert_warns(shell("caskit cart add u jacket --attributes 50"), 1, "a SKU of its own");
    assert_warns(shell("caskit cart merge g u"), 1, "--on-conflict keep or replace");
    assert_prints(shell("caskit cart show u --json"), 0,
                  "{\"sku\":\"jacket\",\"quantity\":1,\"unit_price\":0,\"attributes\":\"48\"}\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CART_TEST(an_add_with_other_attributes_is_refused),
        CART_TEST(two_sizes_in_one_call_refuse_all_of_it),
        CART_TEST(a_line_can_be_given_another_size_on_purpose),
        CART_TEST(a_merge_never_joins_lines_that_differ),
        CART_TEST(a_refused_merge_can_be_settled_by_choosing_a_line),
        CART_TEST(the_command_exits_1_and_names_the_cure),
    };
    return RUN_TESTS(tests, 3);
}
