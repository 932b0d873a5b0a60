/* Adds and checks while memcached forgets or fails. */
#include "filter_case.h"

#include <harness/tap.h>

#include <stdio.h>
#include <stdlib.h>

enum {
    ITEMS = 2000
};

static caskit_bloom *filled_filter(caskit_client *client, caskit_bloom_settings settings) {
    caskit_bloom *filter = create_filter(client, settings);
    assert_int_equal(add_range(filter, 0, ITEMS).fresh, ITEMS);
    return filter;
}

static void a_lost_page_is_unknown_also_after_later_adds(void **state) {
    const caskit_bloom_settings kinds[] = {EXACT(.capacity = ITEMS, .kind = CASKIT_BLOOM_FIXED),
                                           EXACT(.capacity = ITEMS / 4), WINDOWED(ITEMS, 3600000)};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        for (uint64_t page = 0, pages = 1; page < pages; page++) {
            caskit_bloom *filter = filled_filter(fixture.client, kinds[i]);
            pages = report_of(filter).pages;
            delete_key(page_key(filter, page));
            tally lost = check_range(filter, 0, ITEMS);
            require(lost.unknown > 0 && lost.present > 0 && lost.absent == 0);
            require(add_range(filter, ITEMS, 300).unknown > 0);
            assert_int_equal(check_range(filter, 0, ITEMS).unknown, lost.unknown);
            assert_int_equal(add_range(filter, 0, ITEMS).seen, lost.present);
            assert_int_equal(check_range(filter, 0, ITEMS + 300).present, ITEMS + 300);
            assert_int_equal(report_of(filter).lost_pages, 1);
            assert_ok(caskit_bloom_drop(fixture.client, NAME, NULL, &fixture.error));
        }
    }
}

#define HOUR_MS INT64_C(3600000)

/* A clock that begins this far ahead of the servers' own. */
static test_clock clock_near_servers(int64_t ahead_ms) {
    int64_t now_ms = (int64_t)server_stat(&fixture.servers[0], "time") * 1000;
    return (test_clock){.now_us = (now_ms + ahead_ms) * 1000};
}

static void a_windowed_page_heals_even_if_it_is_only_checked(void **state) {
    test_clock clock = clock_near_servers(HOUR_MS);
    caskit_bloom *filter = filled_filter(test_client(NULL, &clock), WINDOWED(ITEMS, 1000));
    delete_key(page_key(filter, 0));
    require(check_range(filter, ITEMS, ITEMS).unknown > 0);
    test_clock_advance_ms(&clock, 1249);
    require(check_range(filter, ITEMS, ITEMS).unknown > 0);
    test_clock_advance_ms(&clock, 1);
    assert_int_equal(add_range(filter, ITEMS, ITEMS).fresh, ITEMS);
    assert_int_equal(report_of(filter).lost_pages, 0);
}

/* Loses a page, lets a client with a wrong clock read the filter, and returns a right one's handle.
 */
static caskit_bloom *read_with_skew(test_clock *clock, uint64_t window_ms, int64_t skew_ms) {
    static test_clock wrong;
    wrong = (test_clock){.now_us = clock->now_us, .wall_skew_us = skew_ms * 1000};
    caskit_bloom *filter = filled_filter(test_client(NULL, clock), WINDOWED(ITEMS, window_ms));
    delete_key(page_key(filter, 0));
    delete_key(HEADER_KEY);
    report_of(filter);
    caskit_bloom *reader = open_filter(test_client(NULL, &wrong), NULL);
    assert_ok(check_range(reader, 0, ITEMS).status);
    report_of(reader);
    assert_status(caskit_bloom_save(reader, "saved", &fixture.error), CASKIT_STATE_LOST);
    return filter;
}

static void a_reader_whose_clock_is_behind_makes_no_item_absent(void **state) {
    static const struct {
        int64_t window_ms, behind_ms;
    } cases[] = {{60000, HOUR_MS}, {60000, 30000}, {60000, 15000}, {1000, 1500}, {100, 400}};
    static test_clock clock;
    for (size_t i = 0; i < COUNT(cases); i++) {
        clock = clock_near_servers(999);
        caskit_bloom *filter =
            read_with_skew(&clock, (uint64_t)cases[i].window_ms, -cases[i].behind_ms);
        test_clock_advance_ms(&clock, cases[i].window_ms - 1);
        tally found = check_range(filter, 0, ITEMS);
        require(found.absent == 0 && found.unknown > 0);
        assert_int_equal(add_range(filter, 0, ITEMS).fresh, 0);
        flush_servers();
    }
}

static void a_reader_whose_clock_is_ahead_does_not_delay_healing(void **state) {
    test_clock clock = clock_near_servers(0);
    caskit_bloom *filter = read_with_skew(&clock, 60000, HOUR_MS);
    assert_int_equal(check_range(filter, 0, ITEMS).absent, 0);
    test_clock_advance_ms(&clock, 75000);
    assert_int_equal(check_range(filter, ITEMS, ITEMS).absent, ITEMS);
}

static void a_check_with_the_servers_time_heals_an_idle_filter(void **state) {
    test_clock clock = clock_near_servers(0);
    caskit_bloom *filter = create_filter(test_client(NULL, &clock), WINDOWED(10, 60000));
    delete_key(page_key(filter, 0));
    assert_int_equal(check_range(filter, 0, 1).unknown, 1);
    test_clock_advance_ms(&clock, 74999);
    assert_int_equal(check_range(filter, 0, 1).unknown, 1);
    test_clock_advance_ms(&clock, 1);
    assert_int_equal(check_range(filter, 0, 1).absent, 1);
}

static void real_eviction_never_gives_absent_or_new(void **state) {
    server small;
    server_start(&small, "-m 2 -I 512k");
    caskit_client *client = test_client(&CASKIT_CLIENT_OPTIONS(.servers = small.address), NULL);
    caskit_bloom *filter = filled_filter(client, EXACT(.capacity = 30000));
    /* Another program's items have the size of the pages, and so compete for the same memory. */
    static const char filler[1500];
    tally found = {0};
    for (uint64_t other = 0; other < 200 && found.unknown == 0; other++) {
        for (int i = 0; i < 300; i++) {
            char key[48];
            snprintf(key, sizeof key, "other:%d:%d", (int)other, i);
            server_set(&small, key, filler, sizeof filler);
        }
        assert_int_equal(check_range(filter, 0, 20).absent, 0);
        if (server_stat(&small, "evictions") > 0) {
            found = check_range(filter, 0, ITEMS);
            assert_int_equal(found.absent, 0);
        }
    }
    require(found.unknown > 0);
    assert_int_equal(add_range(filter, 0, ITEMS).fresh, 0);
    server_stop(&small);
}

static void a_handle_puts_an_evicted_header_back(void **state) {
    test_clock clock = TEST_CLOCK();
    caskit_bloom *filter = filled_filter(test_client(NULL, &clock), EXACT(.capacity = ITEMS));
    delete_key(HEADER_KEY);
    test_clock_advance_ms(&clock, 1000);
    assert_int_equal(check_range(filter, 0, 1).present, 1);
    assert_int_equal(check_range(open_filter(fixture.client, NULL), 0, ITEMS).present, ITEMS);
}

static void a_restart_loses_only_the_pages_of_that_server(void **state) {
    caskit_bloom *filter = filled_filter(fixture.client, EXACT(.capacity = 20000));
    server_restart(server_with(HEADER_KEY));
    tally again = add_range(filter, 0, ITEMS);
    assert_ok(again.status);
    require(again.fresh == 0 && again.unknown > 0 && again.seen > 0);
    assert_int_equal(check_range(open_filter(fixture.client, NULL), 0, ITEMS).present, ITEMS);
}

static void a_filter_that_is_lost_whole_is_not_found(void **state) {
    caskit_bloom *filter = filled_filter(fixture.client, EXACT(.capacity = ITEMS));
    flush_servers();
    tally again = add_range(filter, 0, ITEMS);
    assert_status(again.status, CASKIT_NOT_FOUND);
    assert_int_equal(again.unknown, ITEMS);
    assert_int_equal(count_keys(), 0);
}

static void a_server_that_is_down_spoils_only_its_own_answers(void **state) {
    caskit_bloom *filter = filled_filter(fixture.client, EXACT(.capacity = 20000));
    server_kill(&fixture.servers[0]);
    tally found = check_range(filter, 0, ITEMS);
    assert_status(found.status, CASKIT_UNAVAILABLE);
    require(found.absent == 0 && found.unknown > 0 && found.present > 0);
    tally added = add_range(filter, ITEMS, ITEMS);
    assert_status(added.status, CASKIT_UNAVAILABLE);
    require(added.unknown > 0 && added.fresh > 0);
    assert_int_equal(check_range(filter, ITEMS, ITEMS).present, added.fresh);
}

static void a_silent_server_is_an_error_and_not_absent(void **state) {
    caskit_bloom *own = create_filter(fixture.client, EXACT(.capacity = 10));
    caskit_bloom *filter = NULL;
    caskit_client *hasty = test_client(&CASKIT_CLIENT_OPTIONS(.timeout_ms = 100), NULL);
    for (int tries = 0; tries < 100 && !filter; tries++) {
        sleep_ms(caskit_bloom_open(&filter, hasty, NAME, NULL, NULL) ? 100 : 0);
    }
    server *holder = server_with(page_key(own, 0));
    server_pause(holder);
    tally found = check_range(filter, 0, 1);
    server_resume(holder);
    caskit_bloom_close(filter);
    assert_status(found.status, CASKIT_UNAVAILABLE);
    assert_int_equal(found.unknown, 1);
}

typedef struct reply_loss {
    bool then_dead;
    bool struck;
} reply_loss;

static tap_action lose_first_write_reply(void *context, const tap_step *step) {
    reply_loss *loss = context;
    if (step->command && !loss->struck) {
        loss->struck = true;
        return TAP_LOSE_REPLY;
    }
    return loss->struck && loss->then_dead ? TAP_REFUSE : TAP_PASS;
}

static tally add_with_lost_reply(uint64_t item, reply_loss *loss) {
    caskit_client *client = tap_client(test_client(NULL, NULL), lose_first_write_reply, loss);
    return add_range(open_filter(client, NULL), item, 1);
}

static void a_lost_reply_is_settled_or_else_unknown(void **state) {
    static reply_loss settled;
    static reply_loss unsettled = {.then_dead = true};
    caskit_bloom *filter = create_filter(fixture.client, EXACT(.capacity = 10));
    assert_int_equal(add_with_lost_reply(0, &settled).fresh, 1);
    require(settled.struck);
    tally added = add_with_lost_reply(1, &unsettled);
    assert_status(added.status, CASKIT_OUTCOME_UNKNOWN);
    assert_int_equal(added.unknown, 1);
    assert_int_equal(check_range(filter, 0, 2).present, 2);
}

static void a_foreign_value_is_refused_and_left(void **state) {
    caskit_bloom *filter = filled_filter(fixture.client, EXACT(.capacity = ITEMS));
    const char *keys[] = {page_key(filter, 1), HEADER_KEY};
    server_set(server_with(keys[0]), keys[0], "junk", 4);
    tally found = check_range(filter, 0, ITEMS);
    assert_status(found.status, CASKIT_CORRUPT_VALUE);
    require(found.unknown > 0 && found.present > 0 && found.absent == 0);
    caskit_bloom *other = open_filter(test_client(NULL, NULL), NULL);
    assert_status(add_range(other, ITEMS, ITEMS).status, CASKIT_CORRUPT_VALUE);
    server_set(server_with(keys[1]), keys[1], "junk", 4);
    assert_fails(caskit_bloom_drop(fixture.client, NAME, NULL, &fixture.error),
                 CASKIT_CORRUPT_VALUE, HEADER_KEY);
    for (size_t i = 0; i < COUNT(keys); i++) {
        size_t size;
        char *value = server_get(server_with(keys[i]), keys[i], &size);
        assert_string_equal(value, "junk");
        free(value);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILTER_TEST(a_lost_page_is_unknown_also_after_later_adds),
        FILTER_TEST(a_windowed_page_heals_even_if_it_is_only_checked),
        FILTER_TEST(a_reader_whose_clock_is_behind_makes_no_item_absent),
        FILTER_TEST(a_reader_whose_clock_is_ahead_does_not_delay_healing),
        FILTER_TEST(a_check_with_the_servers_time_heals_an_idle_filter),
        FILTER_TEST(real_eviction_never_gives_absent_or_new),
        FILTER_TEST(a_handle_puts_an_evicted_header_back),
        FILTER_TEST(a_restart_loses_only_the_pages_of_that_server),
        FILTER_TEST(a_filter_that_is_lost_whole_is_not_found),
        FILTER_TEST(a_server_that_is_down_spoils_only_its_own_answers),
        FILTER_TEST(a_silent_server_is_an_error_and_not_absent),
        FILTER_TEST(a_lost_reply_is_settled_or_else_unknown),
        FILTER_TEST(a_foreign_value_is_refused_and_left),
    };
    return RUN_TESTS(tests, 3);
}
