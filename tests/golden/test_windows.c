#include "golden.h"

#include <caskit/ratelimit_windows.h>

#define NAME CASKIT_STR("ann")
#define FIXED_KEY "ck::value:limits-fixed:ann"
#define SLIDING_KEY "ck::value:limits-sliding:ann"

/* The seventeenth add lies behind a fold, so each value has verdicts and a record. */
static void windows_are_written_as_released(void **state) {
    test_clock clock = TEST_CLOCK();
    caskit_ratelimit_windows *windows;
    assert_ok(caskit_ratelimit_windows_open(&windows, golden_client(&clock), NULL));
    int64_t count;
    uint32_t added;
    for (int i = 0; i < 17; i++) {
        assert_ok(caskit_ratelimit_fixed_add(windows, NAME, 60000, 2, i == 16, &count, NULL));
        assert_ok(caskit_ratelimit_sliding_add(windows, NAME, 1000, 3, 100, &added, NULL));
        test_clock_advance_ms(&clock, 100);
    }
    assert_golden_value("window_fixed", FIXED_KEY);
    assert_golden_value("window_sliding", SLIDING_KEY);
    caskit_ratelimit_windows_close(windows);
}

static void released_windows_are_read(void **state) {
    test_clock clock = TEST_CLOCK();
    caskit_ratelimit_windows *windows;
    assert_ok(caskit_ratelimit_windows_open(&windows, golden_client(&clock), NULL));
    caskit_ratelimit_window window = CASKIT_RATELIMIT_WINDOW();
    golden_plant("window_fixed", FIXED_KEY);
    golden_plant("window_sliding", SLIDING_KEY);
    test_clock_advance_ms(&clock, 1700);
    assert_ok(caskit_ratelimit_window_read(windows, CASKIT_RATELIMIT_FIXED_WINDOW, NAME, 0, &window,
                                           NULL));
    assert_int_equal(window.count, 34);
    assert_int_equal(window.ends_at_ms, TEST_CLOCK_START_MS + 61600);
    assert_ok(caskit_ratelimit_window_read(windows, CASKIT_RATELIMIT_SLIDING_WINDOW, NAME, 1000,
                                           &window, NULL));
    assert_int_equal(window.previous, 30);
    assert_int_equal(window.count, 21);
    assert_int_equal(window.ends_at_ms, TEST_CLOCK_START_MS + 2000);
    caskit_ratelimit_windows_close(windows);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(windows_are_written_as_released),
        TEST(released_windows_are_read),
    };
    return RUN_TESTS(tests, 1);
}
