#include "sweep.h"

#include <caskit/bloom.h>

#include <caskit-private/checks.h>

#define NAME CASKIT_STR("f")

static const caskit_bytes items[] = {{"a", 1}, {"b", 1}, {"c", 1}, {"d", 1}, {"e", 1}, {"f", 1}};
static caskit_bloom_answer added[COUNT(items)];

static caskit_status use_handle(caskit_bloom *filter) {
    caskit_error *error = &fixture.error;
    CK_TRY(caskit_bloom_add_many(filter, items + 1, COUNT(items) - 1, added + 1, error));
    CK_TRY(caskit_bloom_add(filter, items[0], added, error));
    for (int round = 0; round < 2; round++) {
        caskit_bloom_answer found[COUNT(items)];
        CK_TRY(caskit_bloom_check_many(filter, items, COUNT(items), found, error));
        for (size_t i = 0; i < COUNT(items); i++) {
            require(added[i] == CASKIT_BLOOM_NEW && found[i] == CASKIT_BLOOM_PRESENT);
        }
    }
    CK_TRY(caskit_bloom_info(filter, &CASKIT_BLOOM_REPORT(), error));
    return caskit_bloom_save(filter, "saved", error);
}

static caskit_status use_filter(caskit_client *client) {
    for (size_t i = 0; i < COUNT(items); i++) {
        added[i] = CASKIT_BLOOM_UNKNOWN;
    }
    caskit_bloom *filter;
    CK_TRY(caskit_bloom_create(&filter, client, NAME,
                               &CASKIT_BLOOM_SETTINGS(.capacity = 500, .error_rate = 1e-9),
                               &CASKIT_BLOOM_OPTIONS(.local_copy_bytes = 1 << 20), &fixture.error));
    caskit_status status = use_handle(filter);
    caskit_bloom_close(filter);
    CK_TRY(status);
    CK_TRY(caskit_bloom_load(NULL, client, NAME, "saved", NULL, &fixture.error));
    CK_TRY(caskit_bloom_load(NULL, client, CASKIT_STR("g"), "saved", NULL, &fixture.error));
    return caskit_bloom_drop(client, CASKIT_STR("g"), NULL, &fixture.error);
}

static void check_new_items_are_present(caskit_client *client, caskit_status status) {
    for (size_t i = 0; i < COUNT(items); i++) {
        if (added[i] == CASKIT_BLOOM_NEW) {
            caskit_bloom *filter;
            caskit_bloom_answer answer;
            assert_ok(caskit_bloom_open(&filter, client, NAME, NULL, &fixture.error));
            assert_ok(caskit_bloom_check(filter, items[i], &answer, &fixture.error));
            caskit_bloom_close(filter);
            assert_int_equal(answer, CASKIT_BLOOM_PRESENT);
        }
    }
}

static void the_filter_survives_each_failed_allocation(void **state) {
    sweep_allocations(use_filter, check_new_items_are_present);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(the_filter_survives_each_failed_allocation)};
    return RUN_TESTS(tests, 1);
}
