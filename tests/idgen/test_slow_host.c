/* The host's own clock is set back here, since a program's `wall_clock_us` hook is not checked. */
#include "id_case.h"

#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    HOUR_S = 3600,
};

static atomic_int lag_s;

/* It takes the place of the C library's in this program. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now) {
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    now->tv_sec -= clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE ? lag_s : 0;
    return result;
}

static void a_host_far_behind_takes_no_ids_after_a_loss(void **state) {
    lag_s = 0;
    uint64_t before = next_id(OPEN_IDS(fixture.client, .max_skew_ms = 5));
    server_restart(&fixture.servers[0]);
    lag_s = HOUR_S;
    caskit_idgen *slow = OPEN_IDS(test_client(NULL, NULL), .max_skew_ms = 5);
    assert_fails(refusal_of(slow), CASKIT_MISMATCH, "s behind that of /");
    lag_s = 0;
    require(next_id(slow) > before);
}

/* Its own last ID says nothing of those that the other hosts have taken since. */
static void having_taken_ids_before_the_loss_is_no_excuse(void **state) {
    lag_s = HOUR_S;
    next_id(OPEN_IDS(fixture.client, .max_skew_ms = 5, .max_jump_ms = CASKIT_MAX_DURATION_MS));
    caskit_idgen *slow = OPEN_IDS(fixture.client, .max_skew_ms = 5, .max_block = 1);
    next_id(slow);
    server_flush(&fixture.servers[0]);
    assert_fails(refusal_of(slow), CASKIT_MISMATCH, "s behind that of /");
}

static void an_offset_or_a_longer_jump_allows_for_the_lag(void **state) {
    lag_s = HOUR_S;
    next_id(OPEN_IDS(fixture.client, .max_skew_ms = 5, .clock_offset_ms = UINT64_C(1000) * HOUR_S));
    server_flush(&fixture.servers[0]);
    next_id(OPEN_IDS(fixture.client, .max_skew_ms = 5, .max_jump_ms = UINT64_C(1000) * HOUR_S));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ID_TEST(a_host_far_behind_takes_no_ids_after_a_loss),
        ID_TEST(having_taken_ids_before_the_loss_is_no_excuse),
        ID_TEST(an_offset_or_a_longer_jump_allows_for_the_lag),
    };
    return RUN_TESTS(tests, 1);
}
