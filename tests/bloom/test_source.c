/* Filters with a source, and handles that outlive their filter. */
#include "filter_case.h"

#include <harness/shell.h>

#include <stdio.h>
#include <stdlib.h>

enum {
    ROWS = 1000
};

#define MIRROR(...) EXACT(.has_source = 1, __VA_ARGS__)
/* It has small pages. */
#define SETTINGS MIRROR(.capacity = 20000)

static caskit_bloom_repair *begin(caskit_bloom *filter) {
    caskit_bloom_repair *fill;
    assert_ok(caskit_bloom_fill_begin(&fill, filter, NULL, &fixture.error));
    return fill;
}

static caskit_status finish(caskit_bloom_repair *fill, uint64_t rows) {
    for (uint64_t row = 0; row < rows; row++) {
        caskit_bloom_repair_add(fill, &(caskit_bytes){&row, sizeof row}, 1, NULL);
    }
    caskit_status status = caskit_bloom_repair_finish(fill, NULL, &fixture.error);
    caskit_bloom_repair_free(fill);
    return status;
}

static caskit_bloom *filled(caskit_client *client, caskit_bloom_settings settings) {
    caskit_bloom *filter = create_filter(client, settings);
    assert_ok(finish(begin(filter), ROWS));
    return filter;
}

static void assert_mirrors(caskit_bloom *filter, size_t rows) {
    assert_int_equal(check_range(filter, 0, rows).present, rows);
    assert_int_equal(check_range(filter, rows, ROWS).absent, ROWS);
}

static void assert_all_unknown(caskit_bloom *filter) {
    tally found = check_range(filter, 0, ROWS);
    assert_ok(found.status);
    assert_int_equal(found.unknown, ROWS);
}

static void a_new_filter_is_unknown_until_it_is_filled(void **state) {
    const caskit_bloom_settings kinds[] = {SETTINGS, MIRROR(.capacity = 100),
                                           MIRROR(.capacity = ROWS, .kind = CASKIT_BLOOM_FIXED)};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        caskit_bloom *filter = create_filter(fixture.client, kinds[i]);
        assert_all_unknown(filter);
        require(caskit_bloom_needs_fill(filter));
        caskit_bloom_repair *fill = begin(filter);
        assert_ok(add_range(filter, ROWS, 1).status);
        assert_all_unknown(filter);
        assert_ok(finish(fill, ROWS));
        assert_mirrors(filter, ROWS + 1);
        require(!caskit_bloom_needs_fill(filter) && !begin(filter));
        flush_servers();
    }
}

static void after_a_total_loss_old_and_new_workers_deny_no_row(void **state) {
    caskit_bloom *old = filled(fixture.client, SETTINGS);
    flush_servers();
    assert_all_unknown(create_filter(test_client(NULL, NULL), SETTINGS));
    assert_all_unknown(old);
    for (size_t i = 0; i < fixture.server_count; i++) {
        server_restart(&fixture.servers[i]);
    }
    assert_all_unknown(old);
    assert_ok(add_range(old, ROWS, 1).status);
    assert_ok(finish(begin(open_filter(fixture.client, NULL)), ROWS));
    assert_mirrors(old, ROWS + 1);
}

static void an_unfilled_filter_is_found_without_its_header(void **state) {
    create_filter(fixture.client, SETTINGS);
    delete_key(HEADER_KEY);
    assert_all_unknown(open_filter(fixture.client, NULL));
}

static void one_worker_fills_and_a_fill_that_fails_heals_nothing(void **state) {
    caskit_bloom *filter = create_filter(fixture.client, SETTINGS);
    caskit_bloom *other = open_filter(test_client(NULL, NULL), NULL);
    caskit_bloom_repair *fill = begin(filter);
    require(fill && !begin(other) && !begin(filter));
    assert_ok(caskit_bloom_repair_add(fill, (caskit_bytes[]){{"a", 1}}, 1, &fixture.error));
    caskit_bloom_repair_free(fill);
    assert_all_unknown(filter);
    assert_ok(finish(begin(filter), ROWS));
    delete_key(page_key(filter, 0));
    assert_ok(finish(begin(other), ROWS));
    assert_mirrors(filter, ROWS);
}

static void a_worker_whose_source_keeps_failing_lets_another_fill(void **state) {
    caskit_bloom *broken = create_filter(fixture.client, SETTINGS);
    caskit_bloom *other = open_filter(test_client(NULL, NULL), NULL);
    for (int tries = 0; tries < 2; tries++) {
        caskit_bloom_repair *fill = begin(broken);
        require(fill && !begin(other));
        caskit_bloom_repair_free(fill);
    }
    require(!begin(broken));
    assert_ok(finish(begin(other), ROWS));
    assert_mirrors(broken, ROWS);
}

static void a_late_creator_undoes_a_fill_and_does_not_erase_its_adds_in_silence(void **state) {
    caskit_bloom *filter = create_filter(fixture.client, SETTINGS);
    caskit_bloom_repair *fill = begin(filter);
    assert_ok(add_range(filter, ROWS, ROWS).status);
    delete_key(HEADER_KEY);
    for (unsigned slot = 0; slot < COPY_SLOTS; slot++) {
        char key[32];
        snprintf(key, sizeof key, HEADER_KEY ":0:%x", slot);
        if (server_with(key)) {
            delete_key(key);
        }
    }
    create_filter(fixture.client, SETTINGS);
    assert_status(finish(fill, ROWS), CASKIT_STATE_LOST);
    assert_int_equal(check_range(filter, ROWS, ROWS).absent, 0);
}

static void old_pages_that_return_are_noticed_and_filled_again(void **state) {
    static char *values[200];
    static size_t sizes[COUNT(values)];
    static server *holders[COUNT(values)];
    test_clock clock = TEST_CLOCK();
    caskit_bloom *filter = filled(test_client(NULL, &clock), SETTINGS);
    size_t pages = report_of(filter).pages;
    require(pages <= COUNT(values));
    for (size_t page = 0; page < pages; page++) {
        holders[page] = server_with(page_key(filter, page));
        values[page] = server_get(holders[page], page_key(filter, page), &sizes[page]);
    }
    flush_servers();
    test_clock_advance_ms(&clock, 1);
    assert_ok(add_range(filter, ROWS, 200).status);
    for (size_t page = 0; page < pages; page++) {
        server_set(holders[page], page_key(filter, page), values[page], sizes[page]);
        free(values[page]);
    }
    for (uint64_t row = ROWS; row < ROWS + 200; row++) {
        assert_int_equal(check_range(filter, row, 1).absent, 0);
    }
    test_clock_advance_ms(&clock, 1000);
    require(caskit_bloom_needs_fill(filter));
    assert_int_equal(check_range(open_filter(fixture.client, NULL), ROWS, 200).absent, 0);
    assert_ok(finish(begin(filter), ROWS + 200));
    assert_mirrors(filter, ROWS + 200);
}

static void an_empty_filter_is_never_taken_for_one_with_a_source(void **state) {
    caskit_bloom *filter = filled(fixture.client, SETTINGS);
    flush_servers();
    create_filter(fixture.client, EXACT(.capacity = 20000));
    tally found = check_range(filter, 0, ROWS);
    require(found.status == CASKIT_MISMATCH && found.unknown == ROWS);
    assert_fails(caskit_bloom_create(NULL, fixture.client, NAME, &SETTINGS, NULL, &fixture.error),
                 CASKIT_MISMATCH, "without a source");
    assert_fails(
        caskit_bloom_size(&MIRROR(.capacity = 9, .kind = CASKIT_BLOOM_WINDOWED, .window_ms = 9),
                          &(uint64_t){0}, &fixture.error),
        CASKIT_INVALID_ARGUMENT, "takes no source");
}

static void a_drop_leaves_time_to_create_a_larger_filter_which_workers_follow(void **state) {
    caskit_bloom *filter = filled(fixture.client, SETTINGS);
    caskit_bloom *idle = open_filter(fixture.client, NULL);
    assert_ok(caskit_bloom_drop(fixture.client, NAME, NULL, &fixture.error));
    assert_status(add_range(filter, 0, 1).status, CASKIT_NOT_FOUND);
    filled(fixture.client, MIRROR(.capacity = 40000));
    assert_mirrors(filter, ROWS);
    assert_mirrors(idle, ROWS);

    assert_ok(caskit_bloom_drop(fixture.client, NAME, NULL, &fixture.error));
    assert_status(check_range(filter, 0, 1).status, CASKIT_NOT_FOUND);
    /* So ends the time for which the deleted header stays. */
    delete_key(HEADER_KEY);
    assert_all_unknown(filter);
}

typedef struct resize_race {
    caskit_bloom *filter;
    _Atomic bool is_over;
} resize_race;

static bool add_or_resize(void *context, size_t index) {
    resize_race *race = context;
    bool is_fine = true;
    for (uint64_t round = 1; index == 0 && round <= 10 && is_fine; round++) {
        is_fine = !caskit_bloom_drop(fixture.client, NAME, NULL, NULL) &&
                  !caskit_bloom_create(NULL, fixture.client, NAME,
                                       &MIRROR(.capacity = 20000 + round), NULL, NULL);
    }
    for (uint64_t row = 0; index > 0 && !race->is_over; row++) {
        add_range(race->filter, row % ROWS, 1);
    }
    race->is_over = true;
    return is_fine;
}

static void busy_workers_do_not_undo_a_drop(void **state) {
    resize_race race = {.filter = create_filter(fixture.client, SETTINGS)};
    assert_int_equal(race_threads(4, add_or_resize, &race), 0);
    assert_ok(add_range(race.filter, 0, ROWS).status);
    assert_int_equal(report_of(race.filter).capacity, 20010);
}

static void a_saved_filter_is_older_than_its_source(void **state) {
    caskit_bloom *filter = filled(fixture.client, SETTINGS);
    assert_ok(caskit_bloom_save(filter, "saved", &fixture.error));
    assert_ok(add_range(filter, ROWS, ROWS).status);
    assert_ok(caskit_bloom_load(NULL, fixture.client, NAME, "saved", NULL, &fixture.error));
    tally found = check_range(filter, 0, 2 * (size_t)ROWS);
    require(found.present == ROWS && found.unknown == ROWS);
}

static void a_table_that_outgrows_its_filter_still_takes_rows(void **state) {
    caskit_bloom *filter =
        filled(fixture.client, MIRROR(.capacity = ROWS, .kind = CASKIT_BLOOM_FIXED));
    assert_ok(add_range(filter, ROWS, 5000).status);
    require(caskit_bloom_over_full(filter));
    assert_int_equal(check_range(filter, 0, ROWS + 5000).present, ROWS + 5000);
}

static bool check_through_loads(void *filter, size_t index) {
    for (int round = 0; round < 20; round++) {
        bool is_fine = index > 0
                           ? check_range(filter, 0, 10).absent == 0
                           : !caskit_bloom_load(NULL, fixture.client, NAME, "saved", NULL, NULL);
        if (!is_fine) {
            return false;
        }
        sleep_ms(index > 0);
    }
    return true;
}

static void a_worker_is_told_once_and_goes_on_when_its_filter_is_made_anew(void **state) {
    create_filter(fixture.client, EXACT(.capacity = ROWS));
    caskit_bloom *filter = open_filter(
        fixture.client, &CASKIT_BLOOM_OPTIONS(.local_copy_bytes = 1 << 20, .local_copy_ms = 1));
    add_range(filter, 0, 10);
    assert_ok(caskit_bloom_save(filter, "saved", &fixture.error));
    flush_servers();
    for (int i = 0; i < 2; i++) {
        assert_status(add_range(filter, 0, 1).status, CASKIT_NOT_FOUND);
    }
    caskit_bloom *larger = create_filter(fixture.client, EXACT(.capacity = 20000));
    assert_int_equal(add_range(filter, 0, 1).fresh, 1);
    assert_int_equal(caskit_bloom_incarnation(filter), caskit_bloom_incarnation(larger));
    assert_ok(caskit_bloom_load(NULL, fixture.client, NAME, "saved", NULL, &fixture.error));
    assert_status(add_range(filter, 0, 10).status, CASKIT_STATE_LOST);
    assert_int_equal(add_range(filter, 0, 10).seen, 10);
    assert_int_equal(race_threads(6, check_through_loads, filter), 0);
}

static void the_command_fills_from_files_or_from_a_command(void **state) {
    assert_prints(shell("caskit bloom create f --capacity 100 --unfilled"), 0, "");
    assert_warns(shell("caskit bloom fill f </dev/null"), 4, "no item was given");
    assert_warns(shell("caskit bloom fill f --from 'echo a; false'"), 4, "nothing was healed");
    assert_warns(shell("caskit bloom fill f --from 'false | cat'"), 4, "nothing was healed");
    assert_warns(shell("caskit bloom fill f --from \"false; echo 'a'\""), 4, "nothing was healed");
    assert_warns(shell("caskit bloom check f b >/dev/null"), 4, "not filled yet");
    assert_warns(shell("caskit bloom info f >/dev/null"), 4, "not filled yet");
    assert_warns(shell("caskit bloom fill none --from 'seq 3'"), 4, "--unfilled");
    assert_prints(shell("caskit bloom fill f --from 'seq 3'"), 0, "items\t3\nhealed_pages\t1\n");
    assert_prints(shell("caskit bloom check f 3 4"), 1, "present\nabsent\n");
    assert_prints(shell("caskit bloom fill f --from false"), 0, "items\t0\nhealed_pages\t0\n");
    delete_key(page_key(open_filter(fixture.client, NULL), 0));
    assert_prints(shell("printf 'id\\n4\\n' >rows.csv; caskit bloom fill f rows.csv --csv-key id "
                        ">/dev/null; caskit bloom check f 3 4"),
                  1, "absent\npresent\n");
    assert_warns(shell("caskit bloom create g --capacity 9; seq 3 | caskit bloom fill g"), 3,
                 "--unfilled");
}

static void the_shield_finds_every_row_after_a_restart(void **state) {
    assert_contains(shell("sqlite_shield $CASKIT_SERVERS users.db")->out, "found 2000 of 2000");
    for (size_t i = 0; i < fixture.server_count; i++) {
        server_restart(&fixture.servers[i]);
    }
    const shell_result *result = shell("sqlite_shield $CASKIT_SERVERS users.db | tee out");
    assert_contains(result->err, "from 2000 rows");
    assert_contains(result->out, "10000 look-ups found 2000 of 2000");
    assert_in_range(strtoul(shell("awk 'END {print $NF}' out")->out, NULL, 10), 7900, 8000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILTER_TEST(a_new_filter_is_unknown_until_it_is_filled),
        FILTER_TEST(after_a_total_loss_old_and_new_workers_deny_no_row),
        FILTER_TEST(an_unfilled_filter_is_found_without_its_header),
        FILTER_TEST(one_worker_fills_and_a_fill_that_fails_heals_nothing),
        FILTER_TEST(a_worker_whose_source_keeps_failing_lets_another_fill),
        FILTER_TEST(a_late_creator_undoes_a_fill_and_does_not_erase_its_adds_in_silence),
        FILTER_TEST(old_pages_that_return_are_noticed_and_filled_again),
        FILTER_TEST(an_empty_filter_is_never_taken_for_one_with_a_source),
        FILTER_TEST(a_drop_leaves_time_to_create_a_larger_filter_which_workers_follow),
        FILTER_TEST(busy_workers_do_not_undo_a_drop),
        FILTER_TEST(a_saved_filter_is_older_than_its_source),
        FILTER_TEST(a_table_that_outgrows_its_filter_still_takes_rows),
        FILTER_TEST(a_worker_is_told_once_and_goes_on_when_its_filter_is_made_anew),
        FILTER_TEST(the_command_fills_from_files_or_from_a_command),
        FILTER_TEST(the_shield_finds_every_row_after_a_restart),
    };
    return RUN_TESTS(tests, 3);
}
