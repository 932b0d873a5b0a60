#include "limiter_case.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MINUTE_MS = 60000,
    HOUR_MS = 3600000
};

typedef struct crowd {
    limiter_case *api;
    size_t calls_each;
    _Atomic size_t *allowed;
} crowd;

static bool hit_in_crowd(void *context, size_t index) {
    crowd *all = context;
    for (size_t i = 0; i < all->calls_each; i++) {
        caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
        caskit_error error;
        if (caskit_ratelimit_hit(all->api->limiter, all->api->policy, CASKIT_STR("user"), 1,
                                 &decision, &error) != CASKIT_OK) {
            print_error("%s\n", error.message);
            return false;
        }
        *all->allowed += decision.allowed;
    }
    return true;
}

static void assert_race_admits(size_t (*race)(size_t, racer_fn, void *), size_t racers,
                               size_t calls_each, const char *rules, size_t limit) {
    limiter_case api;
    limiter_open_on(&api, fixture.client, rules, NULL);
    assert_ok(caskit_ratelimit_reset(api.limiter, CASKIT_STR("user"), &fixture.error));
    crowd all = {&api, calls_each, shared_memory(sizeof *all.allowed)};
    assert_int_equal(race(racers, hit_in_crowd, &all), 0);
    limiter_close(&api);
    assert_int_equal(*all.allowed, limit);
}

static void parallel_calls_pass_exactly_the_limit(void **state) {
    assert_race_admits(race_threads, 100, 1, "10/1h", 10);
    assert_race_admits(race_processes, 100, 1, "10/1h", 10);
    assert_race_admits(race_threads, 64, 100, "5000/1h", 5000);
    assert_race_admits(race_processes, 64, 50, "2500/1h", 2500);
}

static void the_edge_of_a_window_gives_no_second_quota(void **state) {
    limiter_case api;
    limiter_open(&api, "5/1h", NULL);
    test_clock_advance_ms(&api.clock, 59L * MINUTE_MS);
    assert_int_equal(limiter_count_allowed(&api, 5), 5);
    test_clock_advance_ms(&api.clock, 2L * MINUTE_MS);
    assert_int_equal(limiter_count_allowed(&api, 5), 0);
    limiter_close(&api);
}

static void the_window_is_not_estimated_from_two_buckets(void **state) {
    limiter_case api;
    limiter_open(&api, "10/1m", NULL);
    test_clock_advance_ms(&api.clock, 59900);
    assert_int_equal(limiter_count_allowed(&api, 10), 10);
    test_clock_advance_ms(&api.clock, 119000 - 59900);
    assert_int_equal(limiter_count_allowed(&api, 10), 0);
    assert_int_equal(limiter_hit(&api, 1).retry_after_ms, 900);
    limiter_close(&api);
}

static void one_rules_refusal_spends_no_other_quota(void **state) {
    limiter_case api;
    limiter_open(&api, "10/1m,30/1h", NULL);
    assert_int_equal(limiter_count_allowed(&api, 31), 10);
    caskit_ratelimit_decision decision = limiter_peek(&api, 1);
    assert_int_equal(decision.rule_remaining[0], 0);
    assert_int_equal(decision.rule_remaining[1], 20);
    assert_int_equal(decision.tightest_rule, 0);
    limiter_close(&api);
}

static void windows_run_from_a_millisecond_to_years(void **state) {
    static const struct {
        const char *rule;
        int64_t window_ms;
    } cases[] = {{"3/1ms", 1}, {"3/16d", 16 * 24L * HOUR_MS}, {"3/800d", 800 * 24L * HOUR_MS}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        limiter_case api;
        limiter_open(&api, cases[i].rule, NULL);
        assert_ok(caskit_ratelimit_reset(api.limiter, CASKIT_STR("user"), &fixture.error));
        assert_int_equal(limiter_count_allowed(&api, 20), 3);
        test_clock_advance_ms(&api.clock, cases[i].window_ms - 1);
        assert_int_equal(limiter_hit(&api, 1).retry_after_ms, 1);
        test_clock_advance_ms(&api.clock, 1);
        assert_int_equal(limiter_count_allowed(&api, 20), 3);
        limiter_close(&api);
    }
}

static void a_cost_above_a_limit_never_passes(void **state) {
    limiter_case api;
    limiter_open(&api, "100/1h,5/1s", NULL);
    caskit_ratelimit_decision decision = limiter_hit(&api, 6);
    assert_false(decision.allowed);
    assert_int_equal(decision.retry_after_ms, CASKIT_RATELIMIT_NEVER);
    assert_false(limiter_hit(&api, UINT64_MAX).allowed);
    assert_null(server_with(SUBJECT_KEY));
    assert_int_equal(limiter_hit(&api, 4).remaining, 1);
    limiter_close(&api);
}

static void peek_spends_nothing_and_reset_forgets(void **state) {
    limiter_case api;
    limiter_open(&api, "2/1m", NULL);
    assert_int_equal(limiter_peek(&api, 1).remaining, 2);
    uint64_t incarnation = limiter_hit(&api, 2).incarnation;
    assert_false(limiter_peek(&api, 1).allowed);
    assert_ok(caskit_ratelimit_reset(api.limiter, CASKIT_STR("user"), &fixture.error));
    caskit_ratelimit_decision afresh = limiter_hit(&api, 1);
    assert_int_equal(afresh.remaining, 1);
    assert_int_not_equal(afresh.incarnation, incarnation);
    limiter_close(&api);
}

static void history_outlasts_a_change_of_policy(void **state) {
    limiter_case api;
    limiter_open(&api, "free=5/1m", NULL);
    assert_int_equal(limiter_count_allowed(&api, 9), 5);
    limiter_set_policy(&api, "pro=8/1h");
    assert_int_equal(limiter_count_allowed(&api, 9), 3);
    /* A short window in between does not cut what the long one counts. */
    limiter_set_policy(&api, "1/1s");
    test_clock_advance_ms(&api.clock, 10L * MINUTE_MS);
    assert_true(limiter_hit(&api, 1).allowed);
    test_clock_advance_ms(&api.clock, 10L * MINUTE_MS);
    limiter_set_policy(&api, "10/1h");
    assert_int_equal(limiter_count_allowed(&api, 9), 1);
    limiter_close(&api);
}

static void a_refusal_under_a_longer_window_keeps_the_history(void **state) {
    limiter_case api;
    limiter_open(&api, "5/1s", NULL);
    assert_int_equal(limiter_count_allowed(&api, 3), 3);
    limiter_set_policy(&api, "3/1h");
    assert_int_equal(limiter_hit(&api, 1).retry_after_ms, HOUR_MS);
    test_clock_advance_ms(&api.clock, HOUR_MS - 1);
    assert_false(limiter_hit(&api, 1).allowed);
    limiter_close(&api);
}

static void many_short_windows_do_not_push_out_the_longest(void **state) {
    limiter_case api;
    limiter_open(&api, "40/1h", NULL);
    limiter_hit(&api, 1);
    for (int window_ms = 100; window_ms < 130; window_ms++) {
        char rule[16];
        snprintf(rule, sizeof rule, "99/%dms", window_ms);
        limiter_set_policy(&api, rule);
        assert_true(limiter_hit(&api, 1).allowed);
    }
    test_clock_advance_ms(&api.clock, MINUTE_MS);
    limiter_set_policy(&api, "40/1h");
    assert_int_equal(limiter_count_allowed(&api, 40), 9);
    limiter_close(&api);
}

static void history_can_be_kept_for_a_later_policy(void **state) {
    limiter_case api;
    limiter_open(&api, "5/1s", &CASKIT_RATELIMIT_OPTIONS(.history_ms = HOUR_MS));
    assert_int_equal(limiter_count_allowed(&api, 5), 5);
    test_clock_advance_ms(&api.clock, 30L * MINUTE_MS);
    limiter_set_policy(&api, "7/1h");
    assert_int_equal(limiter_count_allowed(&api, 5), 2);
    limiter_close(&api);
}

static uint64_t refund(limiter_case *api, const char *admission) {
    uint64_t refunded = UINT64_MAX;
    assert_ok(caskit_ratelimit_refund(api->limiter, CASKIT_STR("user"), CASKIT_STR(admission),
                                      &refunded, &fixture.error));
    return refunded;
}

static bool hit_named(limiter_case *api, uint64_t cost, const char *admission) {
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    assert_ok(caskit_ratelimit_hit_named(api->limiter, api->policy, CASKIT_STR("user"), cost,
                                         CASKIT_STR(admission), &decision, &fixture.error));
    return decision.allowed;
}

static void a_refund_gives_back_its_own_admission_once(void **state) {
    limiter_case api;
    limiter_open(&api, "10/1m", NULL);
    assert_true(hit_named(&api, 3, "first"));
    test_clock_advance_ms(&api.clock, 1000);
    assert_true(hit_named(&api, 7, "second"));
    assert_false(hit_named(&api, 1, "refused"));
    assert_int_equal(refund(&api, "refused"), 0);
    assert_int_equal(refund(&api, "first"), 3);
    assert_int_equal(refund(&api, "first"), 0);
    assert_int_equal(limiter_peek(&api, 4).retry_after_ms, MINUTE_MS);
    /* One that has left the window takes nothing from those after it. */
    test_clock_advance_ms(&api.clock, MINUTE_MS);
    assert_true(limiter_hit(&api, 10).allowed);
    assert_int_equal(refund(&api, "second"), 0);
    assert_false(limiter_hit(&api, 1).allowed);
    limiter_close(&api);
}

static void hit_names(limiter_case *api, int first, int count) {
    for (int i = first; i < first + count; i++) {
        char name[16];
        snprintf(name, sizeof name, "r%d", i);
        assert_true(hit_named(api, 5, name));
    }
}

static void a_refund_of_a_name_that_was_pushed_out_says_that_it_cannot_tell(void **state) {
    limiter_case api;
    limiter_open(&api, "1000/1m", NULL);
    hit_names(&api, 0, CASKIT_RATELIMIT_MAX_REFUNDABLE);
    assert_int_equal(refund(&api, "never-given"), 0);
    test_clock_advance_ms(&api.clock, 1000);
    hit_names(&api, CASKIT_RATELIMIT_MAX_REFUNDABLE, 1);
    /* Refunds shorten the list, and folds come in between, which must not hide the loss. */
    for (int i = 1; i <= 20; i++) {
        assert_fails(caskit_ratelimit_refund(api.limiter, CASKIT_STR("user"), CASKIT_STR("r0"),
                                             NULL, &fixture.error),
                     CASKIT_STATE_LOST, "last 32");
        char name[16];
        snprintf(name, sizeof name, "r%d", i);
        assert_int_equal(refund(&api, name), 5);
    }
    assert_int_equal(limiter_peek(&api, 1).remaining, 1000 - 13 * 5);
    /* Once it has left the window, there is nothing to give back. */
    test_clock_advance_ms(&api.clock, MINUTE_MS - 1000);
    assert_int_equal(refund(&api, "r0"), 0);
    limiter_close(&api);
}

static uint32_t forget(limiter_case *api, const char *subject) {
    uint32_t forgotten = 7;
    assert_ok(
        caskit_ratelimit_forget(api->limiter, CASKIT_STR(subject), &forgotten, &fixture.error));
    return forgotten;
}

static void forget_says_whether_anything_counted_against_the_subject(void **state) {
    limiter_case api;
    limiter_open(&api, "2/1m", NULL);
    limiter_hit(&api, 1);
    assert_int_equal(forget(&api, "User"), 0);
    assert_int_equal(forget(&api, "user"), 1);
    assert_int_equal(forget(&api, "user"), 0);
    limiter_hit(&api, 1);
    test_clock_advance_ms(&api.clock, MINUTE_MS);
    assert_int_equal(forget(&api, "user"), 0);
    limiter_close(&api);
}

static void a_clock_an_hour_ahead_does_not_lock_a_subject_out(void **state) {
    limiter_case fast;
    limiter_case right;
    limiter_open(&fast, "3/10s", NULL);
    limiter_open(&right, "3/10s", NULL);
    fast.clock.wall_skew_us = HOUR_MS * 1000L;
    assert_int_equal(limiter_count_allowed(&fast, 5), 3);
    assert_int_equal(limiter_hit(&right, 1).retry_after_ms, 10000);
    test_clock_advance_ms(&right.clock, 10000);
    assert_int_equal(limiter_count_allowed(&right, 5), 3);
    limiter_close(&fast);
    limiter_close(&right);
}

static void a_lost_subject_starts_afresh(void **state) {
    limiter_case api;
    limiter_open(&api, "9/1m", NULL);
    assert_int_equal(limiter_count_allowed(&api, 4), 4);
    uint64_t incarnation = limiter_peek(&api, 1).incarnation;
    server_restart(server_with(SUBJECT_KEY));
    caskit_ratelimit_decision afresh = limiter_hit(&api, 1);
    assert_int_equal(afresh.remaining, 8);
    assert_int_not_equal(afresh.incarnation, incarnation);
    limiter_close(&api);
}

static void a_refusal_and_a_repeated_subject_take_one_round_trip(void **state) {
    limiter_case api;
    limiter_open(&api, "20/1m", NULL);
    assert_int_equal(limiter_count_allowed(&api, 2), 2);
    uint64_t before = counts_of(api.client).round_trips;
    assert_int_equal(limiter_count_allowed(&api, 30), 18);
    assert_int_equal(counts_of(api.client).round_trips - before, by_transport(30, 48));
    limiter_close(&api);
}

static void bad_arguments_name_their_cause_and_store_nothing(void **state) {
    static char long_name[CASKIT_MAX_NAME_SIZE + 1];
    limiter_case api;
    limiter_open(&api, "5/1s", NULL);
    caskit_error *error = &fixture.error;
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION(), unsized = {0};
    caskit_bytes user = CASKIT_STR("user");
    caskit_bytes too_long = {long_name, sizeof long_name};
    decision.allowed = 1;
    assert_fails(caskit_ratelimit_hit(api.limiter, api.policy, user, 0, &decision, error),
                 CASKIT_INVALID_ARGUMENT, "cost");
    assert_false(decision.allowed);
    decision.allowed = 1;
    assert_fails(
        caskit_ratelimit_hit_named(api.limiter, api.policy, user, 1, too_long, &decision, error),
        CASKIT_INVALID_ARGUMENT, "admission");
    assert_false(decision.allowed);
    assert_fails(
        caskit_ratelimit_hit(api.limiter, api.policy, CASKIT_STR(NULL), 1, &decision, error),
        CASKIT_INVALID_ARGUMENT, "subject is NULL");
    assert_fails(caskit_ratelimit_hit(api.limiter, api.policy, too_long, 1, &decision, error),
                 CASKIT_INVALID_ARGUMENT, "65537 bytes");
    assert_fails(caskit_ratelimit_hit(api.limiter, NULL, user, 1, &decision, error),
                 CASKIT_INVALID_ARGUMENT, "policy");
    assert_fails(caskit_ratelimit_hit(api.limiter, api.policy, user, 1, &unsized, error),
                 CASKIT_INVALID_ARGUMENT, "struct_size");
    assert_null(server_with(SUBJECT_KEY));
    limiter_close(&api);
}

static void a_peek_changes_nothing_whatever_its_clock_or_rules(void **state) {
    limiter_case right;
    limiter_case slow;
    limiter_open(&right, "1/1m", NULL);
    limiter_open(&slow, "1/1m", NULL);
    slow.clock.wall_skew_us = -INT64_C(1000) * HOUR_MS;
    assert_int_equal(limiter_count_allowed(&right, 2), 1);
    uint64_t writes = server_stat(server_with(SUBJECT_KEY), "cmd_set");
    assert_int_equal(limiter_peek(&slow, 1).retry_after_ms, MINUTE_MS);
    assert_false(limiter_hit(&right, 1).allowed);
    limiter_set_policy(&right, "1/1h");
    assert_false(limiter_peek(&right, 1).allowed);
    assert_int_equal(server_stat(server_with(SUBJECT_KEY), "cmd_set"), writes);
    limiter_close(&right);
    limiter_close(&slow);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(parallel_calls_pass_exactly_the_limit),
        TEST(the_edge_of_a_window_gives_no_second_quota),
        TEST(the_window_is_not_estimated_from_two_buckets),
        TEST(one_rules_refusal_spends_no_other_quota),
        TEST(windows_run_from_a_millisecond_to_years),
        TEST(a_cost_above_a_limit_never_passes),
        TEST(peek_spends_nothing_and_reset_forgets),
        TEST(history_outlasts_a_change_of_policy),
        TEST(a_refusal_under_a_longer_window_keeps_the_history),
        TEST(many_short_windows_do_not_push_out_the_longest),
        TEST(history_can_be_kept_for_a_later_policy),
        TEST(a_refund_gives_back_its_own_admission_once),
        TEST(a_refund_of_a_name_that_was_pushed_out_says_that_it_cannot_tell),
        TEST(forget_says_whether_anything_counted_against_the_subject),
        TEST(a_clock_an_hour_ahead_does_not_lock_a_subject_out),
        TEST(a_refusal_and_a_repeated_subject_take_one_round_trip),
        TEST(bad_arguments_name_their_cause_and_store_nothing),
        TEST(a_peek_changes_nothing_whatever_its_clock_or_rules),
        TEST(a_lost_subject_starts_afresh),
    };
    return RUN_TESTS(tests, 3);
}
