/* Adding one filter to another. */
#include "filter_case.h"

#include <harness/tap.h>

enum {
    ITEMS = 4000
};

#define SOURCE CASKIT_STR("g")
#define UNION_TEST(function) cmocka_unit_test_setup_teardown(function, fixture_set_up, tear_down)

static caskit_bloom *source;
static caskit_bloom_report report;

static int tear_down(void **state) {
    caskit_bloom_close(source);
    source = NULL;
    return filter_tear_down(state);
}

static void create_source(caskit_client *client, caskit_bloom_settings settings) {
    caskit_bloom_close(source);
    caskit_bloom_drop(client, SOURCE, NULL, NULL);
    assert_ok(caskit_bloom_create(&source, client, SOURCE, &settings, NULL, &fixture.error));
}

static caskit_status unite(caskit_bloom *into) {
    report = CASKIT_BLOOM_REPORT();
    return caskit_bloom_union(into, source, &report, &fixture.error);
}

/* The target has the first ITEMS, and the source as many, of which half are shared. */
static caskit_bloom *create_both(caskit_client *client, caskit_bloom_settings settings) {
    caskit_bloom *into = create_filter(client, settings);
    create_source(client, settings);
    add_range(into, 0, ITEMS);
    add_range(source, ITEMS / 2, ITEMS);
    return into;
}

enum {
    ALL_ITEMS = ITEMS * 3 / 2
};

static void a_union_has_the_items_of_both_in_each_kind(void **state) {
    const caskit_bloom_settings kinds[] = {
        EXACT(.capacity = ALL_ITEMS + 100, .kind = CASKIT_BLOOM_FIXED),
        EXACT(.capacity = ALL_ITEMS),
        EXACT(.capacity = ALL_ITEMS * UINT64_C(20)),
        WINDOWED(ALL_ITEMS, 3600000),
    };
    test_clock clock = TEST_CLOCK();
    caskit_client *client = stop_system_clock(test_client(NULL, &clock));
    for (size_t i = 0; i < COUNT(kinds); i++) {
        caskit_bloom *into = create_both(client, kinds[i]);
        assert_ok(unite(into));
        assert_in_range(report.estimated_items, ALL_ITEMS * 97 / 100, ALL_ITEMS * 103 / 100);
        require(!report.over_full && report.lost_pages == 0);
        assert_int_equal(check_range(into, 0, ALL_ITEMS).present, ALL_ITEMS);
        assert_int_equal(check_range(into, ALL_ITEMS, ITEMS).absent, ITEMS);
        assert_int_equal(check_range(source, 0, ITEMS / 2).absent, ITEMS / 2);
        uint64_t writes = sum_of_stat("cmd_set");
        assert_ok(unite(into));
        assert_int_equal(sum_of_stat("cmd_set"), writes);
        flush_servers();
    }
}

static void an_empty_filter_takes_all_layers_of_a_grown_one(void **state) {
    caskit_bloom *into = create_filter(fixture.client, EXACT(.capacity = ITEMS / 20));
    create_source(fixture.client, EXACT(.capacity = ITEMS / 20));
    add_range(source, 0, ITEMS);
    assert_ok(unite(into));
    require(!report.over_full);
    assert_int_equal(add_range(into, 0, ALL_ITEMS).fresh, ALL_ITEMS - ITEMS);
}

static void a_union_past_the_capacity_is_over_full(void **state) {
    for (uint64_t kind = CASKIT_BLOOM_GROWING; kind <= CASKIT_BLOOM_FIXED; kind++) {
        caskit_bloom *into = create_both(fixture.client, EXACT(.capacity = ITEMS, .kind = kind));
        assert_ok(unite(into));
        require(report.over_full && report.current_error_rate > report.error_rate);
        assert_status(add_range(into, ALL_ITEMS, 100).status, CASKIT_OVER_LIMIT);
        assert_int_equal(check_range(into, 0, ALL_ITEMS).present, ALL_ITEMS);
        flush_servers();
    }
}

static void windowed_items_keep_their_age(void **state) {
    test_clock clock = TEST_CLOCK();
    caskit_client *client = test_client(NULL, &clock);
    caskit_bloom *into = create_filter(client, WINDOWED(ITEMS, 1000));
    create_source(client, WINDOWED(ITEMS, 1000));
    add_range(source, 0, 100);
    test_clock_advance_ms(&clock, 1000);
    add_range(source, 100, 100);
    assert_ok(unite(into));
    assert_int_equal(check_range(into, 0, 200).present, 200);
    test_clock_advance_ms(&clock, 500);
    assert_int_equal(check_range(into, 0, 100).absent, 100);
    assert_int_equal(check_range(into, 100, 100).present, 100);
}

static void another_layout_is_refused_with_the_difference(void **state) {
    const struct {
        caskit_bloom_settings settings;
        const char *difference;
    } cases[] = {
        {EXACT(.capacity = 10), "it is growing, not windowed"},
        {WINDOWED(11, 1000), "its capacity is 11, not 10"},
        {WINDOWED(10, 2000), "its window is 2000 ms, not 1000"},
        {CASKIT_BLOOM_SETTINGS(.capacity = 10, .error_rate = 0.1, .kind = CASKIT_BLOOM_WINDOWED,
                               .window_ms = 1000),
         "its error rate is 0.1, not 1e-09"},
    };
    caskit_bloom *into = create_filter(fixture.client, WINDOWED(10, 1000));
    for (size_t i = 0; i < COUNT(cases); i++) {
        create_source(fixture.client, cases[i].settings);
        add_range(source, 0, 5);
        assert_fails(unite(into), CASKIT_MISMATCH, cases[i].difference);
    }
    assert_int_equal(check_range(into, 0, 5).absent, 5);
    assert_fails(unite(open_filter(test_client(NULL, NULL), NULL)), CASKIT_INVALID_ARGUMENT,
                 "one client");
    assert_fails(unite(NULL), CASKIT_INVALID_ARGUMENT, "target");
}

static void the_doubt_of_both_carries_over(void **state) {
    const caskit_bloom_settings kinds[] = {EXACT(.capacity = ALL_ITEMS),
                                           WINDOWED(ALL_ITEMS, 3600000)};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        caskit_bloom *into = create_both(fixture.client, kinds[i]);
        delete_key(page_key(into, 0));
        delete_key(named_page_key("g", source, 1));
        assert_ok(unite(into));
        assert_int_equal(report.lost_pages, 2);
        tally found = check_range(into, 0, ALL_ITEMS);
        require(found.absent == 0 && found.unknown > 0);
        flush_servers();
    }
}

static void a_dropped_source_puts_nothing_in_doubt(void **state) {
    caskit_bloom *into = create_both(fixture.client, EXACT(.capacity = ALL_ITEMS));
    assert_ok(caskit_bloom_drop(fixture.client, SOURCE, NULL, &fixture.error));
    assert_fails(unite(into), CASKIT_NOT_FOUND, "bloom:g");
    assert_int_equal(report_of(into).lost_pages, 0);
}

static tap_action refuse_after_writes(void *writes_left, const tap_step *step) {
    size_t *left = writes_left;
    if (*left == 0) {
        return TAP_REFUSE;
    }
    *left -= step->command != NULL;
    return TAP_PASS;
}

static void a_union_that_fails_midway_says_so_and_can_be_repeated(void **state) {
    static size_t writes_left = SIZE_MAX;
    caskit_client *client = tap_client(test_client(NULL, NULL), refuse_after_writes, &writes_left);
    caskit_bloom *into = create_both(client, EXACT(.capacity = ALL_ITEMS));
    writes_left = 3;
    assert_fails(unite(into), CASKIT_OUTCOME_UNKNOWN, "safe to repeat");
    writes_left = SIZE_MAX;
    assert_ok(unite(into));
    assert_int_equal(check_range(into, 0, ALL_ITEMS).present, ALL_ITEMS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        UNION_TEST(a_union_has_the_items_of_both_in_each_kind),
        UNION_TEST(an_empty_filter_takes_all_layers_of_a_grown_one),
        UNION_TEST(a_union_past_the_capacity_is_over_full),
        UNION_TEST(windowed_items_keep_their_age),
        UNION_TEST(another_layout_is_refused_with_the_difference),
        UNION_TEST(the_doubt_of_both_carries_over),
        UNION_TEST(a_dropped_source_puts_nothing_in_doubt),
        UNION_TEST(a_union_that_fails_midway_says_so_and_can_be_repeated),
    };
    return RUN_TESTS(tests, 3);
}
