/* What a process keeps to itself: buffered adds and touched counters. */
#include "counter_case.h"

#include <harness/tap.h>

static void buffer(caskit_shardcounter *likes, caskit_bytes name, int64_t delta) {
    assert_ok(caskit_shardcounter_add_buffered(likes, name, delta, &fixture.error));
}

static void assert_each_post_has(caskit_shardcounter *likes, size_t count, int64_t total) {
    static caskit_shardcounter_total totals[MAX_POSTS];
    totals[0] = CASKIT_SHARDCOUNTER_TOTAL();
    assert_ok(caskit_shardcounter_get_many(likes, many_posts(), count, totals, &fixture.error));
    for (size_t i = 0; i < count; i++) {
        assert_total(totals[i], CASKIT_OK, total);
    }
}

static void the_buffer_is_flushed_by_age_by_size_and_on_close(void **state) {
    static test_clock clock;
    clock = TEST_CLOCK();
    caskit_client *client = test_client(NULL, &clock);
    caskit_shardcounter *likes = open_likes(client, OPTIONS(.buffer_ms = 50, .buffer_counters = 2));
    buffer(likes, POST, 1);
    test_clock_advance_ms(&clock, 49);
    buffer(likes, POST, 1);
    assert_int_equal(counts_of(client).round_trips, 0);
    test_clock_advance_ms(&clock, 1);
    buffer(likes, POST, 1);
    assert_total(get(likes), CASKIT_OK, 3);

    buffer(likes, POST, -10);
    buffer(likes, many_posts()[0], 1);
    assert_total(get(likes), CASKIT_OK, 3);
    buffer(likes, many_posts()[1], 1);
    assert_total(get(likes), CASKIT_OK, -7);

    clock.wall_skew_us = -INT64_C(3600000000);
    buffer(likes, POST, 7);
    assert_total(get(likes), CASKIT_OK, 0);

    buffer(likes, POST, CASKIT_SHARDCOUNTER_MAX_DELTA);
    buffer(likes, POST, CASKIT_SHARDCOUNTER_MAX_DELTA);
    close_all();
    assert_total(get(open_likes(NULL, NULL)), CASKIT_OK, 2 * CASKIT_SHARDCOUNTER_MAX_DELTA);
}

static void a_flush_takes_one_wait_a_counter_even_to_create_them(void **state) {
    caskit_shardcounter *likes = open_likes(fixture.client, OPTIONS(.buffer_ms = 600000));
    for (size_t i = 0; i < 2 * (size_t)MAX_POSTS; i++) {
        buffer(likes, many_posts()[i % MAX_POSTS], 1);
    }
    caskit_shardcounter_flushed flushed = CASKIT_SHARDCOUNTER_FLUSHED();
    assert_ok(caskit_shardcounter_flush(likes, &flushed, &fixture.error));
    assert_int_equal(flushed.sent, MAX_POSTS);
    assert_in_range(counts_of(fixture.client).round_trips, MAX_POSTS, MAX_POSTS + 70);
    assert_each_post_has(likes, MAX_POSTS, 2);
}

static void the_buffer_keeps_what_it_could_not_send(void **state) {
    caskit_shardcounter *likes =
        open_likes(NULL, OPTIONS(.buffer_ms = 600000, .buffer_counters = 1));
    add(likes, 0);
    server_kill(&fixture.servers[0]);
    buffer(likes, POST, 4);
    caskit_shardcounter_flushed flushed = CASKIT_SHARDCOUNTER_FLUSHED();
    assert_status(caskit_shardcounter_flush(likes, &flushed, NULL), CASKIT_UNAVAILABLE);
    require(flushed.kept == 1 && flushed.sent == 0 && flushed.unknown == 0);
    buffer(likes, POST, 5);
    assert_fails(caskit_shardcounter_add_buffered(likes, many_posts()[0], 1, &fixture.error),
                 CASKIT_UNAVAILABLE, "the buffer is full");
    server_restart(&fixture.servers[0]);
    assert_ok(caskit_shardcounter_flush(likes, NULL, &fixture.error));
    assert_total(get(likes), CASKIT_OK, 9);
}

static tap_action lose_replies_to_adds(void *context, const tap_step *step) {
    return step->command && step->command->verb == CK_INCR ? TAP_LOSE_REPLY : TAP_PASS;
}

static void a_sum_in_doubt_is_dropped_and_reported(void **state) {
    caskit_client *client = tap_client(test_client(NULL, NULL), lose_replies_to_adds, NULL);
    caskit_shardcounter *likes = open_likes(client, OPTIONS(.buffer_counters = 1));
    buffer(likes, POST, 4);
    buffer(likes, many_posts()[0], -1);
    caskit_shardcounter_flushed flushed = CASKIT_SHARDCOUNTER_FLUSHED();
    assert_status(caskit_shardcounter_flush(likes, &flushed, NULL), CASKIT_OUTCOME_UNKNOWN);
    require(flushed.unknown == 1 && flushed.sent == 1 && flushed.kept == 0);
    assert_ok(caskit_shardcounter_flush(likes, NULL, &fixture.error));
    assert_total(get(likes), CASKIT_OK, 4);
}

typedef struct merge_log {
    caskit_status answer;
    size_t calls;
    int64_t totals[10]; /* By the last digit of the name. */
} merge_log;

static caskit_status log_merge(void *context, caskit_bytes name,
                               const caskit_shardcounter_total *total) {
    merge_log *log = context;
    log->calls++;
    log->totals[((const char *)name.data)[name.size - 1] - '0'] = total->total;
    return log->answer;
}

static size_t count_touched(caskit_shardcounter *likes) {
    merge_log log = {0};
    return caskit_shardcounter_merge_touched(likes, log_merge, &log, NULL) ? SIZE_MAX : log.calls;
}

static bool add_in_a_child(void *context, size_t index) {
    return count_touched(context) == 0 &&
           caskit_shardcounter_add_buffered(context, POST, 10, NULL) == CASKIT_OK &&
           caskit_shardcounter_flush(context, NULL, NULL) == CASKIT_OK;
}

static void a_child_inherits_neither_buffer_nor_touched_counters(void **state) {
    caskit_shardcounter *likes = open_likes(NULL, OPTIONS(.max_touched = 4));
    assert_ok(caskit_shardcounter_add(likes, many_posts()[0], 1, &fixture.error));
    buffer(likes, POST, 1);
    assert_int_equal(race_processes(3, add_in_a_child, likes), 0);
    assert_int_equal(count_touched(likes), 1);
    assert_ok(caskit_shardcounter_flush(likes, NULL, &fixture.error));
    assert_total(get(likes), CASKIT_OK, 31);
}

static void no_touched_counter_is_dropped(void **state) {
    const caskit_bytes *posts = many_posts();
    caskit_error *error = &fixture.error;
    caskit_shardcounter *likes = open_likes(NULL, OPTIONS(.max_touched = 2));
    assert_ok(caskit_shardcounter_add(likes, posts[0], 5, error));
    assert_ok(caskit_shardcounter_add(likes, posts[1], 6, error));
    assert_fails(caskit_shardcounter_add(likes, POST, 1, error), CASKIT_OVER_LIMIT, "max_touched");
    assert_total(get(likes), CASKIT_NOT_FOUND, 0);

    merge_log log = {.answer = CASKIT_IO_ERROR};
    assert_status(caskit_shardcounter_merge_touched(likes, log_merge, &log, error),
                  CASKIT_IO_ERROR);
    require(log.totals[0] == 5 && log.totals[1] == 6);
    server_kill(&fixture.servers[0]);
    assert_status(caskit_shardcounter_merge_touched(likes, log_merge, &log, error),
                  CASKIT_UNAVAILABLE);
    server_restart(&fixture.servers[0]);
    assert_int_equal(count_touched(likes), 2);
    assert_int_equal(count_touched(likes), 0);
    add(likes, 1);
    assert_fails(caskit_shardcounter_merge_touched(open_likes(NULL, NULL), log_merge, &log, error),
                 CASKIT_INVALID_ARGUMENT, "max_touched");
}

static merge_log shared_log;

static bool buffer_and_merge(void *context, size_t index) {
    bool worked = true;
    for (size_t i = 0; i < 300; i++) {
        worked &= (index % 2 ? caskit_shardcounter_add : caskit_shardcounter_add_buffered)(
                      context, many_posts()[i / 30], 1, NULL) == CASKIT_OK;
        worked &= i % 50 != index ||
                  caskit_shardcounter_merge_touched(context, log_merge, &shared_log, NULL) == 0;
    }
    return worked;
}

static void threads_share_a_small_buffer_and_the_touched_counters(void **state) {
    caskit_shardcounter *likes = open_likes(NULL, OPTIONS(.buffer_counters = 2, .max_touched = 10));
    many_posts();
    assert_int_equal(race_threads(8, buffer_and_merge, likes), 0);
    assert_ok(caskit_shardcounter_flush(likes, NULL, &fixture.error));
    assert_ok(caskit_shardcounter_merge_touched(likes, log_merge, &shared_log, &fixture.error));
    for (size_t i = 0; i < 10; i++) {
        assert_int_equal(shared_log.totals[i], 240);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        COUNTER_TEST(the_buffer_is_flushed_by_age_by_size_and_on_close),
        COUNTER_TEST(a_flush_takes_one_wait_a_counter_even_to_create_them),
        COUNTER_TEST(the_buffer_keeps_what_it_could_not_send),
        COUNTER_TEST(a_sum_in_doubt_is_dropped_and_reported),
        COUNTER_TEST(a_child_inherits_neither_buffer_nor_touched_counters),
        COUNTER_TEST(no_touched_counter_is_dropped),
        COUNTER_TEST(threads_share_a_small_buffer_and_the_touched_counters),
    };
    return RUN_TESTS(tests, 1);
}
