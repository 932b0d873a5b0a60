/* Error rates on real words, and sizes. */
#include "filter_case.h"
#include "format.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    MEMBERS = 64000
};

static caskit_bytes words[400000];
static size_t word_count;

static void read_words(void) {
    static char text[8 << 20];
    FILE *file = fopen(word_list_path(), "r");
    require(file);
    size_t size = fread(text, 1, sizeof text - 1, file);
    fclose(file);
    text[size] = '\0';
    word_count = 0;
    uint64_t seed = 1;
    for (char *word = text, *end; (end = strchr(word, '\n')); word = end + 1) {
        require(word_count < COUNT(words));
        /* Shuffled, so that members and strangers are alike. */
        size_t place = random_between(&seed, 0, word_count);
        words[word_count++] = words[place];
        words[place] = (caskit_bytes){word, (size_t)(end - word)};
    }
    require(word_count > 300000);
}

static void assert_rate_holds(caskit_bloom *filter, size_t members, double target) {
    size_t strangers = word_count - members;
    tally found = check_items(filter, words + members, strangers);
    assert_int_equal(found.present + found.absent, strangers);
    caskit_bloom_report report = report_of(filter);
    double allowed = target * (double)strangers;
    double predicted = report.current_error_rate * (double)strangers;
    print_message("target %g: measured %.3g, estimated %.3g\n", target,
                  (double)found.present / (double)strangers, report.current_error_rate);
    require((double)found.present <= allowed + 4 * sqrt(allowed));
    require(fabs((double)found.present - predicted) <= 5 * sqrt(predicted) + 0.02 * predicted);
    require(!report.over_full);
}

static void fill_and_measure(caskit_bloom_kind kind, uint64_t capacity) {
    static const double targets[] = {0.01, 0.001, 0.0001};
    read_words();
    for (size_t i = 0; i < COUNT(targets); i++) {
        caskit_bloom *filter = create_filter(
            fixture.client,
            CASKIT_BLOOM_SETTINGS(.capacity = capacity, .error_rate = targets[i], .kind = kind));
        assert_ok(add_items(filter, words, MEMBERS).status);
        assert_int_equal(check_items(filter, words, MEMBERS).present, MEMBERS);
        assert_rate_holds(filter, MEMBERS, targets[i]);
        assert_in_range(report_of(filter).estimated_items, MEMBERS * 98 / 100, MEMBERS * 102 / 100);
        assert_ok(caskit_bloom_drop(fixture.client, NAME, NULL, &fixture.error));
    }
}

static void a_fixed_filter_keeps_its_rate_at_capacity(void **state) {
    fill_and_measure(CASKIT_BLOOM_FIXED, MEMBERS);
}

static void a_growing_filter_keeps_its_rate_at_16_times_capacity(void **state) {
    fill_and_measure(CASKIT_BLOOM_GROWING, MEMBERS / 16);
}

static void a_growing_filter_keeps_its_rate_at_64_times_capacity(void **state) {
    fill_and_measure(CASKIT_BLOOM_GROWING, MEMBERS / 64);
}

/* The worst case: all of one window's items in one slice, and again a window later. */
static void a_windowed_filter_keeps_its_rate_in_bursts(void **state) {
    read_words();
    test_clock clock = TEST_CLOCK();
    caskit_bloom_settings settings = WINDOWED(MEMBERS / 2, 4000);
    settings.error_rate = 0.01;
    caskit_bloom *filter = create_filter(test_client(NULL, &clock), settings);
    assert_ok(add_items(filter, words, MEMBERS / 2).status);
    test_clock_advance_ms(&clock, 4000);
    assert_ok(add_items(filter, words + MEMBERS / 2, MEMBERS / 2).status);
    assert_rate_holds(filter, MEMBERS, 0.01);
}

static void a_fixed_filter_takes_at_most_a_quarter_over_the_textbook(void **state) {
    const size_t capacity = 200000;
    uint64_t before = server_stat(&fixture.servers[0], "bytes");
    caskit_bloom *filter = create_filter(
        fixture.client, CASKIT_BLOOM_SETTINGS(.capacity = capacity, .error_rate = 0.01,
                                              .kind = CASKIT_BLOOM_FIXED));
    assert_ok(add_range(filter, 0, capacity).status);
    double bits =
        8.0 * (double)(server_stat(&fixture.servers[0], "bytes") - before) / (double)capacity;
    print_message("%.2f bits an item\n", bits);
    require(bits >= 9.6 && bits <= 1.25 * 9.6);
}

static void sizes_past_2_to_the_32_bits_are_right(void **state) {
    for (uint64_t capacity = 1000000000; capacity <= CASKIT_BLOOM_MAX_CAPACITY; capacity *= 10) {
        caskit_bloom_settings settings =
            CASKIT_BLOOM_SETTINGS(.capacity = capacity, .error_rate = 0.01,
                                  .kind = CASKIT_BLOOM_FIXED);
        bloom_layout layout;
        assert_ok(caskit__layout_plan(&layout, &settings, &fixture.error));
        double bits = 8.0 * layout.pages * layout.shapes[0].bytes / (double)capacity;
        require(bits > 9.585 && bits < 9.9);
        uint64_t bytes;
        assert_ok(caskit_bloom_size(&settings, &bytes, &fixture.error));
        assert_in_range(bytes, capacity * 12 / 10, capacity * 17 / 10);
        settings.large_pages = 1;
        assert_ok(caskit_bloom_size(&settings, &bytes, &fixture.error));
        assert_in_range(bytes, capacity * 12 / 10, capacity * 15 / 10);
    }
}

static void every_plan_can_be_stored_and_read(void **state) {
    static const uint64_t capacities[] = {1, 2, 33, 130, 1700, 99999, CASKIT_BLOOM_MAX_CAPACITY};
    static const double rates[] = {0.5, 0.3, 0.01, 1e-6, 1e-12};
    ck_buffer out = {0};
    for (size_t i = 0; i < COUNT(capacities) * COUNT(rates) * 3; i++) {
        caskit_bloom_settings settings =
            CASKIT_BLOOM_SETTINGS(.capacity = capacities[i / 3 / COUNT(rates)],
                                  .error_rate = rates[i / 3 % COUNT(rates)], .kind = i % 3,
                                  .window_ms = i % 3 == CASKIT_BLOOM_WINDOWED);
        bloom_layout layout;
        assert_ok(caskit__layout_plan(&layout, &settings, &fixture.error));
        caskit__buffer_clear(&out);
        caskit__layout_encode(&out, &layout);
        require(caskit__layout_decode(&layout, caskit__buffer_bytes(&out)));
        require(layout.shapes[GROWING_LAYERS - 1].bytes < CASKIT_MAX_VALUE_SIZE / 4);
    }
    caskit__buffer_free(&out);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILTER_TEST(a_fixed_filter_takes_at_most_a_quarter_over_the_textbook),
        FILTER_TEST(a_fixed_filter_keeps_its_rate_at_capacity),
        FILTER_TEST(a_growing_filter_keeps_its_rate_at_16_times_capacity),
        FILTER_TEST(a_growing_filter_keeps_its_rate_at_64_times_capacity),
        FILTER_TEST(a_windowed_filter_keeps_its_rate_in_bursts),
        FILTER_TEST(sizes_past_2_to_the_32_bits_are_right),
        FILTER_TEST(every_plan_can_be_stored_and_read),
    };
    return RUN_TESTS(tests, 1);
}
