#include "golden.h"

#include <caskit/ratelimit.h>

#define KEY "ck::limit:api:alice"

static test_clock clock;
static caskit_ratelimit *limiter;
static caskit_ratelimit_policy *policy;
static caskit_ratelimit_decision decision = {.struct_size = sizeof decision};

static void open_limiter(void) {
    clock = TEST_CLOCK();
    assert_ok(caskit_ratelimit_policy_parse(&policy, "100/1s,1000/1m", &fixture.error));
    assert_ok(caskit_ratelimit_open(&limiter, golden_client(&clock), "api",
                                    &CASKIT_RATELIMIT_OPTIONS(.reserve_permits = 4),
                                    &fixture.error));
}

static void close_limiter(void) {
    caskit_ratelimit_close(limiter);
    caskit_ratelimit_policy_free(policy);
}

/* Two spans, a receipt, plain entries and a reservation of one permit. */
static void a_history_is_written_as_released(void **state) {
    open_limiter();
    assert_ok(caskit_ratelimit_hit_named(limiter, policy, CASKIT_STR("alice"), 7,
                                         CASKIT_STR("request-1"), &decision, &fixture.error));
    for (int i = 0; i < 2; i++) {
        test_clock_advance_ms(&clock, 10);
        assert_ok(caskit_ratelimit_hit(limiter, policy, CASKIT_STR("alice"), 1, &decision,
                                       &fixture.error));
    }
    assert_golden_value("limit", KEY);
    close_limiter();
}

static void a_released_history_is_read(void **state) {
    open_limiter();
    golden_plant("limit", KEY);
    test_clock_advance_ms(&clock, 30);
    assert_ok(
        caskit_ratelimit_peek(limiter, policy, CASKIT_STR("alice"), 91, &decision, &fixture.error));
    assert_int_equal(decision.remaining, 90);
    assert_int_equal(decision.retry_after_ms, 970);
    uint64_t refunded;
    assert_ok(caskit_ratelimit_refund(limiter, CASKIT_STR("alice"), CASKIT_STR("request-1"),
                                      &refunded, &fixture.error));
    assert_int_equal(refunded, 7);
    close_limiter();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_history_is_written_as_released),
        TEST(a_released_history_is_read),
    };
    return RUN_TESTS(tests, 1);
}
