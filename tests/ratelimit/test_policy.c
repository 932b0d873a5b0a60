/* Policies, and the HTTP fields that describe them. */
#include "limiter_case.h"

#include <caskit/ratelimit_headers.h>

#include <inttypes.h>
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

/* Each rule as "LABEL:LIMIT:WINDOW_MS:SHADOW ". */
static const char *parsed(const char *text) {
    static char rules[1024];
    caskit_ratelimit_policy *policy;
    assert_ok(caskit_ratelimit_policy_parse(&policy, text, &fixture.error));
    caskit_ratelimit_rule rule = CASKIT_RATELIMIT_RULE();
    char *end = rules;
    for (size_t i = 0; caskit_ratelimit_policy_rule(policy, i, &rule, NULL) == CASKIT_OK; i++) {
        end += sprintf(end, "%s:%" PRIu64 ":%" PRIu64 ":%" PRIu64 " ", rule.label, rule.limit,
                       rule.window_ms, rule.shadow);
    }
    caskit_ratelimit_policy_free(policy);
    return rules;
}

static void rules_are_read_as_other_limiters_spell_them(void **state) {
    static const char *const cases[][2] = {
        {"3/minute", ":3:60000:0 "},
        {"3 per hour", ":3:3600000:0 "},
        {"3 PER 2 Hours", ":3:7200000:0 "},
        {"3persecond", ":3:1000:0 "},
        {"3 requests per min", ":3:60000:0 "},
        {"3r/s", ":3:1000:0 "},
        {"rate=30r/m", "rate:30:60000:0 "},
        {"3/2days", ":3:172800000:0 "},
        {"3/m", ":3:60000:0 "},
        {"3/ms", ":3:1:0 "},
        {"3/1h30m", ":3:5400000:0 "},
        {"3 / 1 day 1 ms", ":3:86400001:0 "},
        {"3/week", ":3:604800000:0 "},
        {"3/month", ":3:2592000000:0 "},
        {"3/year", ":3:31104000000:0 "},
        {"0/1m", ":0:60000:0 "},
        {"1/second; 2/day|3/h\r\n", "1/second:1:1000:0 2/day:2:86400000:0 3/h:3:3600000:0 "},
        {"a=1/s;b=2/m", "a:1:1000:0 b:2:60000:0 "},
        {"trial=50/1m shadow, 9/s", "trial:50:60000:1 9/s:9:1000:0 "},
        {"50 per minute shadow", "50 per minute:50:60000:1 "},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_contains(parsed(cases[i][0]), cases[i][1]);
    }
}

static void released_labels_keep_their_meaning(void **state) {
    assert_string_equal(parsed("a;b|c=1/1s"), "a;b|c:1:1000:0 ");
    assert_string_equal(parsed("3 per day shadow = 01 / 1s"), "3 per day shadow:1:1000:0 ");
}

static void a_bad_rule_names_its_fault(void **state) {
    static const char *const cases[][2] = {
        {"", "not a rule"},
        {"100", "not a rule"},
        {"-1/1s", "not a rule"},
        {"1/1s,", "not a rule"},
        {"1000000000001/1s", "limit"},
        {"1/0s", "window"},
        {"1/", "not a duration"},
        {"1/fortnight", "not a duration"},
        {"1/1.5h", "not a duration"},
        {"1/30m1h", "not a duration"},
        {"1/1m1m", "not a duration"},
        {"1/1h m", "not a duration"},
        {"1/h30m", "not a duration"},
        {"1/1mshadow", "not a duration"},
        {"1/36525d1ms", "over 100 years"},
        {"1/99999999999999999999s", "over 100 years"},
        {"1,000/day", "not a rule"},
        {"1/s;", "not a rule"},
        {"shadow", "not a rule"},
        {"3/M", "could mean minutes or months"},
        {"3/60", "could mean seconds or another unit; add one, as in 60s"},
        {"3/1h30", "ambiguous"},
        {"5/1s;m=9/1m", "could mean one label, or a rule and then a label"},
        {"3/second;day=9/day", "could mean one label, or a rule and then a label"},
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
                        "RateLimit: \"minute\";r=0;t=17;a=0;w=17\n"
                        "Retry-After: 17\n");
    assert_null(strstr(fields(&api, limiter_hit(&api, 121), CASKIT_RATELIMIT_HEADERS_X), "Retry"));
    limiter_close(&api);
}

static void a_limit_of_0_refuses_for_ever_whatever_was_spent(void **state) {
    limiter_case api;
    limiter_open(&api, "0/1m", NULL);
    for (int spent = 0; spent < 2; spent++) {
        limiter_set_policy(&api, "9/1m,blocked=0/1m");
        caskit_ratelimit_decision decision = limiter_hit(&api, 1);
        assert_false(decision.allowed);
        assert_int_equal(decision.retry_after_ms, CASKIT_RATELIMIT_NEVER);
        assert_int_equal(decision.rule_reset_ms[1], 0);
        assert_string_equal(
            fields(&api, decision, CASKIT_RATELIMIT_HEADERS_IETF | CASKIT_RATELIMIT_HEADERS_X),
            "RateLimit-Policy: \"9/1m\";q=9;w=60, \"blocked\";q=0;w=60\n"
            "RateLimit: \"blocked\";r=0;a=0\nX-RateLimit-Limit: 0\nX-RateLimit-Remaining: 0\n");
        limiter_set_policy(&api, "9/1m");
        assert_int_equal(limiter_hit(&api, 1).remaining, 8 - spent);
    }
    limiter_close(&api);
}

static void shadow_rules_are_in_no_field(void **state) {
    const uint32_t both = CASKIT_RATELIMIT_HEADERS_IETF | CASKIT_RATELIMIT_HEADERS_X;
    limiter_case api;
    limiter_open(&api, "trial=1/1h shadow,real=5/1m", NULL);
    assert_string_equal(
        fields(&api, limiter_hit(&api, 2), both),
        "RateLimit-Policy: \"real\";q=5;w=60\nRateLimit: \"real\";r=3;t=60;a=3;w=60\n"
        "X-RateLimit-Limit: 5\nX-RateLimit-Remaining: 3\nX-RateLimit-Reset: 60\n");
    limiter_set_policy(&api, "trial=1/1h shadow");
    assert_string_equal(fields(&api, limiter_hit(&api, 1), both), "");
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
                    "RateLimit: \"\\\";q=1, \\\\\";r=0;t=1;a=0;w=1\n");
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

static void an_address_has_the_subject_of_its_network(void **state) {
    static const char *const cases[][2] = {
        {"192.0.2.7", "192.0.2.7"},
        {"192.0.2.7:8080", "192.0.2.7"},
        {"::ffff:192.0.2.7", "192.0.2.7"},
        {"[::FFFF:c000:207]:443", "192.0.2.7"},
        {"64:ff9b::192.0.2.7", "192.0.2.7"},
        {"2001:db8::1", "2001:db8::/64"},
        {"[2001:0DB8:0:0:ffff:ffff:ffff:ffff]", "2001:db8::/64"},
        {"2001:db8:0:1::1", "2001:db8:0:1::/64"},
        {"ffff:ffff:ffff:ffff:1:2:3:4", "ffff:ffff:ffff:ffff::/64"},
        {"fe80::1%eth0", "fe80::/64"},
        {"::1", "::1"},
    };
    char subject[CASKIT_RATELIMIT_ADDRESS_SUBJECT_SIZE];
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_ok(
            caskit_ratelimit_address_subject(subject, CASKIT_STR(cases[i][0]), &fixture.error));
        assert_string_equal(subject, cases[i][1]);
    }
}

static void other_text_is_no_address(void **state) {
    char too_long[200];
    memset(too_long, '1', sizeof too_long);
    const caskit_bytes cases[] = {
        {NULL, 0},
        {NULL, 1},
        {"192.0.2.7\0x", 11},
        {too_long, sizeof too_long},
        CASKIT_STR("unix:"),
        CASKIT_STR("shop:42"),
        CASKIT_STR("192.0.2.7:"),
        CASKIT_STR("192.0.2.7%x"),
        CASKIT_STR("[::1"),
        CASKIT_STR("[::1]x"),
        CASKIT_STR("192.0.2.7, 10.0.0.1"),
    };
    char subject[CASKIT_RATELIMIT_ADDRESS_SUBJECT_SIZE];
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_int_equal(caskit_ratelimit_address_subject(subject, cases[i], NULL),
                         CASKIT_INVALID_ARGUMENT);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(rules_are_read_with_and_without_labels),
        TEST(rules_are_read_as_other_limiters_spell_them),
        TEST(released_labels_keep_their_meaning),
        TEST(a_bad_rule_names_its_fault),
        TEST(a_refusal_has_the_fields_of_the_draft),
        TEST(a_limit_of_0_refuses_for_ever_whatever_was_spent),
        TEST(shadow_rules_are_in_no_field),
        TEST(retry_after_is_rounded_up_and_then_passes),
        TEST(no_label_breaks_out_of_its_quotes),
        TEST(an_address_has_the_subject_of_its_network),
        TEST(other_text_is_no_address),
    };
    return RUN_TESTS(tests, 1);
}
