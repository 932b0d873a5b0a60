#include "sweep.h"

#include <caskit/bloom.h>

#include <caskit-private/checks.h>

#include <inttypes.h>
#include <stdio.h>

#define NAME CASKIT_STR("f")

static const caskit_bytes items[] = {{"a", 1}, {"b", 1}, {"c", 1}, {"d", 1}, {"e", 1}, {"f", 1}};
static caskit_bloom_answer added[COUNT(items)];
static bool has_the_items;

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

/* One item, added to a page often enough to fold its tail. */
static caskit_status append_and_fold(caskit_client *client) {
    for (size_t i = 0; i < COUNT(items); i++) {
        added[i] = CASKIT_BLOOM_UNKNOWN;
    }
    caskit_bloom *filter;
    CK_TRY(caskit_bloom_create(&filter, client, NAME,
                               &CASKIT_BLOOM_SETTINGS(.capacity = 10000, .error_rate = 1e-12), NULL,
                               &fixture.error));
    caskit_status status = caskit_bloom_add(filter, items[0], added, &fixture.error);
    for (int i = 0; i < 6 && status == CASKIT_OK; i++) {
        status = caskit_bloom_add(filter, items[0], &(caskit_bloom_answer){0}, &fixture.error);
    }
    caskit_bloom_close(filter);
    return status;
}

static void appends_survive_each_failed_allocation(void **state) {
    sweep_allocations(append_and_fold, check_new_items_are_present);
}

static caskit_status repair(caskit_bloom *filter) {
    caskit_bloom_repair *work;
    CK_TRY(caskit_bloom_repair_begin(&work, filter, NULL, &fixture.error));
    /* The finish must report a failure of this too. */
    caskit_bloom_repair_add(work, items, COUNT(items), NULL);
    caskit_status status = caskit_bloom_repair_finish(work, NULL, &fixture.error);
    caskit_bloom_repair_free(work);
    return status;
}

static caskit_status lose_unite_and_repair(caskit_bloom *into, caskit_bloom *from) {
    caskit_bloom_answer answers[COUNT(items)];
    CK_TRY(caskit_bloom_add_many(from, items, COUNT(items), answers, &fixture.error));
    CK_TRY(caskit_bloom_union(into, from, NULL, &fixture.error));
    has_the_items = true;
    char key[64];
    snprintf(key, sizeof key, "ck::bloom:f:%" PRIx64 ":0", caskit_bloom_incarnation(into));
    require(server_delete(&fixture.servers[0], key));
    return repair(into);
}

static caskit_status use_two_filters(caskit_client *client) {
    caskit_bloom_settings settings = CASKIT_BLOOM_SETTINGS(.capacity = 500, .error_rate = 1e-9);
    caskit_bloom *into;
    caskit_bloom *from;
    has_the_items = false;
    CK_TRY(caskit_bloom_create(&into, client, NAME, &settings, NULL, &fixture.error));
    caskit_status status =
        caskit_bloom_create(&from, client, CASKIT_STR("g"), &settings, NULL, &fixture.error);
    if (status == CASKIT_OK) {
        status = lose_unite_and_repair(into, from);
    }
    caskit_bloom_close(from);
    caskit_bloom_close(into);
    return status;
}

static void check_none_is_forgotten(caskit_client *client, caskit_status status) {
    if (!has_the_items) {
        return;
    }
    caskit_bloom *filter;
    caskit_bloom_answer answers[COUNT(items)];
    assert_ok(caskit_bloom_open(&filter, client, NAME, NULL, &fixture.error));
    assert_ok(caskit_bloom_check_many(filter, items, COUNT(items), answers, &fixture.error));
    caskit_bloom_close(filter);
    for (size_t i = 0; i < COUNT(items); i++) {
        require(answers[i] == CASKIT_BLOOM_PRESENT ||
                (answers[i] == CASKIT_BLOOM_UNKNOWN && status != CASKIT_OK));
    }
}

static void a_union_and_a_repair_survive_each_failed_allocation(void **state) {
    sweep_allocations(use_two_filters, check_none_is_forgotten);
}

static caskit_status lose_the_header_and_start_anew(caskit_client *client) {
    caskit_bloom_settings settings = CASKIT_BLOOM_SETTINGS(.capacity = 500, .error_rate = 1e-9);
    caskit_bloom *filter;
    CK_TRY(caskit_bloom_create(&filter, client, NAME, &settings, NULL, &fixture.error));
    caskit_status status = caskit_bloom_add(filter, items[0], added, &fixture.error);
    caskit_bloom_close(filter);
    CK_TRY(status);
    require(server_delete(&fixture.servers[0], "ck::bloom:f"));
    require(server_delete(&fixture.servers[0], "ck::bloom:f:0:20"));
    status = caskit_bloom_create(NULL, client, NAME, &settings, NULL, &fixture.error);
    require(status != CASKIT_OK);
    return status == CASKIT_STATE_LOST ? caskit_bloom_drop(client, NAME, NULL, &fixture.error)
                                       : status;
}

static void check_a_drop_left_nothing(caskit_client *client, caskit_status status) {
    if (status == CASKIT_OK) {
        assert_status(caskit_bloom_drop(client, NAME, NULL, &fixture.error), CASKIT_NOT_FOUND);
    }
}

static void no_failed_allocation_hides_pages_without_a_header(void **state) {
    sweep_allocations(lose_the_header_and_start_anew, check_a_drop_left_nothing);
}

static caskit_status fill_after_a_drop(caskit_client *client, caskit_bloom *filter,
                                       const caskit_bloom_settings *settings) {
    CK_TRY(caskit_bloom_drop(client, NAME, NULL, &fixture.error));
    CK_TRY(caskit_bloom_create(NULL, client, NAME, settings, NULL, &fixture.error));
    CK_TRY(caskit_bloom_check(filter, items[0], &(caskit_bloom_answer){0}, &fixture.error));
    caskit_bloom_repair *fill;
    CK_TRY(caskit_bloom_fill_begin(&fill, filter, NULL, &fixture.error));
    caskit_bloom_repair_add(fill, items, COUNT(items), NULL);
    caskit_status status = caskit_bloom_repair_finish(fill, NULL, &fixture.error);
    caskit_bloom_repair_free(fill);
    has_the_items = true;
    return status;
}

static caskit_status follow_and_fill(caskit_client *client) {
    caskit_bloom_settings settings =
        CASKIT_BLOOM_SETTINGS(.capacity = 50, .error_rate = 1e-9, .has_source = 1);
    caskit_bloom *filter;
    has_the_items = false;
    CK_TRY(caskit_bloom_create(&filter, client, NAME, &settings, NULL, &fixture.error));
    settings.capacity++;
    caskit_status status = fill_after_a_drop(client, filter, &settings);
    caskit_bloom_close(filter);
    return status;
}

static void a_filter_with_a_source_survives_each_failed_allocation(void **state) {
    sweep_allocations(follow_and_fill, check_none_is_forgotten);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_filter_survives_each_failed_allocation),
        TEST(appends_survive_each_failed_allocation),
        TEST(a_union_and_a_repair_survive_each_failed_allocation),
        TEST(no_failed_allocation_hides_pages_without_a_header),
        TEST(a_filter_with_a_source_survives_each_failed_allocation),
    };
    return RUN_TESTS(tests, 1);
}
