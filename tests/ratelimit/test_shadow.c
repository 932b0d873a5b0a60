/* Shadow rules: judged and reported, and never a reason to refuse. */
#include "limiter_case.h"

static void a_shadow_rule_is_reported_and_never_binds(void **state) {
    limiter_case api;
    limiter_open(&api, "trial=2/1h shadow,real=4/1m", NULL);
    assert_ok(caskit_ratelimit_policy_add_shadow(api.policy, "none", 0, 1000, &fixture.error));
    for (uint64_t i = 0; i < 5; i++) {
        caskit_ratelimit_decision decision = limiter_hit(&api, 1);
        assert_int_equal(decision.allowed, i < 4);
        assert_int_equal(decision.retry_after_ms, i < 4 ? 0 : 60000);
        assert_int_equal(decision.remaining, i < 4 ? 3 - i : 0);
        assert_int_equal(decision.tightest_rule, 1);
        assert_int_equal(decision.rule_remaining[0], i == 0);
        assert_int_equal(decision.shadow_refusals, i < 2 ? 4 : 5);
    }
    /* The history is kept for the shadow rule's longer window. */
    test_clock_advance_ms(&api.clock, 3599999);
    assert_int_equal(limiter_peek(&api, 1).shadow_refusals, 5);
    test_clock_advance_ms(&api.clock, 1);
    assert_int_equal(limiter_peek(&api, 1).shadow_refusals, 4);
    limiter_close(&api);
}

static void shadow_rules_alone_admit_all_and_count_once_enforced(void **state) {
    limiter_case api;
    limiter_open(&api, "9/1m shadow,3/1m shadow", NULL);
    caskit_ratelimit_decision first = limiter_hit(&api, 1);
    assert_int_equal(first.remaining, 2);
    assert_int_equal(first.tightest_rule, 1);
    assert_int_equal(limiter_count_allowed(&api, 500), 500);
    limiter_set_policy(&api, "9/1m");
    assert_false(limiter_hit(&api, 1).allowed);
    limiter_close(&api);
}

static void no_cost_that_shadow_rules_admit_damages_the_history(void **state) {
    limiter_case api;
    limiter_open(&api, "9/1m shadow", NULL);
    for (int i = 0; i < 5000; i++) {
        assert_int_equal(limiter_hit(&api, CASKIT_RATELIMIT_MAX_LIMIT).shadow_refusals, 1);
    }
    assert_true(limiter_hit(&api, UINT64_MAX).allowed);
    assert_true(limiter_hit(&api, UINT64_MAX).allowed);
    limiter_set_policy(&api, "1000000000000/1m");
    assert_int_equal(limiter_hit(&api, 1).retry_after_ms, 60000);
    limiter_close(&api);
}

static void a_shadow_rule_refuses_nothing_when_memcached_fails(void **state) {
    server_kill(&fixture.servers[0]);
    limiter_case api;
    limiter_open(&api, "0/1m shadow,5/1m",
                 &CASKIT_RATELIMIT_OPTIONS(.on_failure = CASKIT_RATELIMIT_ALLOW));
    caskit_ratelimit_decision decision = limiter_hit(&api, 1);
    assert_true(decision.degraded && decision.allowed);
    assert_int_equal(decision.tightest_rule, 1);
    limiter_set_policy(&api, "5/1m,0/1m");
    assert_int_equal(limiter_hit(&api, 1).retry_after_ms, CASKIT_RATELIMIT_NEVER);
    limiter_close(&api);

    limiter_open(&api, "5/1m shadow",
                 &CASKIT_RATELIMIT_OPTIONS(.on_failure = CASKIT_RATELIMIT_REFUSE));
    decision = limiter_hit(&api, 1);
    assert_true(decision.degraded && decision.allowed);
    limiter_close(&api);
}

static void a_part_of_shadow_rules_alone_never_binds(void **state) {
    limiter_case api;
    limiter_open(&api, "5/1m", NULL);
    caskit_ratelimit_policy *trial;
    assert_ok(caskit_ratelimit_policy_parse(&trial, "0/1m shadow", &fixture.error));
    const caskit_ratelimit_part parts[] = {
        CASKIT_RATELIMIT_PART(.limiter = api.limiter, .policy = trial, .subject = CASKIT_STR("a")),
        CASKIT_RATELIMIT_PART(.limiter = api.limiter, .policy = api.policy,
                              .subject = CASKIT_STR("b")),
    };
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    assert_ok(caskit_ratelimit_hit_all(parts, COUNT(parts), &decision, &fixture.error));
    assert_int_equal(decision.part, 1);
    assert_int_equal(decision.remaining, 4);
    assert_int_equal(decision.shadow_parts, 1);
    caskit_ratelimit_policy_free(trial);
    limiter_close(&api);
}

static void reserved_permits_report_a_shadow_rule_and_ignore_it(void **state) {
    limiter_case api;
    limiter_open(&api, "10000/1m,100/1m shadow",
                 &CASKIT_RATELIMIT_OPTIONS(.reserve_permits = 100, .reserve_ms = 100));
    for (int i = 0; i < 1000; i++) {
        caskit_ratelimit_decision decision = limiter_hit(&api, 1);
        assert_true(decision.allowed);
        assert_int_equal(decision.shadow_refusals, i < 100 ? 0 : 2);
    }
    assert_in_range(counts_of(api.client).calls, 10, 30);
    limiter_close(&api);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_shadow_rule_is_reported_and_never_binds),
        TEST(shadow_rules_alone_admit_all_and_count_once_enforced),
        TEST(no_cost_that_shadow_rules_admit_damages_the_history),
        TEST(a_shadow_rule_refuses_nothing_when_memcached_fails),
        TEST(a_part_of_shadow_rules_alone_never_binds),
        TEST(reserved_permits_report_a_shadow_rule_and_ignore_it),
    };
    return RUN_TESTS(tests, 1);
}
