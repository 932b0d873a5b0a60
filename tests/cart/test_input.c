/* Limits, bad arguments and bad stored values. */
#include "cart_case.h"

#include <stdlib.h>
#include <string.h>

static char long_text[CASKIT_MAX_NAME_SIZE + 1];

static void skus_and_names_are_any_bytes(void **state) {
    memset(long_text, 'x', sizeof long_text);
    long_text[CASKIT_MAX_NAME_SIZE] = 'y';
    const caskit_bytes names[] = {
        S(""),
        S("a b"),
        S("a_b"),
        S("茶"),
        S("a\r\nb"),
        {"a\0b", 3},
        {"a\0c", 3},
        {long_text, CASKIT_MAX_NAME_SIZE},
        {long_text + 1, CASKIT_MAX_NAME_SIZE},
    };
    for (size_t i = 0; i < COUNT(names); i++) {
        assert_ok(caskit_cart_add(carts, names[i], names[i], i + 1, 0, NULL, OUT));
    }
    for (size_t i = 0; i < COUNT(names); i++) {
        assert_outcome(caskit_cart_merge(carts, names[i], S("all"), NULL, OUT), "applied");
    }
    for (size_t i = 0; i < COUNT(names); i++) {
        caskit_bytes from = i ? names[i - 1] : S("all");
        assert_outcome(caskit_cart_merge(carts, from, names[i], NULL, OUT), "applied");
    }
    assert_ok(caskit_cart_read(carts, names[COUNT(names) - 1], OUT));
    caskit_cart_line line = CASKIT_CART_LINE();
    for (size_t i = 0; i < COUNT(names); i++) {
        assert_ok(caskit_cart_lines_get(last.lines, i, &line, &fixture.error));
        assert_true(line.quantity == i + 1 && line.sku.size == names[i].size);
        assert_memory_equal(line.sku.data, names[i].data, names[i].size);
    }
    assert_fails(caskit_cart_lines_get(last.lines, COUNT(names), &line, &fixture.error),
                 CASKIT_INVALID_ARGUMENT, "no line 9");
    caskit_cart_lines_free(last.lines);
}

static void a_cart_at_both_limits_works_and_takes_no_more(void **state) {
    enum {
        LINES = CASKIT_CART_MAX_LINES,
        SKU_SIZE = sizeof(uint32_t),
    };
    static uint32_t skus[LINES];
    static caskit_cart_change changes[2 * LINES + 1];
    for (uint32_t i = 0; i < LINES; i++) {
        skus[i] = i * 7919;
        changes[i] = changes[LINES + i] =
            CHANGE(ADD, .sku = {&skus[i], SKU_SIZE}, .quantity = 70000, .unit_price = 5000000000,
                   .attributes = {long_text, CASKIT_CART_MAX_BYTES / LINES - SKU_SIZE});
    }
    assert_fails(caskit_cart_apply(carts, S("c"), changes, COUNT(changes), NULL, OUT),
                 CASKIT_OVER_LIMIT, "20001 changes");
    assert_ok(caskit_cart_apply(carts, S("c"), changes, COUNT(changes) - 1, NULL, OUT));
    assert_fails(caskit_cart_add(carts, S("c"), S(""), 1, 0, NULL, OUT), CASKIT_OVER_LIMIT,
                 "10001 lines");
    changes[0].action = CASKIT_CART_SET;
    changes[0].attributes.size++;
    assert_fails(caskit_cart_apply(carts, S("c"), changes, 1, NULL, OUT), CASKIT_OVER_LIMIT,
                 "750001 bytes");
    assert_fails(caskit_cart_apply(carts, S("c"), changes, COUNT(changes) - 1, NULL, OUT),
                 CASKIT_OVER_LIMIT, "over 1500000 bytes");
    assert_outcome(merge(carts, "c", "d"), "applied");
    assert_true(last.line_count == LINES && last.total_quantity == UINT64_C(140000) * LINES);
}

static void no_sum_overflows_and_a_failed_batch_changes_nothing(void **state) {
    add("c", "A", INT64_MAX);
    assert_fails(caskit_cart_add(carts, S("c"), S("A"), 1, 0, NULL, OUT), CASKIT_OVER_LIMIT,
                 "quantity");
    caskit_cart_change huge = CHANGE(ADD, .sku = S("A"), .quantity = INT64_MAX);
    caskit_cart_change wrapping[] = {huge, huge};
    assert_fails(caskit_cart_apply(carts, S("c"), wrapping, 2, NULL, OUT), CASKIT_OVER_LIMIT,
                 "quantity");
    caskit_cart_change dear[] = {
        CHANGE(CLEAR, ),
        CHANGE(ADD, .sku = S("B"), .quantity = 1, .unit_price = INT64_MAX),
        CHANGE(ADD, .sku = S("C"), .quantity = 1, .unit_price = 1),
    };
    assert_fails(caskit_cart_apply(carts, S("c"), dear, 3, NULL, OUT), CASKIT_OVER_LIMIT, "price");
    assert_fails(caskit_cart_add(carts, S("d"), S("A"), 2, INT64_MAX, NULL, OUT), CASKIT_OVER_LIMIT,
                 "price");
    assert_cart("c", "A:9223372036854775807");
    assert_cart("d", "missing");
}

#define assert_invalid(call, cause) assert_fails(call, CASKIT_INVALID_ARGUMENT, cause)

static void bad_arguments_are_named_and_store_nothing(void **state) {
    caskit_bytes c = S("c");
    caskit_bytes too_long = {long_text, sizeof long_text};
    assert_invalid(caskit_cart_add(NULL, c, c, 1, 0, NULL, OUT), "handle");
    assert_invalid(caskit_cart_add(carts, S(NULL), c, 1, 0, NULL, OUT), "cart's name is NULL");
    assert_invalid(caskit_cart_add(carts, c, S(NULL), 1, 0, NULL, OUT), "SKU is NULL");
    assert_invalid(caskit_cart_add(carts, c, too_long, 1, 0, NULL, OUT), "65537 bytes");
    assert_invalid(caskit_cart_add(carts, c, c, 0, 0, NULL, OUT), "at least 1");
    assert_invalid(caskit_cart_add(carts, c, c, UINT64_MAX, 0, NULL, OUT), "63 bits");
    assert_invalid(caskit_cart_add(carts, c, c, 1, -1, NULL, OUT), "negative");
    assert_invalid(caskit_cart_add(carts, c, c, 1, 0, WITH_ID(""), OUT), "ID is empty");
    assert_invalid(caskit_cart_add(carts, c, c, 1, 0, NULL, NULL, &fixture.error), "result");
    assert_invalid(caskit_cart_clear(carts, c, &CASKIT_CART_REQUEST(.expected_version = 1), OUT),
                   "incarnation");
    assert_invalid(
        caskit_cart_clear(carts, c, &CASKIT_CART_REQUEST(.lifetime_ms = UINT64_MAX - 1), OUT),
        "100 years");
    assert_invalid(caskit_cart_merge(carts, c, S(NULL), NULL, OUT), "target's name");
    assert_invalid(caskit_cart_merge(carts, c, c, NULL, OUT), "into itself");

    caskit_cart_change changes[] = {CHANGE(ADD, .sku = c, .quantity = 1), CASKIT_CART_CHANGE()};
    assert_invalid(caskit_cart_apply(carts, c, changes, 0, NULL, OUT), "none");
    assert_invalid(caskit_cart_apply(carts, c, changes, 2, NULL, OUT), "action of change 1");
    changes[1] = CHANGE(SET, .sku = c, .attributes = too_long);
    assert_invalid(caskit_cart_apply(carts, c, changes, 2, NULL, OUT), "attribute");
    changes[1].struct_size = 0;
    assert_invalid(caskit_cart_apply(carts, c, changes, 2, NULL, OUT), "struct_size");
    assert_null(server_with(CART_KEY("c")));
}

static void changes_of_a_later_release_are_read_by_their_size(void **state) {
    struct {
        caskit_cart_change known;
        uint64_t later;
    } changes[] = {{CHANGE(ADD, .sku = S("A"), .quantity = 1), 0},
                   {CHANGE(ADD, .sku = S("B"), .quantity = 2), 0}};
    changes[0].known.struct_size = changes[1].known.struct_size = sizeof changes[0];
    assert_ok(caskit_cart_apply(carts, S("c"), &changes[0].known, 2, NULL, OUT));
    changes[1].later = 1;
    assert_invalid(caskit_cart_apply(carts, S("c"), &changes[0].known, 2, NULL, OUT), "not know");
    assert_cart("c", "A:1 B:2");
}

static void a_damaged_cart_is_refused_and_left_as_it_is(void **state) {
    add("c", "sku1", 1);
    add("c", "sku2", 1);
    server *holder = server_with(CART_KEY("c"));
    size_t size;
    char *value = server_get(holder, CART_KEY("c"), &size);
    for (size_t cut = 0; cut <= size; cut++) {
        if (cut == size) {
            ((char *)memmem(value, size, "sku2", 4))[3] = '1';
        }
        server_set(holder, CART_KEY("c"), value, cut);
        assert_fails(caskit_cart_add(carts, S("c"), S("sku1"), 1, 0, NULL, OUT),
                     CASKIT_CORRUPT_VALUE, CART_KEY("c"));
        size_t size_after;
        free(server_get(holder, CART_KEY("c"), &size_after));
        assert_int_equal(size_after, cut);
    }
    free(value);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CART_TEST(skus_and_names_are_any_bytes),
        CART_TEST(a_cart_at_both_limits_works_and_takes_no_more),
        CART_TEST(no_sum_overflows_and_a_failed_batch_changes_nothing),
        CART_TEST(bad_arguments_are_named_and_store_nothing),
        CART_TEST(changes_of_a_later_release_are_read_by_their_size),
        CART_TEST(a_damaged_cart_is_refused_and_left_as_it_is),
    };
    return RUN_TESTS(tests, 1);
}
