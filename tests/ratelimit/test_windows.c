#include "windows/window_journal.h"

#include <harness/harness.h>

#define KEY CASKIT_STR("ann")

static void the_previous_window_fades(void **state) {
    static const int64_t room_at[][2] = {{900, 2},   {1000, 2},  {1500, 7},
                                         {2000, 12}, {2750, 18}, {3000, 20}};
    for (size_t i = 0; i < COUNT(room_at); i++) {
        for (int64_t extra = 0; extra <= 1; extra++) {
            counting_window window = {.previous = 10, .count = 8, .ends_at_ms = 2000};
            window_record add = {WINDOW_ADD, {1, 1}, room_at[i][0], 1000, room_at[i][1] + extra,
                                 20};
            assert_int_equal(caskit__window_apply(&window, true, &add), !extra);
        }
    }
}

static void a_record_that_a_proxy_repeats_counts_once(void **state) {
    static window_journal journal;
    window_record add = {WINDOW_ADD, {7, 1}, 1000, 60000, 3, 0};
    ck_buffer value = {0};
    assert_ok(caskit__window_replay(&journal, (caskit_bytes){0}, NULL));
    for (int folds = 0; folds < 2; folds++) {
        caskit__buffer_clear(&value);
        caskit__window_fold(&value, &journal, 1000);
        caskit__window_record_encode(&value, &add);
        caskit__window_record_encode(&value, &add);
        assert_ok(caskit__window_replay(&journal, caskit__buffer_bytes(&value), NULL));
        assert_int_equal(journal.window.count, 3);
    }
    caskit__buffer_free(&value);
}

static void a_full_list_drops_its_oldest_verdict_and_says_so(void **state) {
    static window_journal journal;
    ck_buffer value = {0};
    assert_ok(caskit__window_replay(&journal, (caskit_bytes){0}, NULL));
    caskit__window_fold(&value, &journal, 1000);
    for (uint64_t id = 1; id <= WINDOW_MAX_VERDICTS + 1; id++) {
        window_record add = {WINDOW_ADD, {id, 1}, id == 9 ? 999 : 1000, 60000, 1, 0};
        caskit__window_record_encode(&value, &add);
    }
    assert_ok(caskit__window_replay(&journal, caskit__buffer_bytes(&value), NULL));
    require(!caskit__window_find(&journal, 9) && journal.forgotten_ms == 999);
    assert_int_equal(caskit__window_find(&journal, 1024)->outcome, 1024);
    caskit__buffer_free(&value);
}

static void counts_stop_at_their_limit_and_bad_input_is_refused(void **state) {
    caskit_ratelimit_windows *windows;
    assert_ok(caskit_ratelimit_windows_open(&windows, fixture.client, NULL));
    caskit_error *error = &fixture.error;
    const int64_t most = CASKIT_RATELIMIT_MAX_COUNT;
    int64_t count;
    for (int i = 0; i < 5; i++) {
        assert_ok(caskit_ratelimit_fixed_add(windows, KEY, 60000, most, 0, &count, error));
        assert_int_equal(count, most);
    }
    assert_fails(caskit_ratelimit_fixed_add(windows, KEY, 60000, most + 1, 0, &count, error),
                 CASKIT_INVALID_ARGUMENT, "amount");
    assert_fails(caskit_ratelimit_fixed_add(windows, KEY, 0, 1, 0, &count, error),
                 CASKIT_INVALID_ARGUMENT, "length");
    assert_fails(caskit_ratelimit_sliding_add(windows, KEY, 1, 1, 1, NULL, error),
                 CASKIT_INVALID_ARGUMENT, "NULL");
    assert_fails(caskit_ratelimit_window_clear(windows, 2, KEY, error), CASKIT_INVALID_ARGUMENT,
                 "kind");
    assert_fails(caskit_ratelimit_window_clear(NULL, 0, KEY, error), CASKIT_INVALID_ARGUMENT,
                 "handle");
    caskit_ratelimit_windows_close(windows);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_previous_window_fades),
        TEST(a_record_that_a_proxy_repeats_counts_once),
        TEST(a_full_list_drops_its_oldest_verdict_and_says_so),
        TEST(counts_stop_at_their_limit_and_bad_input_is_refused),
    };
    return RUN_TESTS(tests, 1);
}
