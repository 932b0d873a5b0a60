/* What a process keeps to itself: buffered adds and touched counters. */
#include "counter_case.h"

#include <harness/tap.h>
#include <support/slow_relay.h>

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

static void a_flush_is_one_batch_of_adds_even_to_create_the_counters(void **state) {
    caskit_shardcounter *likes = open_likes(fixture.client, OPTIONS(.buffer_ms = 600000));
    for (size_t i = 0; i < 2 * (size_t)MAX_POSTS; i++) {
        buffer(likes, many_posts()[i % MAX_POSTS], 1);
    }
    caskit_shardcounter_flushed flushed = CASKIT_SHARDCOUNTER_FLUSHED();
    assert_ok(caskit_shardcounter_flush(likes, &flushed, &fixture.error));
    assert_int_equal(flushed.sent, MAX_POSTS);
    /* A new counter takes four writes, and its sum a fifth. */
    uint64_t most = by_transport(70, 5 * MAX_POSTS + 130);
    assert_in_range(counts_of(fixture.client).round_trips, 1, most);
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

/* The second flush does not read its counter first, which would have found the dead connection. */
static void a_restart_between_two_quick_flushes_drops_no_sum(void **state) {
    test_clock clock = TEST_CLOCK();
    caskit_shardcounter *likes = open_likes(test_client(NULL, &clock), NULL);
    for (int64_t delta = 1; delta <= 2; delta++) {
        server_restart(&fixture.servers[0]);
        buffer(likes, POST, delta);
        assert_ok(caskit_shardcounter_flush(likes, NULL, &fixture.error));
        assert_total(get(open_likes(NULL, NULL)), CASKIT_OK, delta);
    }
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

static int64_t read_shifted_wall(void *skew_us) {
    return TEST_CLOCK_START_MS * 1000 + *(int64_t *)skew_us;
}

/* Returns how long the add took that found the buffer old. */
static int64_t start_a_slow_flush(const char *address, size_t count, size_t *sums_in_doubt) {
    static int64_t skew_us;
    skew_us = 0;
    caskit_client *client = test_client(
        &CASKIT_CLIENT_OPTIONS(.servers = address, .timeout_ms = 500, .hook_context = &skew_us,
                               .wall_clock_us = read_shifted_wall),
        NULL);
    caskit_shardcounter *likes = open_likes(client, NULL);
    for (size_t i = 1; i < count; i++) {
        buffer(likes, many_posts()[i], 1);
    }
    skew_us = 2000000;
    int64_t began_us = monotonic_us();
    buffer(likes, many_posts()[0], 1);
    int64_t took_ms = (monotonic_us() - began_us) / 1000;
    caskit_shardcounter_flushed flushed = CASKIT_SHARDCOUNTER_FLUSHED();
    for (int tries = 0; tries < 5 && (tries == 0 || flushed.kept > 0); tries++) {
        caskit_shardcounter_flush(likes, &flushed, NULL);
        *sums_in_doubt += flushed.unknown;
    }
    return took_ms;
}

static void an_add_that_starts_a_flush_keeps_its_deadline_and_the_rest(void **state) {
    slow_relay slow;
    slow_relay_start(&slow, &fixture.servers[0], 3000);
    size_t count = by_transport(900, 60);
    int64_t took_ms = INT64_MAX;
    size_t sums_in_doubt = 1;
    /* A busy machine can hold up any one run. A real overrun shows every time. */
    for (int tries = 0; tries < 3 && (took_ms > 550 || sums_in_doubt > 0); tries++) {
        flush_servers();
        sums_in_doubt = 0;
        took_ms = start_a_slow_flush(slow.address, count, &sums_in_doubt);
    }
    assert_in_range(took_ms, 0, 550);
    assert_each_post_has(open_likes(NULL, NULL), count, 1);
    close_all();
    slow_relay_stop(&slow);
}

static void the_first_add_after_an_idle_connection_was_closed_is_applied_once(void **state) {
    server impatient;
    server_start_tcp(&impatient, "-o idle_timeout=1");
    caskit_shardcounter *likes =
        open_likes(test_client(&CASKIT_CLIENT_OPTIONS(.servers = impatient.address), NULL), NULL);
    add(likes, 1);
    for (int i = 0; i < 100 && server_stat(&impatient, "idle_kicks") == 0; i++) {
        sleep_ms(100);
    }
    require(server_stat(&impatient, "idle_kicks") > 0);
    add(likes, 10);
    assert_total(get(likes), CASKIT_OK, 11);
    server_stop(&impatient);
}

static caskit_shardcounter *buffer_1000(caskit_client *client) {
    caskit_shardcounter *likes = open_likes(client, OPTIONS(.buffer_ms = 600000));
    for (size_t i = 0; i < 1000; i++) {
        assert_ok(caskit_shardcounter_add_buffered(likes, many_posts()[i], 1, &fixture.error));
    }
    return likes;
}

static void a_large_flush_reads_a_sample_that_finds_a_silent_server(void **state) {
    assert_ok(caskit_shardcounter_flush(buffer_1000(NULL), NULL, &fixture.error));
    uint64_t before = sum_of_stat("cmd_get");
    assert_ok(caskit_shardcounter_flush(buffer_1000(NULL), NULL, &fixture.error));
    assert_in_range(sum_of_stat("cmd_get") - before, 500, 600);

    caskit_shardcounter *likes =
        buffer_1000(test_client(&CASKIT_CLIENT_OPTIONS(.timeout_ms = 300), NULL));
    /* A busy machine can make any one call miss a short time-out. */
    for (int tries = 0; caskit_shardcounter_get(likes, POST, &CASKIT_SHARDCOUNTER_TOTAL(), NULL) !=
                        CASKIT_NOT_FOUND;
         tries++) {
        require(tries < 500);
        sleep_ms(20);
    }
    caskit_shardcounter_flushed flushed = CASKIT_SHARDCOUNTER_FLUSHED();
    server_pause(&fixture.servers[0]);
    caskit_shardcounter_flush(likes, &flushed, NULL);
    server_resume(&fixture.servers[0]);
    require(flushed.kept > 0 && flushed.unknown == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        COUNTER_TEST(the_buffer_is_flushed_by_age_by_size_and_on_close),
        COUNTER_TEST(a_flush_is_one_batch_of_adds_even_to_create_the_counters),
        COUNTER_TEST(the_buffer_keeps_what_it_could_not_send),
        COUNTER_TEST(a_restart_between_two_quick_flushes_drops_no_sum),
        COUNTER_TEST(a_large_flush_reads_a_sample_that_finds_a_silent_server),
        COUNTER_TEST(a_sum_in_doubt_is_dropped_and_reported),
        COUNTER_TEST(a_child_inherits_neither_buffer_nor_touched_counters),
        COUNTER_TEST(no_touched_counter_is_dropped),
        COUNTER_TEST(threads_share_a_small_buffer_and_the_touched_counters),
        COUNTER_TEST(an_add_that_starts_a_flush_keeps_its_deadline_and_the_rest),
        COUNTER_TEST(the_first_add_after_an_idle_connection_was_closed_is_applied_once),
    };
    return RUN_TESTS(tests, 1);
}
