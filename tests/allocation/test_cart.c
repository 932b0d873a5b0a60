#include "sweep.h"

#include <caskit/cart.h>

#include <caskit-private/checks.h>

#define GUEST CASKIT_STR("guest")
#define USER CASKIT_STR("user")

static uint64_t added;

static caskit_status shop(caskit_cart *carts) {
    caskit_cart_result result = CASKIT_CART_RESULT();
    caskit_error *error = &fixture.error;
    for (size_t round = 0; round < 4; round++) {
        caskit_cart_request request =
            CASKIT_CART_REQUEST(.operation_id = {&round, sizeof round}, .with_lines = 1);
        CK_TRY(caskit_cart_add(carts, round ? GUEST : USER, CASKIT_STR("A"), 1, 5, &request,
                               &result, error));
        caskit_cart_lines_free(result.lines);
        added++;
    }
    for (int round = 0; round < 2; round++) {
        CK_TRY(caskit_cart_merge(carts, GUEST, USER, &CASKIT_CART_REQUEST(.with_lines = 1), &result,
                                 error));
        caskit_cart_lines_free(result.lines);
        assert_int_equal(result.total_quantity, added);
    }
    return caskit_cart_checkout(carts, USER, NULL, &result, error);
}

static caskit_status use_carts(caskit_client *client) {
    added = 0;
    caskit_cart *carts;
    CK_TRY(caskit_cart_open(&carts, client, "shop", NULL, &fixture.error));
    caskit_status status = shop(carts);
    caskit_cart_close(carts);
    return status;
}

static void check_each_add_counts_once(caskit_client *client, caskit_status status) {
    caskit_cart *carts;
    assert_ok(caskit_cart_open(&carts, client, "shop", NULL, &fixture.error));
    uint64_t units = 0;
    for (int cart = 0; cart < 2; cart++) {
        caskit_cart_result result = CASKIT_CART_RESULT();
        caskit_status read = caskit_cart_read(carts, cart ? USER : GUEST, &result, &fixture.error);
        require(read == CASKIT_OK || read == CASKIT_NOT_FOUND);
        caskit_cart_lines_free(result.lines);
        units += result.total_quantity;
    }
    caskit_cart_close(carts);
    assert_in_range(units, added, added + (status == CASKIT_OUTCOME_UNKNOWN && added < 4));
}

static void carts_survive_each_failed_allocation(void **state) {
    sweep_allocations(use_carts, check_each_add_counts_once);
}

static caskit_status restore_merge_and_pay(caskit_cart *carts) {
    caskit_cart_result result = CASKIT_CART_RESULT();
    caskit_error *error = &fixture.error;
    caskit_bytes sku = CASKIT_STR("A");
    CK_TRY(caskit_cart_add(carts, USER, sku, 3, 5, &CASKIT_CART_REQUEST(.if_absent = 1), &result,
                           error));
    CK_TRY(caskit_cart_add(carts, GUEST, sku, 2, 5, NULL, &result, error));
    CK_TRY(caskit_cart_merge(carts, GUEST, USER,
                             &CASKIT_CART_REQUEST(.on_conflict = CASKIT_CART_MAX), &result, error));
    CK_TRY(caskit_cart_update(carts, USER, sku, CASKIT_CART_UNCHANGED, 6, NULL, &result, error));
    assert_int_equal(result.total_price, 18);
    caskit_cart_request payment =
        CASKIT_CART_REQUEST(.operation_id = CASKIT_STR("pay"), .lapse_ms = 900000);
    CK_TRY(caskit_cart_checkout(carts, USER, &payment, &result, error));
    CK_TRY(caskit_cart_complete(carts, USER, payment.operation_id, &result, error));
    assert_true(result.done);
    return CASKIT_OK;
}

static caskit_status use_policies(caskit_client *client) {
    caskit_cart *carts;
    CK_TRY(caskit_cart_open(&carts, client, "shop", NULL, &fixture.error));
    caskit_status status = restore_merge_and_pay(carts);
    caskit_cart_close(carts);
    return status;
}

/* The read of the guest's cart finishes the merge. */
static void check_nothing_was_summed(caskit_client *client, caskit_status status) {
    caskit_cart *carts;
    assert_ok(caskit_cart_open(&carts, client, "shop", NULL, &fixture.error));
    for (uint64_t quantity = 2; quantity <= 3; quantity++) {
        caskit_cart_result result = CASKIT_CART_RESULT();
        caskit_status read = caskit_cart_read(carts, quantity == 2 ? GUEST : USER, &result, NULL);
        caskit_cart_lines_free(result.lines);
        require(read == CASKIT_NOT_FOUND || (status && result.total_quantity == quantity));
    }
    caskit_cart_close(carts);
}

static void policies_and_completions_survive_each_failed_allocation(void **state) {
    sweep_allocations(use_policies, check_nothing_was_summed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(carts_survive_each_failed_allocation),
        TEST(policies_and_completions_survive_each_failed_allocation),
    };
    return RUN_TESTS(tests, 1);
}
