/* Policies, and the HTTP fields that describe them. */
#include "limiter_case.h"

#include <caskit/ratelimit_headers.h>

#include <stdio.h>
#include <string.h>

static void rules_are_read_with_and_without_labels(void **state) {
    caskit_ratelimit_policy *policy;
    caskit_ratelimit_rule rule = CASKIT_RATELIMIT_RULE();
    assert_ok(caskit_ratelimit_policy_parse(&policy, "burst = 5/250ms, 100/1m", &fixture.error));
    assert_int_equal(caskit_ratelimit_policy_rule_count(policy), 2);
    assert_ok(caskit_ratelimit_policy_rule(policy, 0, &rule, &fixture.error));
    assert_string_equal(rule.label, "burst");
    assert_int_equal(rule.limit, 5);
    assert_int_equal(rule.window_ms, 250);
    assert_ok(caskit_ratelimit_policy_rule(policy, 1, &rule, &fixture.error));
    assert_string_equal(rule.label, "100/1m");
    assert_status(caskit_ratelimit_policy_rule(policy, 2, &rule, NULL), CASKIT_INVALID_ARGUMENT);
    caskit_ratelimit_policy_free(policy);
}

static void a_bad_rule_names_its_fault(void **state) {
    static const char *const cases[][2] = {
        {"", "not a rule"},
        {"100", "not a rule"},
        {"-1/1s", "not a rule"},
        {"1/1s,", "not a rule"},
        {"0/1s", "limit"},
        {"1000000000001/1s", "limit"},
        {"1/0s", "window"},
        {"1/minute", "not a duration"},
        {"=1/1s", "label"},
        {"a\r\nSet-Cookie: x=1/1s", "printable"},
        {"a=1/1s,a=2/1m", "two rules"},
        {"1/1s,2/1s,3/1s,4/1s,5/1s,6/1s,7/1s,8/1s,9/1s", "at most 8"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        caskit_ratelimit_policy *policy;
        assert_fails(caskit_ratelimit_policy_parse(&policy, cases[i][0], &fixture.error),
                     CASKIT_INVALID_ARGUMENT, cases[i][1]);
        assert_null(policy);
    }
}

static void append_field(void *text, const char *name, const char *value) {
    sprintf((char *)text + strlen(text), "%s: %s\n", name, value);
}

static const char *fields(const limiter_case *api, caskit_ratelimit_decision decision,
                          uint32_t styles) {
    static char text[4096];
    text[0] = '\0';
    assert_ok(caskit_ratelimit_headers(api->policy, &decision, styles, append_field, text,
                                       &fixture.error));
    return text;
}

static void a_refusal_has_the_fields_of_the_draft(void **state) {
    limiter_case api;
    limiter_open(&api, "minute=120/1m,day=5000/1d", NULL);
    assert_string_equal(
        fields(&api, limiter_hit(&api, 120), CASKIT_RATELIMIT_HEADERS_X),
        "X-RateLimit-Limit: 120\nX-RateLimit-Remaining: 0\nX-RateLimit-Reset: 60\n");
    test_clock_advance_ms(&api.clock, 43000);
    assert_string_equal(fields(&api, limiter_hit(&api, 1), CASKIT_RATELIMIT_HEADERS_IETF),
                        "RateLimit-Policy: \"minute\";q=120;w=60, \"day\";q=5000;w=86400\n"
                        "RateLimit: \"minute\";r=0;t=17\n"
                        "Retry-After: 17\n");
    assert_null(strstr(fields(&api, limiter_hit(&api, 121), CASKIT_RATELIMIT_HEADERS_X), "Retry"));
    limiter_close(&api);
}

static void retry_after_is_rounded_up_and_then_passes(void **state) {
    limiter_case api;
    limiter_open(&api, "1/1200ms", NULL);
    limiter_hit(&api, 1);
    assert_contains(fields(&api, limiter_hit(&api, 1), CASKIT_RATELIMIT_HEADERS_IETF),
                    "Retry-After: 2\n");
    test_clock_advance_ms(&api.clock, 1199);
    assert_contains(fields(&api, limiter_hit(&api, 1), CASKIT_RATELIMIT_HEADERS_IETF),
                    "Retry-After: 1\n");
    test_clock_advance_ms(&api.clock, 801);
    assert_true(limiter_hit(&api, 1).allowed);
    limiter_close(&api);
}

static void no_label_breaks_out_of_its_quotes(void **state) {
    limiter_case api;
    limiter_open(&api, "9/1s", NULL);
    assert_ok(caskit_ratelimit_policy_add(api.policy, "\";q=1, \\", 1, 1000, &fixture.error));
    assert_contains(fields(&api, limiter_hit(&api, 1), CASKIT_RATELIMIT_HEADERS_IETF),
                    "RateLimit: \"\\\";q=1, \\\\\";r=0;t=1\n");
    char widest[CASKIT_RATELIMIT_MAX_LABEL_SIZE + 1] = "";
    for (size_t i = 2; i < CASKIT_RATELIMIT_MAX_RULES; i++) {
        memset(widest, '"', sizeof widest - 1);
        widest[i] = '\\';
        assert_ok(caskit_ratelimit_policy_add(api.policy, widest, CASKIT_RATELIMIT_MAX_LIMIT,
                                              CASKIT_MAX_DURATION_MS, &fixture.error));
    }
    assert_contains(fields(&api, limiter_hit(&api, 1), CASKIT_RATELIMIT_HEADERS_IETF),
                    "\\\"\";q=1000000000000;w=3155760000\n");
    limiter_close(&api);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(rules_are_read_with_and_without_labels),
        TEST(a_bad_rule_names_its_fault),
        TEST(a_refusal_has_the_fields_of_the_draft),
        TEST(retry_after_is_rounded_up_and_then_passes),
        TEST(no_label_breaks_out_of_its_quotes),
    };
    return RUN_TESTS(tests, 1);
}
