#include "golden.h"

#include <harness/shell.h>

#include <caskit/bloom.h>

#include <stdio.h>

#include "entries.h"

#define NAME CASKIT_STR("words")
#define HEADER_KEY "ck::bloom:words"
#define PAGE_KEY "ck::bloom:words:f893a2eefb32555e:0"

/* More than the first layer of the growing filter takes. */
static const caskit_bytes items[] = {{"ant", 3}, {"bee", 3}, {"cat", 3},
                                     {"dog", 3}, {"eel", 3}, {"", 0}};
static const char *const header_names[] = {"bloom-growing", "bloom-fixed", "bloom-windowed"};
static const char *const page_names[] = {"bloom-growing-page", "bloom-fixed-page",
                                         "bloom-windowed-page"};
static test_clock clock;

enum {
    /* The least filters have bare pages. One of this capacity has a padded page. */
    PADDED_CAPACITY = 40,
    LISTING_DRAW = 2,
    COPY_DRAW = 7,
};

static uint64_t random_state;
static unsigned draws;

/* The released bytes have no random numbers from a listing of keys or from a copy of the header, so
 * those two draws take none from the sequence. */
static uint64_t draw_as_released(void *context) {
    draws++;
    return draws == LISTING_DRAW || draws == COPY_DRAW ? draws : next_random(&random_state);
}

static caskit_client *first_client(void) {
    random_state = 1;
    draws = 0;
    return test_client(&CASKIT_CLIENT_OPTIONS(.random = draw_as_released), &clock);
}

static caskit_bloom *filled_filter(uint64_t kind, uint64_t capacity) {
    caskit_bloom_settings settings =
        CASKIT_BLOOM_SETTINGS(.capacity = capacity, .error_rate = 0.001, .kind = kind,
                              .window_ms = kind == CASKIT_BLOOM_WINDOWED ? 1000 : 0);
    caskit_bloom *filter;
    clock = TEST_CLOCK();
    server_flush(&fixture.servers[0]);
    assert_ok(caskit_bloom_create(&filter, first_client(), NAME, &settings,
                                  &CASKIT_BLOOM_OPTIONS(.allow_over_full = 1), &fixture.error));
    for (size_t i = 0; i < COUNT(items); i++) {
        caskit_bloom_answer answer;
        assert_ok(caskit_bloom_add(filter, items[i], &answer, &fixture.error));
        test_clock_advance_ms(&clock, 100);
    }
    return filter;
}

static caskit_client *later_client(void) {
    clock = TEST_CLOCK();
    test_clock_advance_ms(&clock, 600);
    return golden_client(&clock);
}

static void assert_has_the_items(caskit_client *client, caskit_bloom_answer for_others) {
    caskit_bloom *filter;
    caskit_bloom_answer answers[COUNT(items)];
    assert_ok(caskit_bloom_open(&filter, client, NAME, NULL, &fixture.error));
    assert_ok(caskit_bloom_check_many(filter, items, COUNT(items), answers, &fixture.error));
    for (size_t i = 0; i < COUNT(items); i++) {
        assert_int_equal(answers[i], CASKIT_BLOOM_PRESENT);
    }
    assert_ok(caskit_bloom_check(filter, CASKIT_STR("fox"), answers, &fixture.error));
    assert_int_equal(answers[0], for_others);
    caskit_bloom_close(filter);
}

static void each_kind_is_written_as_released(void **state) {
    for (uint64_t kind = 0; kind < COUNT(header_names); kind++) {
        caskit_bloom_close(filled_filter(kind, 1));
        assert_golden_value(header_names[kind], HEADER_KEY);
        assert_golden_value(page_names[kind], PAGE_KEY);
    }
}

static void each_released_kind_is_read(void **state) {
    for (size_t kind = 0; kind < COUNT(header_names); kind++) {
        golden_plant(header_names[kind], HEADER_KEY);
        golden_plant(page_names[kind], PAGE_KEY);
        assert_has_the_items(later_client(), CASKIT_BLOOM_ABSENT);
    }
}

static void a_stand_in_is_written_and_read_as_released(void **state) {
    caskit_bloom *filter = filled_filter(CASKIT_BLOOM_FIXED, 1);
    caskit_bloom_answer answers[COUNT(items)];
    require(server_delete(&fixture.servers[0], PAGE_KEY));
    assert_ok(caskit_bloom_add_many(filter, items, COUNT(items), answers, &fixture.error));
    caskit_bloom_close(filter);
    assert_golden_value("bloom-stand-in", PAGE_KEY);
    golden_plant("bloom-stand-in", PAGE_KEY);
    assert_has_the_items(later_client(), CASKIT_BLOOM_UNKNOWN);
}

static void a_padded_page_is_written_and_read(void **state) {
    caskit_bloom_close(filled_filter(CASKIT_BLOOM_WINDOWED, PADDED_CAPACITY));
    assert_golden_value("bloom-padded-page", PAGE_KEY);
    golden_plant("bloom-padded-page", PAGE_KEY);
    assert_has_the_items(later_client(), CASKIT_BLOOM_ABSENT);
}

static void a_padded_copy_is_written_and_read(void **state) {
    caskit_bloom_close(filled_filter(CASKIT_BLOOM_WINDOWED, PADDED_CAPACITY));
    assert_golden_value("bloom-padded-copy", HEADER_KEY ":0:20");
    server_flush(&fixture.servers[0]);
    golden_plant("bloom-padded-copy", HEADER_KEY ":0:3f");
    golden_plant("bloom-padded-page", PAGE_KEY);
    assert_has_the_items(later_client(), CASKIT_BLOOM_ABSENT);
}

/* A small copy is the header's own format, under another key. */
static void a_small_copy_is_read_from_the_first_slot_and_the_last(void **state) {
    const char *keys[] = {HEADER_KEY ":0:0", HEADER_KEY ":0:1f"};
    for (size_t i = 0; i < COUNT(keys); i++) {
        server_flush(&fixture.servers[0]);
        golden_plant("bloom-fixed", keys[i]);
        golden_plant("bloom-fixed-page", PAGE_KEY);
        assert_has_the_items(later_client(), CASKIT_BLOOM_ABSENT);
    }
}

static void a_file_is_written_as_released(void **state) {
    caskit_bloom *filter = filled_filter(CASKIT_BLOOM_GROWING, 1);
    assert_ok(caskit_bloom_save(filter, "saved", &fixture.error));
    caskit_bloom_close(filter);
    const shell_result *saved = shell("cat saved");
    assert_golden("bloom-file", (caskit_bytes){saved->out, saved->out_size});
}

static void a_released_file_is_loaded(void **state) {
    caskit_bytes bytes = golden_load("bloom-file");
    FILE *file = fopen("saved", "w");
    require(file && fwrite(bytes.data, 1, bytes.size, file) == bytes.size && fclose(file) == 0);
    assert_ok(caskit_bloom_load(NULL, fixture.client, NAME, "saved", NULL, &fixture.error));
    assert_has_the_items(fixture.client, CASKIT_BLOOM_ABSENT);
}

enum {
    SMALL_PAGES = 58,
    /* Ten are folded and leave six verdicts, and two stay as records. */
    APPENDED_ITEMS = 12,
    /* A creator may choose other sizes, and a tail may have less room. */
    NARROW_PAGES = 72,
    NARROW_ITEMS = 8,
};

static caskit_bloom *small_paged_filter(caskit_client *client) {
    caskit_bloom *filter;
    assert_ok(caskit_bloom_create(
        &filter, client, NAME,
        &CASKIT_BLOOM_SETTINGS(.capacity = 10000, .error_rate = 1e-12, .kind = CASKIT_BLOOM_FIXED),
        NULL, &fixture.error));
    return filter;
}

static void ask_of_first_page(caskit_bloom *filter, uint32_t pages, size_t count, bool adds,
                              caskit_bloom_answer expected) {
    for (size_t number = 0, found = 0; found < count; number++) {
        char item[16];
        snprintf(item, sizeof item, "%zu", number);
        bloom_entry entry;
        caskit__entries_hash(&entry, (caskit_bytes[]){caskit_str(item)}, 1, pages);
        caskit_bloom_answer answer;
        if (entry.page == 0) {
            assert_ok((adds ? caskit_bloom_add : caskit_bloom_check)(filter, caskit_str(item),
                                                                     &answer, &fixture.error));
            assert_int_equal(answer, expected);
            found++;
        }
    }
}

/* The draws of a creation may change in number, so the page is planted before the adds. */
static caskit_bloom *planted_small_filter(const char *header, const char *page) {
    golden_plant(header, HEADER_KEY);
    golden_plant(page, PAGE_KEY);
    clock = TEST_CLOCK();
    return small_paged_filter(first_client());
}

static void a_small_page_is_written_new_and_with_a_tail(void **state) {
    clock = TEST_CLOCK();
    caskit_bloom_close(small_paged_filter(first_client()));
    assert_golden_value("bloom-roomy-pages", HEADER_KEY);
    assert_golden_value("bloom-roomy-page", PAGE_KEY);
    caskit_bloom *filter = planted_small_filter("bloom-roomy-pages", "bloom-roomy-page");
    random_state = 1;
    draws = COPY_DRAW;
    ask_of_first_page(filter, SMALL_PAGES, APPENDED_ITEMS, true, CASKIT_BLOOM_NEW);
    caskit_bloom_close(filter);
    assert_golden_value("bloom-roomy-page-tail", PAGE_KEY);
}

static void a_small_page_is_read_with_its_tail(void **state) {
    caskit_bloom *filter = planted_small_filter("bloom-roomy-pages", "bloom-roomy-page-tail");
    ask_of_first_page(filter, SMALL_PAGES, APPENDED_ITEMS, false, CASKIT_BLOOM_PRESENT);
    caskit_bloom_close(filter);
    filter = planted_small_filter("bloom-small-pages", "bloom-small-page-tail");
    ask_of_first_page(filter, NARROW_PAGES, NARROW_ITEMS, false, CASKIT_BLOOM_PRESENT);
    golden_plant("bloom-small-page", PAGE_KEY);
    ask_of_first_page(filter, NARROW_PAGES, NARROW_ITEMS, false, CASKIT_BLOOM_ABSENT);
    ask_of_first_page(filter, NARROW_PAGES, NARROW_ITEMS, true, CASKIT_BLOOM_NEW);
    caskit_bloom_close(filter);
}

/* Its incarnation follows from its layout. */
#define SOURCE_PAGE_KEY "ck::bloom:words:5f4979b45a424d4d:0"

static void a_filter_with_a_source_is_written_and_read(void **state) {
    clock = TEST_CLOCK();
    assert_ok(caskit_bloom_create(
        NULL, golden_client(&clock), NAME,
        &CASKIT_BLOOM_SETTINGS(.capacity = 6, .error_rate = 0.001, .has_source = 1), NULL,
        &fixture.error));
    caskit_bloom *filter;
    assert_ok(caskit_bloom_open(&filter, golden_client(&clock), NAME, NULL, &fixture.error));
    caskit_bloom_answer answers[COUNT(items)];
    assert_ok(caskit_bloom_add_many(filter, items, COUNT(items), answers, &fixture.error));
    caskit_bloom_close(filter);
    assert_golden_value("bloom-source", HEADER_KEY);
    assert_golden_value("bloom-source-page", SOURCE_PAGE_KEY);
    server_flush(&fixture.servers[0]);
    golden_plant("bloom-source", HEADER_KEY);
    golden_plant("bloom-source-page", SOURCE_PAGE_KEY);
    assert_has_the_items(later_client(), CASKIT_BLOOM_UNKNOWN);
}

static void an_item_goes_to_its_released_page(void **state) {
    bloom_entry entry;
    caskit__entries_hash(&entry, items, 1, 4000000000);
    assert_int_equal(entry.page, 3567974345);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(each_kind_is_written_as_released),
        TEST(each_released_kind_is_read),
        TEST(a_stand_in_is_written_and_read_as_released),
        TEST(a_padded_page_is_written_and_read),
        TEST(a_padded_copy_is_written_and_read),
        TEST(a_small_copy_is_read_from_the_first_slot_and_the_last),
        TEST(a_file_is_written_as_released),
        TEST(a_released_file_is_loaded),
        TEST(a_small_page_is_written_new_and_with_a_tail),
        TEST(a_small_page_is_read_with_its_tail),
        TEST(a_filter_with_a_source_is_written_and_read),
        TEST(an_item_goes_to_its_released_page),
    };
    return RUN_TESTS(tests, 1);
}
