#include "sweep.h"

#include <caskit/ratelimit_windows.h>

#define KEY CASKIT_STR("ann")

static int64_t count;

static caskit_status add_past_a_fold(caskit_client *client) {
    caskit_ratelimit_windows *windows;
    count = 0;
    caskit_status status = caskit_ratelimit_windows_open(&windows, client, &fixture.error);
    for (int64_t expected = 1; expected <= 17 && status == CASKIT_OK; expected++) {
        status = caskit_ratelimit_fixed_add(windows, KEY, 60000, 1, 0, &count, &fixture.error);
        require(status != CASKIT_OK || count == expected);
    }
    caskit_ratelimit_windows_close(windows);
    return status;
}

static void check_count(caskit_client *client, caskit_status status) {
    caskit_ratelimit_windows *windows;
    caskit_ratelimit_window window = CASKIT_RATELIMIT_WINDOW();
    assert_ok(caskit_ratelimit_windows_open(&windows, client, NULL));
    assert_ok(caskit_ratelimit_window_read(windows, CASKIT_RATELIMIT_FIXED_WINDOW, KEY, 0, &window,
                                           NULL));
    assert_in_range(window.count, count, count + (status == CASKIT_OUTCOME_UNKNOWN));
    caskit_ratelimit_windows_close(windows);
}

static void windows_survive_each_failed_allocation(void **state) {
    sweep_allocations(add_past_a_fold, check_count);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(windows_survive_each_failed_allocation)};
    return RUN_TESTS(tests, 1);
}
