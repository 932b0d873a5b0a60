/* Reads that turn to the table for what memcached lacks. */
#include "table_case.h"

#include <caskit/shardcounter_async.h>

#include <string.h>

enum {
    PAGE = 20
};

static caskit_shardcounter *likes;
static caskit_shardcounter_total totals[MAX_POSTS];

static caskit_status read_page(const caskit_bytes *names, size_t count) {
    totals[0] = CASKIT_SHARDCOUNTER_TOTAL();
    return caskit_shardcounter_get_or_load(likes, &database, names, count, totals, &fixture.error);
}

static caskit_status find_misses(size_t count) {
    totals[0] = CASKIT_SHARDCOUNTER_TOTAL();
    return caskit_shardcounter_find_misses(likes, table.names, count, totals, &fixture.error);
}

static caskit_status load_misses(size_t count) {
    return caskit_shardcounter_load_misses(likes, &database, table.names, count, totals,
                                           &fixture.error);
}

static void assert_totals_are_the_rows(size_t count) {
    for (size_t i = 0; i < count; i++) {
        assert_total(totals[i], CASKIT_OK, table.rows[i].total);
    }
}

static uint64_t waits_to_read(size_t count) {
    uint64_t before = counts_of(fixture.client).round_trips;
    assert_ok(read_page(table.names, count));
    return counts_of(fixture.client).round_trips - before;
}

static void a_page_is_one_batch_and_its_misses_one_load(void **state) {
    likes = open_likes(fixture.client, NULL);
    /* The last name has no row, and so the total 0. */
    fill_rows(PAGE - 1);
    assert_in_range(waits_to_read(1), 1, by_transport(11, 11 + 4));
    assert_in_range(waits_to_read(PAGE), 1, by_transport(11, 11 + 5 * PAGE));
    assert_totals_are_the_rows(PAGE);
    require(table.calls[BEFORE_LOAD] == 2 && table.names_loaded == PAGE);

    assert_int_equal(waits_to_read(PAGE), 1);
    assert_totals_are_the_rows(PAGE);
    assert_int_equal(table.calls[BEFORE_LOAD], 2);
}

static void each_1000_names_get_a_load(void **state) {
    likes = open_likes(NULL, NULL);
    fill_rows(1001);
    assert_ok(read_page(table.names, 1001));
    assert_totals_are_the_rows(1001);
    assert_int_equal(table.calls[BEFORE_LOAD], 2);
}

static void a_name_given_twice_is_loaded_once(void **state) {
    likes = open_likes(NULL, NULL);
    fill_rows(2);
    caskit_bytes names[] = {table.names[1], table.names[0], table.names[1], table.names[1]};
    assert_ok(read_page(names, COUNT(names)));
    for (size_t i = 0; i < COUNT(names); i++) {
        assert_total(totals[i], CASKIT_OK, i == 1 ? 1 : 2);
    }
    assert_int_equal(table.names_loaded, 2);
}

static void a_read_is_the_row_plus_later_adds_after_any_loss(void **state) {
    likes = open_writer(NULL);
    POST_ROW = (memory_row){.exists = true, .total = 100};
    add(likes, 1);
    assert_int_equal(load_post(likes), 101);
    sync_all(likes);

    add(likes, 2);
    require(evict(BASE_KEY));
    assert_int_equal(load_post(likes), 103);
    sync_all(likes);

    require(evict(BASE_KEY ":0"));
    assert_int_equal(load_post(likes), 103);

    /* An add starts the counter again, with no flag. */
    flush_servers();
    add(likes, 4);
    assert_total(get(likes), CASKIT_OK, 4);
    assert_int_equal(load_post(likes), 107);
    sync_all(likes);
    assert_int_equal(POST_ROW.total, 107);
}

static void sync_an_add_and_lose_the_counter(void) {
    add(likes, 5);
    sync_all(likes);
    flush_servers();
    add(likes, 1);
}

static void an_old_row_goes_into_no_newer_counter(void **state) {
    likes = open_writer(NULL);
    POST_ROW = (memory_row){.exists = true, .total = 10};
    at_moment(AFTER_LOAD, sync_an_add_and_lose_the_counter);
    assert_int_equal(load_post(likes), 16);
}

static caskit_status lose_everything(table_moment moment) {
    flush_servers();
    return CASKIT_OK;
}

static caskit_status find_no_table(table_moment moment) {
    return CASKIT_NOT_FOUND;
}

static void a_miss_that_cannot_be_loaded_is_never_a_total(void **state) {
    likes = open_likes(NULL, NULL);
    fill_rows(2);
    assert_ok(read_page(table.names, 1));
    table.on_moment = find_no_table;
    assert_fails(read_page(table.names, 2), CASKIT_IO_ERROR, "database");
    assert_total(totals[0], CASKIT_OK, 1);
    assert_total(totals[1], CASKIT_IO_ERROR, 0);

    table.on_moment = lose_everything;
    assert_fails(read_page(table.names + 1, 1), CASKIT_CONTENTION, "lost a counter again");
    assert_total(totals[0], CASKIT_CONTENTION, 0);
}

static void lifetimes_and_damaged_checkpoints_are_refused(void **state) {
    fill_rows(3);
    likes = open_likes(NULL, OPTIONS(.lifetime_ms = 600000));
    assert_ok(caskit_shardcounter_add(likes, table.names[0], 1, &fixture.error));
    assert_fails(read_page(table.names, 3), CASKIT_INVALID_ARGUMENT, "lifetime");
    assert_fails(find_misses(3), CASKIT_INVALID_ARGUMENT, "lifetime");

    likes = open_likes(NULL, NULL);
    strcpy(table.rows[1].checkpoint, "not hexadecimal");
    assert_fails(read_page(table.names, 3), CASKIT_MISMATCH, "lifetime");
    assert_total(totals[0], CASKIT_MISMATCH, 0);
    assert_total(totals[1], CASKIT_CORRUPT_VALUE, 0);
    assert_total(totals[2], CASKIT_OK, 3);
    assert_fails(read_page(table.names + 1, 1), CASKIT_CORRUPT_VALUE, "checkpoint");
}

static void the_two_halves_load_only_the_misses(void **state) {
    likes = open_likes(NULL, NULL);
    fill_rows(3);
    assert_ok(read_page(table.names, 1));
    assert_ok(find_misses(4));
    for (size_t i = 0; i < 4; i++) {
        assert_total(totals[i], i == 0 ? CASKIT_OK : CASKIT_NOT_FOUND, i == 0);
    }
    assert_int_equal(table.names_loaded, 1);
    assert_ok(load_misses(4));
    assert_totals_are_the_rows(4);
    assert_int_equal(table.names_loaded, 4);
}

static void between_the_halves_a_counter_may_be_loaded_or_lost(void **state) {
    likes = open_likes(NULL, NULL);
    fill_rows(2);
    assert_ok(find_misses(2));
    assert_ok(caskit_shardcounter_get_or_load(likes, &database, table.names, 1,
                                              &CASKIT_SHARDCOUNTER_TOTAL(), &fixture.error));
    require(evict(BASE_KEY "1") && evict(BASE_KEY "1:0"));
    assert_fails(load_misses(2), CASKIT_CONTENTION, "lost a counter again");
    assert_total(totals[0], CASKIT_OK, 1);
    assert_total(totals[1], CASKIT_CONTENTION, 0);
}

static void counters_on_a_server_that_is_down_get_their_rows(void **state) {
    likes = open_likes(NULL, NULL);
    fill_rows(PAGE);
    assert_ok(read_page(table.names, PAGE));
    add_to_posts(likes, PAGE, 100);
    server_kill(&fixture.servers[0]);
    for (int in_halves = 0; in_halves <= 1; in_halves++) {
        assert_ok(in_halves ? find_misses(PAGE) : read_page(table.names, PAGE));
        assert_ok(in_halves ? load_misses(PAGE) : CASKIT_OK);
        size_t behind = 0;
        for (size_t i = 0; i < PAGE; i++) {
            assert_total(totals[i], CASKIT_OK, table.rows[i].total + (totals[i].behind ? 0 : 100));
            behind += totals[i].behind;
        }
        assert_in_range(behind, 1, PAGE - 1);
    }
    /* A program that cannot see the mark must not take such a total for a live one. */
    totals[0].struct_size = offsetof(caskit_shardcounter_total, behind);
    assert_status(
        caskit_shardcounter_get_or_load(likes, &database, table.names, PAGE, totals, NULL),
        CASKIT_UNAVAILABLE);
    table.on_moment = find_no_table;
    assert_fails(read_page(table.names, PAGE), CASKIT_IO_ERROR, "database");
    server_restart(&fixture.servers[0]);
}

static void finish(caskit_loop *loop, caskit_call *const *call, caskit_status started) {
    assert_ok(started);
    caskit_loop_wait(loop, -1);
    assert_ok(caskit_call_finish(*call, &fixture.error));
}

static void each_form_runs_on_a_loop(void **state) {
    likes = open_likes(fixture.client, NULL);
    fill_rows(PAGE);
    caskit_loop *loop = NULL;
    caskit_call *call = NULL;
    caskit_error *error = &fixture.error;
    assert_ok(caskit_loop_new(&loop, fixture.client, NULL, error));
    totals[0] = CASKIT_SHARDCOUNTER_TOTAL();
    finish(loop, &call,
           caskit_shardcounter_get_or_load_start(&call, loop, likes, &database, table.names, 2,
                                                 totals, error));
    assert_totals_are_the_rows(2);
    finish(loop, &call,
           caskit_shardcounter_find_misses_start(&call, loop, likes, table.names, PAGE, totals,
                                                 error));
    assert_total(totals[2], CASKIT_NOT_FOUND, 0);
    finish(loop, &call,
           caskit_shardcounter_load_misses_start(&call, loop, likes, &database, table.names, PAGE,
                                                 totals, error));
    assert_totals_are_the_rows(PAGE);
    caskit_loop_free(loop);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TABLE_TEST(a_page_is_one_batch_and_its_misses_one_load),
        TABLE_TEST(each_1000_names_get_a_load),
        TABLE_TEST(a_name_given_twice_is_loaded_once),
        TABLE_TEST(a_read_is_the_row_plus_later_adds_after_any_loss),
        TABLE_TEST(an_old_row_goes_into_no_newer_counter),
        TABLE_TEST(a_miss_that_cannot_be_loaded_is_never_a_total),
        TABLE_TEST(lifetimes_and_damaged_checkpoints_are_refused),
        TABLE_TEST(the_two_halves_load_only_the_misses),
        TABLE_TEST(between_the_halves_a_counter_may_be_loaded_or_lost),
        TABLE_TEST(counters_on_a_server_that_is_down_get_their_rows),
        TABLE_TEST(each_form_runs_on_a_loop),
    };
    return RUN_TESTS(tests, 3);
}
