/* Healing lost pages from the items, and each way in which that could heal one falsely. */
#include "filter_case.h"

#include <harness/tap.h>

#include <caskit-private/checks.h>

enum {
    ITEMS = 20000,
    /* Room for 500 items. */
    SMALL_MEMORY = 16000,
};

#define FORCED (&CASKIT_BLOOM_REPAIR_OPTIONS(.force = 1))
#define IN_SMALL_MEMORY (&CASKIT_BLOOM_REPAIR_OPTIONS(.memory_bytes = SMALL_MEMORY))
#define REPAIR_TEST(function) cmocka_unit_test_setup_teardown(function, fixture_set_up, tear_down)

static caskit_bloom_repair *repair;
static caskit_bloom_repair_report report;

static int tear_down(void **state) {
    caskit_bloom_repair_free(repair);
    repair = NULL;
    return filter_tear_down(state);
}

static caskit_status begin(caskit_bloom *filter, const caskit_bloom_repair_options *options) {
    caskit_bloom_repair_free(repair);
    return caskit_bloom_repair_begin(&repair, filter, options, &fixture.error);
}

static caskit_status give(uint64_t first, uint64_t count) {
    for (uint64_t number = first; number < first + count; number++) {
        CK_TRY(caskit_bloom_repair_add(repair, &(caskit_bytes){&number, sizeof number}, 1,
                                       &fixture.error));
    }
    return CASKIT_OK;
}

static caskit_status finish(void) {
    report = CASKIT_BLOOM_REPAIR_REPORT();
    return caskit_bloom_repair_finish(repair, &report, &fixture.error);
}

static caskit_status repair_from(caskit_bloom *filter, const caskit_bloom_repair_options *options,
                                 uint64_t first, uint64_t count) {
    CK_TRY(begin(filter, options));
    CK_TRY(give(first, count));
    return finish();
}

static void lose_pages(const caskit_bloom *filter, uint64_t first, uint64_t count) {
    for (uint64_t page = first; page < first + count; page++) {
        delete_key(page_key(filter, page));
    }
}

static caskit_bloom *filter_with_lost_pages(uint64_t lost) {
    caskit_bloom *filter = create_filter(fixture.client, EXACT(.capacity = ITEMS));
    assert_int_equal(add_range(filter, 0, ITEMS).fresh, ITEMS);
    lose_pages(filter, 0, lost);
    return filter;
}

static void assert_whole(caskit_bloom *filter, uint64_t items) {
    assert_int_equal(check_range(filter, 0, items).present, items);
    assert_int_equal(check_range(filter, items, ITEMS).absent, ITEMS);
}

static void assert_still_lost(caskit_bloom *filter, uint64_t pages) {
    assert_int_equal(report_of(filter).lost_pages, pages);
    assert_int_equal(check_range(filter, 0, ITEMS).absent, 0);
}

static void a_repair_heals_each_kind_at_each_load(void **state) {
    const caskit_bloom_settings kinds[] = {
        EXACT(.capacity = ITEMS, .kind = CASKIT_BLOOM_FIXED),
        EXACT(.capacity = ITEMS / 20),
        EXACT(.capacity = ITEMS * UINT64_C(20)),
    };
    for (size_t i = 0; i < 2 * COUNT(kinds); i++) {
        caskit_bloom *filter = create_filter(fixture.client, kinds[i / 2]);
        add_range(filter, 0, ITEMS);
        uint64_t pages = report_of(filter).pages;
        lose_pages(filter, pages / 3, pages / 3);
        assert_ok(repair_from(filter, i % 2 ? IN_SMALL_MEMORY : NULL, 0, ITEMS));
        require(report.items == ITEMS && report.pages == pages && report.lost_pages == 0);
        assert_int_equal(report.healed_pages, pages / 3);
        assert_whole(filter, ITEMS);
        flush_servers();
    }
}

static void a_repair_writes_only_to_lost_pages(void **state) {
    caskit_bloom *filter = filter_with_lost_pages(0);
    uint64_t writes = sum_of_stat("cmd_set");
    assert_ok(repair_from(filter, NULL, ITEMS, 100));
    require(report.healed_pages == 0 && sum_of_stat("cmd_set") == writes);
    lose_pages(filter, 0, 2);
    assert_ok(repair_from(filter, NULL, 0, ITEMS));
    /* A stand-in and the healed page, for each. */
    assert_int_equal(sum_of_stat("cmd_set"), writes + 4);
}

static void items_added_after_the_begin_need_not_be_given(void **state) {
    caskit_bloom *filter = filter_with_lost_pages(10);
    add_range(filter, ITEMS, ITEMS);
    assert_ok(begin(filter, NULL));
    add_range(filter, UINT64_C(2) * ITEMS, ITEMS);
    assert_ok(give(0, UINT64_C(2) * ITEMS));
    assert_ok(finish());
    assert_whole(filter, UINT64_C(3) * ITEMS);
}

static void a_local_copy_sees_its_own_repair_at_once(void **state) {
    filter_with_lost_pages(3);
    caskit_bloom *filter =
        open_filter(fixture.client,
                    &CASKIT_BLOOM_OPTIONS(.local_copy_bytes = 1 << 20, .local_copy_ms = 3600000));
    assert_ok(begin(filter, NULL));
    require(check_range(filter, 0, ITEMS).unknown > 0);
    assert_ok(give(0, ITEMS));
    assert_ok(finish());
    assert_whole(filter, ITEMS);
}

static void too_few_items_heal_nothing(void **state) {
    caskit_bloom *filter = filter_with_lost_pages(10);
    assert_fails(repair_from(filter, NULL, 0, 0), CASKIT_STATE_LOST, "none was given");
    assert_fails(repair_from(filter, NULL, 0, ITEMS / 2), CASKIT_STATE_LOST, "lack about ");
    assert_fails(repair_from(filter, NULL, 0, ITEMS * 95 / 100), CASKIT_STATE_LOST, "too few");
    require(report.healed_pages == 0 && report.lost_pages == 10);
    /* What one attempt has written does not excuse the next. */
    for (int attempt = 0; attempt < 2; attempt++) {
        assert_fails(repair_from(filter, IN_SMALL_MEMORY, 0, ITEMS * 9 / 10), CASKIT_STATE_LOST,
                     "too few");
    }
    assert_still_lost(filter, 10);
    assert_ok(repair_from(filter, NULL, 0, ITEMS));
    assert_whole(filter, ITEMS);
}

static void repeats_do_not_make_up_for_missing_items(void **state) {
    caskit_bloom *filter = filter_with_lost_pages(10);
    assert_ok(begin(filter, NULL));
    for (int round = 0; round < 3; round++) {
        assert_ok(give(0, ITEMS / 2));
    }
    assert_fails(finish(), CASKIT_STATE_LOST, "too few");
    assert_still_lost(filter, 10);
}

static void the_wrong_items_are_refused_and_not_stored(void **state) {
    caskit_bloom *filter = filter_with_lost_pages(10);
    assert_fails(repair_from(filter, NULL, ITEMS, ITEMS), CASKIT_STATE_LOST, "never added");
    assert_fails(repair_from(filter, IN_SMALL_MEMORY, ITEMS, ITEMS), CASKIT_STATE_LOST,
                 "never added");
    assert_still_lost(filter, 10);
    assert_int_equal(check_range(filter, ITEMS, ITEMS).present, 0);
}

/* The many old stand-ins have all items, so the average lost page lacks next to nothing. */
static void a_recent_loss_does_not_hide_among_old_ones(void **state) {
    caskit_bloom *filter = create_filter(fixture.client, EXACT(.capacity = UINT64_C(3) * ITEMS));
    add_range(filter, 0, ITEMS);
    lose_pages(filter, 0, 100);
    add_range(filter, ITEMS, UINT64_C(2) * ITEMS);
    lose_pages(filter, 100, 1);
    assert_fails(repair_from(filter, NULL, 0, ITEMS), CASKIT_STATE_LOST, "too few");
    assert_still_lost(filter, 101);
}

/* Half of the pages are lost, and then four times as many items are added. */
static void no_share_of_later_adds_hides_a_shortfall(void **state) {
    const uint64_t all = UINT64_C(5) * ITEMS;
    caskit_bloom *filter = create_filter(fixture.client, EXACT(.capacity = all));
    add_range(filter, 0, ITEMS);
    uint64_t lost = report_of(filter).pages / 2;
    lose_pages(filter, 0, lost);
    add_range(filter, ITEMS, all - ITEMS);
    static const uint64_t shortfalls[] = {ITEMS / 10, ITEMS / 100, 20};
    for (size_t i = 0; i < COUNT(shortfalls); i++) {
        uint64_t first = shortfalls[i];
        assert_fails(repair_from(filter, NULL, first, ITEMS - first), CASKIT_STATE_LOST, "too few");
        assert_fails(repair_from(filter, NULL, first, all - first), CASKIT_STATE_LOST, "too few");
    }
    assert_still_lost(filter, lost);
    assert_ok(repair_from(filter, NULL, 0, all));
    assert_whole(filter, all);
}

static void one_missing_item_of_a_sound_page_shows(void **state) {
    caskit_bloom *filter = filter_with_lost_pages(1);
    require(check_range(filter, 0, 1).present == 1);
    assert_fails(repair_from(filter, NULL, 1, ITEMS - 1), CASKIT_STATE_LOST, "lack about 1 of");
}

static void a_stated_number_of_items_may_be_missing(void **state) {
    caskit_bloom *filter = filter_with_lost_pages(20);
    const caskit_bloom_repair_options options = CASKIT_BLOOM_REPAIR_OPTIONS(.max_missing = 1000);
    assert_fails(repair_from(filter, &options, 0, ITEMS - 1200), CASKIT_STATE_LOST, "too few");
    assert_ok(repair_from(filter, &options, 0, ITEMS - 800));
    assert_int_equal(check_range(filter, 0, ITEMS - 800).present, ITEMS - 800);
}

static void force_heals_what_cannot_be_checked(void **state) {
    caskit_bloom *filter = create_filter(fixture.client, EXACT(.capacity = 100));
    add_range(filter, 0, 100);
    lose_pages(filter, 0, 1);
    assert_fails(repair_from(filter, NULL, 0, 100), CASKIT_STATE_LOST, "no sound page");
    assert_ok(repair_from(filter, FORCED, 0, 50));
    assert_whole(filter, 50);
}

static void a_page_that_is_lost_after_the_begin_stays_lost(void **state) {
    caskit_bloom *filter = filter_with_lost_pages(4);
    assert_ok(begin(filter, NULL));
    add_range(filter, ITEMS, ITEMS);
    assert_ok(give(0, ITEMS));
    /* Two stand-ins, of which a worker replaces one, and a sound page. */
    lose_pages(filter, 2, 1);
    add_range(filter, UINT64_C(2) * ITEMS, 1000);
    lose_pages(filter, 3, 2);
    assert_fails(finish(), CASKIT_STATE_LOST, "lost 3 of");
    require(report.healed_pages == 2 && report.lost_pages == 3);
    assert_int_equal(check_range(filter, 0, UINT64_C(2) * ITEMS).absent, 0);
    assert_ok(repair_from(filter, NULL, 0, 2 * ITEMS + 1000));
    assert_whole(filter, 2 * ITEMS + 1000);
}

typedef struct outage {
    size_t steps_left; /* Until it begins. */
    bool over;
} outage;

static tap_action refuse_in_outage(void *context, const tap_step *step) {
    outage *self = context;
    if (self->steps_left > 0) {
        self->steps_left--;
        return TAP_PASS;
    }
    return self->over ? TAP_PASS : TAP_REFUSE;
}

static caskit_bloom *open_with_outage(outage *coming) {
    *coming = (outage){.steps_left = SIZE_MAX};
    return open_filter(tap_client(test_client(NULL, NULL), refuse_in_outage, coming), NULL);
}

static void a_failed_add_keeps_the_pages_in_doubt(void **state) {
    static outage down;
    caskit_bloom *own = filter_with_lost_pages(10);
    assert_ok(begin(open_with_outage(&down),
                    &CASKIT_BLOOM_REPAIR_OPTIONS(.force = 1, .memory_bytes = SMALL_MEMORY)));
    down.steps_left = 0;
    assert_status(give(0, ITEMS), CASKIT_UNAVAILABLE);
    down.over = true;
    assert_status(give(0, ITEMS), CASKIT_UNAVAILABLE);
    assert_status(finish(), CASKIT_UNAVAILABLE);
    assert_still_lost(own, 10);
}

static void a_repair_stopped_at_any_step_forgets_nothing(void **state) {
    static outage crash;
    caskit_bloom *other = filter_with_lost_pages(0);
    caskit_bloom *filter = open_with_outage(&crash);
    size_t stops = 0;
    for (caskit_status status = CASKIT_UNAVAILABLE; status != CASKIT_OK; stops++) {
        lose_pages(other, 0, 2);
        crash = (outage){.steps_left = stops};
        status = repair_from(filter, IN_SMALL_MEMORY, 0, ITEMS);
        assert_int_equal(check_range(other, 0, ITEMS).absent, 0);
        assert_ok(repair_from(other, NULL, 0, ITEMS));
    }
    require(stops > 10);
}

/* The first repair dies when it has written its items to most of the lost pages. */
static void a_killed_pass_does_not_excuse_the_next_repair(void **state) {
    static outage crash;
    const uint64_t all = UINT64_C(10) * ITEMS;
    caskit_bloom *filter = create_filter(fixture.client, EXACT(.capacity = all, .large_pages = 1));
    add_range(filter, 0, all);
    lose_pages(filter, 0, 500);
    assert_ok(begin(open_with_outage(&crash),
                    &CASKIT_BLOOM_REPAIR_OPTIONS(.memory_bytes = UINT64_C(32) * 15000)));
    uint64_t writes = sum_of_stat("cmd_set");
    crash.steps_left = 340;
    require(give(0, ITEMS) != CASKIT_OK);
    assert_in_range(sum_of_stat("cmd_set") - writes, 257, 400);
    assert_fails(repair_from(filter, NULL, ITEMS, all - ITEMS), CASKIT_STATE_LOST, "too few");
    assert_still_lost(filter, 500);
}

static void a_repair_brings_back_no_dropped_or_replaced_filter(void **state) {
    caskit_bloom *filter = filter_with_lost_pages(0);
    assert_ok(caskit_bloom_save(filter, "saved", &fixture.error));
    size_t keys = count_keys();
    lose_pages(filter, 0, 3);
    assert_ok(begin(filter, NULL));
    assert_ok(give(0, ITEMS));
    assert_ok(caskit_bloom_load(NULL, fixture.client, NAME, "saved", NULL, &fixture.error));
    assert_fails(finish(), CASKIT_STATE_LOST, "replaced");
    assert_int_equal(count_keys(), keys);

    filter = open_filter(fixture.client, NULL);
    lose_pages(filter, 0, 9);
    assert_ok(begin(filter, IN_SMALL_MEMORY));
    assert_ok(caskit_bloom_drop(fixture.client, NAME, NULL, &fixture.error));
    assert_fails(give(0, ITEMS), CASKIT_NOT_FOUND, "dropped");
    assert_status(begin(filter, NULL), CASKIT_NOT_FOUND);
    assert_null(server_with(page_key(filter, 0)));
}

static void a_windowed_filter_is_refused(void **state) {
    caskit_bloom *filter = create_filter(fixture.client, WINDOWED(100, 1000));
    assert_fails(begin(filter, FORCED), CASKIT_INVALID_ARGUMENT, "heals by itself");
    assert_null(repair);
}

static void wrong_use_is_refused(void **state) {
    caskit_bloom *filter = filter_with_lost_pages(1);
    assert_status(begin(NULL, NULL), CASKIT_INVALID_ARGUMENT);
    assert_status(give(0, 1), CASKIT_INVALID_ARGUMENT);
    assert_status(finish(), CASKIT_INVALID_ARGUMENT);
    assert_ok(begin(filter, FORCED));
    assert_status(caskit_bloom_repair_add(repair, NULL, 1, NULL), CASKIT_INVALID_ARGUMENT);
    assert_fails(finish(), CASKIT_INVALID_ARGUMENT, "NULL");
    assert_still_lost(filter, 1);
    assert_ok(repair_from(filter, NULL, 0, ITEMS));
    assert_fails(give(0, 1), CASKIT_INVALID_ARGUMENT, "has finished");
    assert_fails(finish(), CASKIT_INVALID_ARGUMENT, "has finished");
}

static void count_passes(void *passes, uint64_t done, uint64_t pages) {
    *(int *)passes += done == pages;
}

static void each_pass_shows_progress(void **state) {
    static int passes;
    filter_with_lost_pages(1);
    caskit_bloom *filter =
        open_filter(fixture.client,
                    &CASKIT_BLOOM_OPTIONS(.progress = count_passes, .progress_context = &passes));
    assert_ok(begin(filter, NULL));
    assert_int_equal(passes, 2);
    assert_ok(give(0, ITEMS));
    assert_ok(finish());
    assert_int_equal(passes, 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REPAIR_TEST(a_repair_heals_each_kind_at_each_load),
        REPAIR_TEST(a_repair_writes_only_to_lost_pages),
        REPAIR_TEST(items_added_after_the_begin_need_not_be_given),
        REPAIR_TEST(a_local_copy_sees_its_own_repair_at_once),
        REPAIR_TEST(too_few_items_heal_nothing),
        REPAIR_TEST(repeats_do_not_make_up_for_missing_items),
        REPAIR_TEST(the_wrong_items_are_refused_and_not_stored),
        REPAIR_TEST(a_recent_loss_does_not_hide_among_old_ones),
        REPAIR_TEST(no_share_of_later_adds_hides_a_shortfall),
        REPAIR_TEST(one_missing_item_of_a_sound_page_shows),
        REPAIR_TEST(a_stated_number_of_items_may_be_missing),
        REPAIR_TEST(force_heals_what_cannot_be_checked),
        REPAIR_TEST(a_page_that_is_lost_after_the_begin_stays_lost),
        REPAIR_TEST(a_failed_add_keeps_the_pages_in_doubt),
        REPAIR_TEST(a_repair_stopped_at_any_step_forgets_nothing),
        REPAIR_TEST(a_killed_pass_does_not_excuse_the_next_repair),
        REPAIR_TEST(a_repair_brings_back_no_dropped_or_replaced_filter),
        REPAIR_TEST(a_windowed_filter_is_refused),
        REPAIR_TEST(wrong_use_is_refused),
        REPAIR_TEST(each_pass_shows_progress),
    };
    return RUN_TESTS(tests, 3);
}
