/* The rules without memcached, against the limiter on it. */
#include "limiter_case.h"

#include <caskit/ratelimit_offline.h>

#include <stdlib.h>
#include <string.h>

enum {
    HITS = 1500
};

static void assert_agrees(const char *rules, uint64_t longest_gap_ms) {
    limiter_case api;
    flush_servers();
    limiter_open(&api, rules, NULL);
    caskit_ratelimit_offline *offline;
    assert_ok(caskit_ratelimit_offline_new(&offline, api.policy, &fixture.error));
    uint64_t seed = 1;
    size_t allowed = 0;
    for (size_t i = 0; i < HITS; i++) {
        test_clock_advance_ms(&api.clock, (int64_t)(next_random(&seed) % longest_gap_ms));
        uint32_t subject = (uint32_t)(next_random(&seed) % 5 / 2 * 3);
        uint64_t cost = 1 + next_random(&seed) % 4 / 3;
        caskit_ratelimit_decision wanted = CASKIT_RATELIMIT_DECISION(), got = wanted;
        assert_ok(caskit_ratelimit_hit(api.limiter, api.policy,
                                       (caskit_bytes){&subject, sizeof subject}, cost, &wanted,
                                       &fixture.error));
        assert_ok(caskit_ratelimit_offline_hit(offline, subject, cost, api.clock.now_us / 1000,
                                               &got, &fixture.error));
        wanted.incarnation = wanted.after_loss = 0;
        assert_memory_equal(&got, &wanted, sizeof got);
        allowed += got.allowed;
    }
    assert_in_range(allowed, HITS / 20, HITS - HITS / 20);
    caskit_ratelimit_offline_free(offline);
    limiter_close(&api);
}

static void every_decision_is_the_limiters(void **state) {
    assert_agrees("5/10s,20/1m,trial=3/10s shadow", 1500);
    assert_agrees("5/10s ban 30s", 1500);
    assert_agrees("30/calendar-day@Europe/Paris,500/calendar-month", 2000000);
}

static void what_cannot_be_judged_is_refused(void **state) {
    caskit_ratelimit_policy *policy;
    caskit_ratelimit_offline *offline;
    assert_fails(caskit_ratelimit_offline_new(&offline, NULL, &fixture.error),
                 CASKIT_INVALID_ARGUMENT, "no rule");
    assert_ok(caskit_ratelimit_policy_parse(&policy, "1/calendar-month", &fixture.error));
    assert_ok(caskit_ratelimit_offline_new(&offline, policy, &fixture.error));
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    assert_ok(caskit_ratelimit_offline_hit(offline, 0, 1, 0, &decision, &fixture.error));
    assert_ok(caskit_ratelimit_offline_hit(offline, 0, 1, 9, &decision, &fixture.error));
    assert_false(decision.allowed);
    static const int64_t times_ms[] = {8, -1, INT64_MAX};
    for (size_t i = 0; i < COUNT(times_ms); i++) {
        assert_fails(
            caskit_ratelimit_offline_hit(offline, 0, 1, times_ms[i], &decision, &fixture.error),
            CASKIT_INVALID_ARGUMENT, "the time is");
    }
    assert_fails(caskit_ratelimit_offline_hit(offline, 0, 0, 9, &decision, &fixture.error),
                 CASKIT_INVALID_ARGUMENT, "cost");
    caskit_ratelimit_offline_free(offline);
    caskit_ratelimit_policy_free(policy);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_decision_is_the_limiters),
        TEST(what_cannot_be_judged_is_refused),
    };
    return RUN_TESTS(tests, 1);
}
