/* Adds and checks while nothing fails. */
#include "filter_case.h"

#include <harness/tap.h>

#include <math.h>

static void an_item_is_new_once_and_then_seen(void **state) {
    caskit_bloom *filter = create_filter(fixture.client, EXACT(.capacity = 1000));
    caskit_bloom_answer answer;
    assert_ok(caskit_bloom_check(filter, CASKIT_STR("a"), &answer, &fixture.error));
    assert_int_equal(answer, CASKIT_BLOOM_ABSENT);
    const caskit_bytes items[] = {{"a", 1}, {"", 0}, {"a", 1}, {"a\0", 2}, {"", 0}};
    caskit_bloom_answer answers[COUNT(items)];
    assert_ok(caskit_bloom_add_many(filter, items, COUNT(items), answers, &fixture.error));
    const caskit_bloom_answer expected[] = {CASKIT_BLOOM_NEW, CASKIT_BLOOM_NEW, CASKIT_BLOOM_SEEN,
                                            CASKIT_BLOOM_NEW, CASKIT_BLOOM_SEEN};
    assert_memory_equal(answers, expected, sizeof expected);
    assert_ok(caskit_bloom_add(filter, CASKIT_STR("a"), &answer, &fixture.error));
    assert_int_equal(answer, CASKIT_BLOOM_SEEN);
    assert_int_equal(check_items(open_filter(test_client(NULL, NULL), NULL), items, 5).present, 5);
}

static void filters_of_any_names_are_separate(void **state) {
    static char long_names[2][300] = {[1][299] = 1};
    const caskit_bytes names[] = {{"a b", 3},   {"a_b", 3},           {"\xe6\x97\xa5", 3},
                                  {"a\r\n", 3}, {"a\0", 2},           {"a", 1},
                                  {"a:0", 3},   {long_names[0], 300}, {long_names[1], 300}};
    for (size_t i = 0; i < COUNT(names); i++) {
        caskit_bloom *filter;
        assert_ok(caskit_bloom_create(&filter, fixture.client, names[i], &EXACT(.capacity = 100),
                                      NULL, &fixture.error));
        assert_int_equal(add_items(filter, names, COUNT(names)).fresh, COUNT(names));
        caskit_bloom_close(filter);
    }
}

static void assert_refused(caskit_bloom_settings settings, const char *cause) {
    assert_fails(caskit_bloom_create(NULL, fixture.client, NAME, &settings, NULL, &fixture.error),
                 CASKIT_INVALID_ARGUMENT, cause);
}

static void bad_input_is_refused_and_changes_nothing(void **state) {
    const double rates[] = {0, 1, 2, NAN, -0.1, INFINITY, 1e-13};
    for (size_t i = 0; i < COUNT(rates); i++) {
        assert_refused(CASKIT_BLOOM_SETTINGS(.capacity = 10, .error_rate = rates[i]), "error rate");
    }
    assert_refused(EXACT(.capacity = 0), "capacity");
    assert_refused(EXACT(.capacity = UINT64_MAX), "capacity");
    assert_refused(EXACT(.capacity = 1, .kind = 3), "kind");
    assert_refused(EXACT(.capacity = 1, .window_ms = 1), "window");
    assert_refused(WINDOWED(1, 0), "window");
    assert_refused(WINDOWED(1, UINT64_MAX), "window");
    assert_int_equal(count_keys(), 0);

    caskit_bloom *filter = create_filter(fixture.client, EXACT(.capacity = 10));
    static char huge[CASKIT_MAX_NAME_SIZE + 1];
    caskit_bytes items[] = {{"a", 1}, {huge, sizeof huge}};
    caskit_bloom_answer answers[] = {CASKIT_BLOOM_NEW, CASKIT_BLOOM_NEW};
    assert_fails(caskit_bloom_add_many(filter, items, 2, answers, &fixture.error),
                 CASKIT_INVALID_ARGUMENT, "over the limit");
    assert_int_equal(answers[0], CASKIT_BLOOM_UNKNOWN);
    assert_fails(caskit_bloom_add(filter, CASKIT_STR(NULL), answers, &fixture.error),
                 CASKIT_INVALID_ARGUMENT, "item is NULL");
    assert_fails(caskit_bloom_check(NULL, items[0], answers, &fixture.error),
                 CASKIT_INVALID_ARGUMENT, "filter is NULL");
    items[1].size--;
    assert_int_equal(add_items(filter, items, 2).fresh, 2);
}

static void one_of_32_threads_is_told_new(void **state) {
    assert_one_winner_each(create_filter(fixture.client, EXACT(.capacity = 100)), race_threads);
}

static void one_of_32_forked_processes_is_told_new(void **state) {
    assert_one_winner_each(create_filter(fixture.client, EXACT(.capacity = 100)), race_processes);
}

typedef struct batch_race {
    caskit_bloom *filter;
    _Atomic size_t fresh;
} batch_race;

static bool add_overlapping_batch(void *context, size_t index) {
    batch_race *race = context;
    tally added = add_range(race->filter, index * 1000, 2000);
    race->fresh += added.fresh;
    return added.fresh + added.seen == 2000;
}

static void racing_batches_have_one_winner_for_each_item(void **state) {
    batch_race *race = shared_memory(sizeof *race);
    race->filter = create_filter(fixture.client, EXACT(.capacity = 40000));
    assert_int_equal(race_processes(RACERS, add_overlapping_batch, race), 0);
    assert_int_equal(race->fresh, (RACERS + 1) * 1000);
}

static uint64_t waits_since(const caskit_client *client, uint64_t *mark) {
    uint64_t before = *mark;
    *mark = counts_of(client).round_trips;
    return *mark - before;
}

static void a_batch_takes_a_few_waits_whatever_its_pages(void **state) {
    test_clock clock = TEST_CLOCK();
    caskit_client *client = test_client(&CASKIT_CLIENT_OPTIONS(.cache_bytes = 32 << 20), &clock);
    create_filter(fixture.client,
                  EXACT(.capacity = 1700000, .kind = CASKIT_BLOOM_FIXED, .large_pages = 1));
    caskit_bloom *filter = open_filter(client, NULL);
    assert_in_range(report_of(filter).pages, 2049, 3000);
    uint64_t mark = counts_of(client).round_trips;
    assert_int_equal(add_range(filter, 0, 30000).fresh, 30000);
    assert_in_range(waits_since(client, &mark), 6, by_transport(10, 3000 + 10));
    assert_int_equal(add_range(filter, 100000, 30000).fresh, 30000);
    assert_in_range(waits_since(client, &mark), 3, by_transport(6, 3000 + 6));
    assert_int_equal(check_range(filter, 15000, 30000).present, 15000);
    assert_int_equal(waits_since(client, &mark), 3);
    assert_int_equal(check_range(filter, 0, 1).present, 1);
    assert_int_equal(waits_since(client, &mark), 1);
    assert_int_equal(add_range(filter, 50000, 1).fresh, 1);
    assert_int_equal(waits_since(client, &mark), by_transport(1, 2));
}

static void pages_that_outgrow_the_cache_are_not_read_back(void **state) {
    test_clock clock = TEST_CLOCK();
    caskit_client *client = test_client(
        &CASKIT_CLIENT_OPTIONS(.transport = CASKIT_TRANSPORT_PIPELINED, .cache_bytes = 50000),
        &clock);
    caskit_bloom *filter = create_filter(stop_system_clock(client), EXACT(.capacity = 20000));
    uint64_t pages = report_of(filter).pages;
    for (uint64_t first = 0; first < 10000; first += 5000) {
        uint64_t reads = sum_of_stat("cmd_get");
        assert_int_equal(add_range(filter, first, 5000).fresh, 5000);
        assert_int_equal(sum_of_stat("cmd_get") - reads, pages);
    }
}

typedef struct write_watch {
    caskit_bloom *rival; /* Writes to every page, just before the first write. */
    size_t in_a_row;
    size_t most_in_a_row;
} write_watch;

static tap_action watch_writes(void *context, const tap_step *step) {
    write_watch *watch = context;
    if (step->command && watch->most_in_a_row == 0) {
        add_range(watch->rival, 100000, 2000);
    }
    watch->in_a_row = step->command ? watch->in_a_row + 1 : 0;
    if (watch->in_a_row > watch->most_in_a_row) {
        watch->most_in_a_row = watch->in_a_row;
    }
    return TAP_PASS;
}

/* Writers that each hold most pages undo each other's work until their deadlines pass. */
static void a_batch_that_meets_a_rival_holds_few_pages_at_a_time(void **state) {
    static test_clock clock;
    static write_watch watch;
    clock = TEST_CLOCK();
    watch = (write_watch){.rival = create_filter(fixture.client, EXACT(.capacity = 20000))};
    caskit_client *client = tap_client(test_client(NULL, &clock), watch_writes, &watch);
    assert_int_equal(add_range(open_filter(client, NULL), 0, 2000).fresh, 2000);
    assert_in_range(watch.most_in_a_row, 2, report_of(watch.rival).pages / 4);
}

static void an_item_lasts_one_window_and_at_most_one_and_a_half(void **state) {
    static const int64_t windows_ms[] = {1, 7, 1000, INT64_C(40) * 86400000};
    test_clock clock = TEST_CLOCK();
    caskit_client *client = test_client(NULL, &clock);
    uint64_t seed = 5;
    for (size_t i = 0; i < COUNT(windows_ms); i++) {
        int64_t window_ms = windows_ms[i];
        caskit_bloom *filter = create_filter(client, WINDOWED(100, (uint64_t)window_ms));
        for (int round = 0; round < 20; round++) {
            assert_int_equal(add_range(filter, 0, 3).fresh, 3);
            test_clock_advance_ms(&clock, (int64_t)random_between(&seed, 0, (uint64_t)window_ms));
            assert_int_equal(add_range(filter, 0, 3).seen, 3);
            test_clock_advance_ms(&clock, window_ms);
            assert_int_equal(check_range(filter, 0, 3).present, 3);
            test_clock_advance_ms(&clock, (window_ms + 1) / 2);
            assert_int_equal(check_range(filter, 0, 3).absent, 3);
        }
        assert_ok(caskit_bloom_drop(client, NAME, NULL, &fixture.error));
    }
}

static void a_clock_far_ahead_makes_others_doubt_and_not_err(void **state) {
    test_clock clock = TEST_CLOCK();
    test_clock wrong = TEST_CLOCK();
    wrong.wall_skew_us = INT64_C(3600000000);
    caskit_bloom *filter = create_filter(test_client(NULL, &clock), WINDOWED(10, 1000));
    assert_int_equal(add_range(filter, 0, 5).fresh, 5);
    assert_int_equal(add_range(open_filter(test_client(NULL, &wrong), NULL), 5, 1).fresh, 1);
    assert_int_equal(check_range(filter, 0, 5).unknown, 5);
    test_clock_advance_ms(&clock, 1500);
    assert_int_equal(add_range(filter, 0, 5).fresh, 5);
    test_clock_advance_ms(&clock, 1500);
    assert_int_equal(check_range(filter, 0, 5).absent, 5);
}

static void each_kind_says_when_it_is_over_full(void **state) {
    const caskit_bloom_settings kinds[] = {EXACT(.capacity = 3200, .kind = CASKIT_BLOOM_FIXED),
                                           EXACT(.capacity = 50), WINDOWED(3200, 1000)};
    test_clock clock = TEST_CLOCK();
    caskit_client *client = test_client(NULL, &clock);
    for (size_t i = 0; i < COUNT(kinds); i++) {
        caskit_bloom *filter = create_filter(client, kinds[i]);
        add_range(filter, 0, 3200);
        test_clock_advance_ms(&clock, 250);
        assert_int_equal(add_range(filter, 0, 3200).seen, 3200);
        require(!caskit_bloom_over_full(filter) && !report_of(filter).over_full);
        tally excess = add_range(filter, 3200, 50000);
        assert_status(excess.status, CASKIT_OVER_LIMIT);
        require(excess.seen == 0 && excess.unknown > 0 && caskit_bloom_over_full(filter));
        assert_int_equal(check_range(filter, 3200, 50000).present, excess.fresh);
        caskit_bloom *lax = open_filter(client, &CASKIT_BLOOM_OPTIONS(.allow_over_full = 1));
        assert_ok(add_range(lax, 3200, 500).status);
        require(caskit_bloom_over_full(lax) && report_of(lax).over_full);
        assert_ok(caskit_bloom_drop(client, NAME, NULL, &fixture.error));
    }
}

static void a_full_windowed_filter_takes_items_again_as_it_forgets(void **state) {
    test_clock clock = TEST_CLOCK();
    caskit_bloom *filter = create_filter(test_client(NULL, &clock), WINDOWED(1000, 1000));
    uint64_t taken = 0;
    while (taken < 5000 && add_range(filter, taken, 1).fresh) {
        taken++;
    }
    assert_in_range(taken, 1000, 1600);
    assert_status(add_range(filter, taken, 1).status, CASKIT_OVER_LIMIT);
    test_clock_advance_ms(&clock, 1000);
    assert_int_equal(add_range(filter, taken, 1000).fresh, 1000);
}

static void a_local_copy_is_stale_for_its_time_but_never_for_its_own_adds(void **state) {
    test_clock clock = TEST_CLOCK();
    caskit_client *client = test_client(NULL, &clock);
    caskit_bloom *other = create_filter(fixture.client, EXACT(.capacity = 5000));
    caskit_bloom *filter = open_filter(
        client, &CASKIT_BLOOM_OPTIONS(.local_copy_bytes = 1 << 20, .local_copy_ms = 200));
    add_range(other, 0, 1000);
    assert_int_equal(check_range(filter, 0, 2000).present, 1000);
    add_range(other, 1000, 1000);
    uint64_t mark = counts_of(client).round_trips;
    test_clock_advance_ms(&clock, 199);
    assert_int_equal(check_range(filter, 0, 2000).present, 1000);
    assert_int_equal(waits_since(client, &mark), 0);
    test_clock_advance_ms(&clock, 1);
    assert_int_equal(check_range(filter, 0, 3000).present, 2000);
    assert_int_equal(add_range(filter, 2000, 1).fresh, 1);
    assert_int_equal(check_range(filter, 0, 3000).present, 2001);
}

static void a_local_copy_keeps_to_its_memory(void **state) {
    test_clock clock = TEST_CLOCK();
    caskit_client *client = test_client(NULL, &clock);
    caskit_bloom *other = create_filter(fixture.client, EXACT(.capacity = 10000));
    caskit_bloom *filter = open_filter(client, &CASKIT_BLOOM_OPTIONS(.local_copy_bytes = 4400));
    assert_int_equal(check_range(filter, 0, 3000).absent, 3000);
    add_range(other, 0, 3000);
    /* Only the three pages that fit can be stale. */
    assert_in_range(check_range(filter, 0, 3000).absent, 1, 3000 / report_of(other).pages * 7 / 2);
}

static bool add_then_check_the_copy(void *filter, size_t index) {
    for (uint64_t item = index * 100; item < index * 100 + 50; item++) {
        if (check_range(filter, item, 1).absent != 1 || add_range(filter, item, 1).fresh != 1 ||
            check_range(filter, item, 1).present != 1) {
            return false;
        }
    }
    return true;
}

static void threads_see_their_own_adds_through_a_local_copy(void **state) {
    create_filter(fixture.client, EXACT(.capacity = 500));
    caskit_bloom_options options =
        CASKIT_BLOOM_OPTIONS(.local_copy_bytes = 1 << 20, .local_copy_ms = 60000);
    assert_int_equal(
        race_threads(8, add_then_check_the_copy, open_filter(fixture.client, &options)), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILTER_TEST(an_item_is_new_once_and_then_seen),
        FILTER_TEST(filters_of_any_names_are_separate),
        FILTER_TEST(bad_input_is_refused_and_changes_nothing),
        FILTER_TEST(one_of_32_threads_is_told_new),
        FILTER_TEST(one_of_32_forked_processes_is_told_new),
        FILTER_TEST(racing_batches_have_one_winner_for_each_item),
        FILTER_TEST(a_batch_takes_a_few_waits_whatever_its_pages),
        FILTER_TEST(pages_that_outgrow_the_cache_are_not_read_back),
        FILTER_TEST(a_batch_that_meets_a_rival_holds_few_pages_at_a_time),
        FILTER_TEST(an_item_lasts_one_window_and_at_most_one_and_a_half),
        FILTER_TEST(a_clock_far_ahead_makes_others_doubt_and_not_err),
        FILTER_TEST(each_kind_says_when_it_is_over_full),
        FILTER_TEST(a_full_windowed_filter_takes_items_again_as_it_forgets),
        FILTER_TEST(a_local_copy_is_stale_for_its_time_but_never_for_its_own_adds),
        FILTER_TEST(a_local_copy_keeps_to_its_memory),
        FILTER_TEST(threads_see_their_own_adds_through_a_local_copy),
    };
    return RUN_TESTS(tests, 3);
}
