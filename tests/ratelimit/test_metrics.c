/* The metrics of a client and its limiters. */
#include "limiter_case.h"

#include <caskit/metrics.h>

#include <caskit-private/commands.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DECISIONS "caskit_ratelimit_decisions_total{"
#define SERIES(limiter, rule, result)                                                              \
    DECISIONS "limiter=\"" limiter "\",rule=\"" rule "\",result=\"" result "\"}"
#define DURATION "caskit_client_call_duration_seconds"
#define REPLACED "\xef\xbf\xbd"

typedef struct matching_series {
    size_t count;
    uint64_t sum;
} matching_series;

/* The series that begin with `prefix`. It asserts nothing, so that any thread may call it. */
static matching_series matching(const caskit_client *client, const char *prefix) {
    matching_series found = {0};
    char *text;
    caskit_metrics_text(&text, client, NULL);
    char *rest = text;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (strncmp(line, prefix, strlen(prefix)) == 0) {
            found.count++;
            found.sum += strtoull(strrchr(line, ' '), NULL, 10);
        }
    }
    caskit_metrics_free(text);
    return found;
}

static uint64_t value_of(const caskit_client *client, const char *series) {
    matching_series found = matching(client, series);
    assert_int_equal(found.count, 1);
    return found.sum;
}

/* A limit of 0 needs no write, which keeps many hits quick. */
static bool hit_blocked(caskit_client *client, const char *name, const char *label) {
    caskit_ratelimit *limiter = NULL;
    caskit_ratelimit_policy *policy = NULL;
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    bool failed = caskit_ratelimit_open(&limiter, client, name, NULL, NULL) ||
                  caskit_ratelimit_policy_new(&policy, NULL) ||
                  caskit_ratelimit_policy_add(policy, label, 0, 1000, NULL) ||
                  caskit_ratelimit_hit(limiter, policy, CASKIT_STR("user"), 1, &decision, NULL);
    caskit_ratelimit_policy_free(policy);
    caskit_ratelimit_close(limiter);
    return !failed;
}

static void each_hit_counts_once_under_its_tightest_rule(void **state) {
    limiter_case api;
    limiter_open(&api, "trial=1/1m shadow,day=99/1d,minute=3/1m",
                 &CASKIT_RATELIMIT_OPTIONS(.remember_refusal_ms = 100));
    assert_int_equal(limiter_count_allowed(&api, 8), 3);
    limiter_peek(&api, 1);
    limiter_close(&api);
    require(hit_blocked(api.client, "login", "minute"));
    assert_int_equal(value_of(api.client, SERIES("api", "minute", "allowed")), 3);
    assert_int_equal(value_of(api.client, SERIES("api", "minute", "refused")), 5);
    assert_int_equal(value_of(api.client, SERIES("api", "trial", "shadow_refused")), 7);
    assert_int_equal(value_of(api.client, SERIES("api", "", "failed_open")), 0);
    assert_int_equal(value_of(api.client, SERIES("login", "minute", "refused")), 1);
    assert_int_equal(matching(api.client, DECISIONS).sum, 16);
    assert_int_equal(matching(fixture.client, DECISIONS).count, 0);
}

static void each_part_of_a_call_counts_under_its_own_limiter(void **state) {
    limiter_case api;
    limiter_open(&api, "user=2/1m", NULL);
    caskit_ratelimit *site;
    caskit_ratelimit_policy *everyone;
    assert_ok(caskit_ratelimit_open(&site, api.client, "site", NULL, &fixture.error));
    assert_ok(caskit_ratelimit_policy_parse(&everyone, "all=9/1m,trial=1/1m shadow", NULL));
    const caskit_ratelimit_part parts[] = {
        CASKIT_RATELIMIT_PART(.limiter = site, .policy = everyone, .subject = CASKIT_STR("all")),
        CASKIT_RATELIMIT_PART(.limiter = api.limiter, .policy = api.policy,
                              .subject = CASKIT_STR("user")),
    };
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    for (int i = 0; i < 5; i++) {
        assert_ok(caskit_ratelimit_hit_all(parts, COUNT(parts), &decision, &fixture.error));
    }
    assert_int_equal(value_of(api.client, SERIES("api", "user", "allowed")), 2);
    assert_int_equal(value_of(api.client, SERIES("api", "user", "refused")), 3);
    assert_int_equal(value_of(api.client, SERIES("site", "all", "allowed")), 2);
    assert_int_equal(value_of(api.client, SERIES("site", "all", "refused_elsewhere")), 3);
    assert_int_equal(value_of(api.client, SERIES("site", "trial", "shadow_refused")), 4);
    assert_int_equal(matching(api.client, DECISIONS).sum, 14);
    caskit_ratelimit_policy_free(everyone);
    caskit_ratelimit_close(site);
    limiter_close(&api);
}

static void answers_without_memcached_count_as_failed_open_or_closed(void **state) {
    caskit_client *client = test_client(NULL, NULL);
    server_kill(&fixture.servers[0]);
    limiter_case api;
    limiter_open_on(&api, client, "9/1m,small=5/1m",
                    &CASKIT_RATELIMIT_OPTIONS(.on_failure = CASKIT_RATELIMIT_ALLOW));
    assert_int_equal(limiter_count_allowed(&api, 2), 2);
    assert_false(limiter_hit(&api, 6).allowed);
    assert_false(limiter_hit(&api, 4).allowed);
    limiter_close(&api);
    limiter_open_on(&api, client, "9/1m",
                    &CASKIT_RATELIMIT_OPTIONS(.on_failure = CASKIT_RATELIMIT_REFUSE));
    assert_int_equal(limiter_count_allowed(&api, 3), 0);
    limiter_close(&api);
    assert_false(hit_blocked(client, "api", "fails"));
    assert_int_equal(value_of(client, SERIES("api", "", "failed_open")), 2);
    assert_int_equal(value_of(client, SERIES("api", "", "refused_locally")), 1);
    assert_int_equal(value_of(client, SERIES("api", "", "failed_closed")), 3);
    assert_int_equal(value_of(client, SERIES("api", "small", "refused")), 1);
    assert_int_equal(matching(client, DECISIONS).sum, 7);
    assert_int_equal(value_of(client, "caskit_client_errors_total"), 8);
}

static void decisions_after_a_loss_are_marked_and_counted(void **state) {
    caskit_client *client = test_client(NULL, NULL);
    limiter_case api;
    limiter_open_on(&api, client, "9/1h", NULL);
    assert_true(limiter_hit(&api, 1).after_loss && limiter_peek(&api, 1).after_loss);
    assert_int_equal(
        value_of(client,
                 "caskit_ratelimit_losses_total{limiter=\"api\",rule=\"\",result=\"after_loss\"}"),
        1);
    limiter_close(&api);
}

static void the_clients_counts_and_latency_are_there(void **state) {
    limiter_case api;
    limiter_open(&api, "9/1m", NULL);
    limiter_count_allowed(&api, 3);
    limiter_close(&api);
    ck_call call;
    caskit__call_begin(&call, api.client);
    test_clock_advance_ms(&api.clock, 25);
    caskit__call_renew(&call);
    assert_ok(caskit__call_end(&call, CASKIT_OK, NULL));
    caskit_counts counts = counts_of(api.client);
    assert_int_equal(value_of(api.client, "caskit_client_calls_total"), 4);
    assert_int_equal(value_of(api.client, "caskit_client_round_trips_total"), counts.round_trips);
    assert_int_equal(value_of(api.client, DURATION "_bucket{le=\"0.00005\"}"), 3);
    assert_int_equal(value_of(api.client, DURATION "_bucket{le=\"0.01\"}"), 3);
    assert_int_equal(value_of(api.client, DURATION "_bucket{le=\"0.025\"}"), 4);
    assert_int_equal(value_of(api.client, DURATION "_bucket{le=\"10\"}"), 4);
    assert_int_equal(value_of(api.client, DURATION "_bucket{le=\"+Inf\"}"), 4);
    assert_int_equal(value_of(api.client, DURATION "_count"), 4);
    assert_int_equal(matching(api.client, DURATION "_sum 0.025").count, 1);
}

/* scripts/check-metrics names a directory, and has promtool judge what is saved there. */
static void save_for_promtool(const caskit_client *client, const char *name) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): there is no other thread
    const char *directory = getenv("METRICS_DIRECTORY");
    char path[512];
    snprintf(path, sizeof path, "%s/%s.prom", directory ? directory : ".", name);
    char *text;
    assert_ok(caskit_metrics_text(&text, client, &fixture.error));
    FILE *file = fopen(path, "we");
    require(file && fputs(text, file) >= 0 && fclose(file) == 0);
    caskit_metrics_free(text);
}

static void any_name_becomes_a_valid_label(void **state) {
    static const char *const cases[][2] = {
        {"a\"} 1\n\\", "a\\\"} 1" REPLACED "\\\\"},
        {"caf\xc3\xa9 \xe2\x82\xac \xf0\x9f\x94\x91", "caf\xc3\xa9 \xe2\x82\xac \xf0\x9f\x94\x91"},
        {"caf\xe9", "caf" REPLACED},
        {"long \xc0\xaf", "long " REPLACED REPLACED},
        {"half \xed\xa0\x80", "half " REPLACED REPLACED REPLACED},
        {"high \xf4\x90\x80\x80", "high " REPLACED REPLACED REPLACED REPLACED},
    };
    save_for_promtool(fixture.client, "unused");
    char series[300];
    for (size_t i = 0; i < COUNT(cases); i++) {
        require(hit_blocked(fixture.client, cases[i][0], "\"\\"));
        snprintf(series, sizeof series, SERIES("%s", "\\\"\\\\", "refused"), cases[i][1]);
        assert_int_equal(value_of(fixture.client, series), 1);
    }
    /* Names that give one label give one series, and a cut never splits a character. */
    char name[200];
    for (int i = 0; i < 2; i++) {
        snprintf(name, sizeof name, "%0127d\xc3\xa9%d", 0, i);
        require(hit_blocked(fixture.client, name, "r"));
    }
    snprintf(series, sizeof series, SERIES("%0127d", "r", "refused"), 0);
    assert_int_equal(value_of(fixture.client, series), 2);
    save_for_promtool(fixture.client, "names");
}

static void names_past_the_limits_are_counted_as_other(void **state) {
    char name[16];
    require(hit_blocked(fixture.client, "api", "(other)"));
    for (int i = 0; i < 200; i++) {
        snprintf(name, sizeof name, "n%d", i);
        require(hit_blocked(fixture.client, "api", name));
        require(hit_blocked(fixture.client, name, "r"));
    }
    assert_int_equal(value_of(fixture.client, SERIES("api", "n63", "refused")), 1);
    assert_int_equal(value_of(fixture.client, SERIES("api", "(other)", "refused")), 1 + 200 - 64);
    assert_int_equal(value_of(fixture.client, SERIES("n98", "r", "refused")), 1);
    assert_int_equal(value_of(fixture.client, SERIES("(other)", "r", "refused")), 200 - 99);
    matching_series all = matching(fixture.client, DECISIONS);
    assert_int_equal(all.sum, 401);
    assert_int_equal(all.count, 101 * 3 + (65 + 100) * 4);
    save_for_promtool(fixture.client, "limits");
}

static bool add_series_and_read(void *client, size_t index) {
    for (uint64_t i = 0; i < 40; i++) {
        char name[24];
        char label[24];
        snprintf(name, sizeof name, "%" PRIu64, i % 5);
        snprintf(label, sizeof label, "%" PRIu64, i);
        if (!hit_blocked(client, name, label) || matching(client, DECISIONS).sum <= i) {
            return false;
        }
    }
    return true;
}

static bool count_on_eight_threads(void *client, size_t index) {
    uint64_t before = matching(client, DECISIONS).sum;
    return race_threads(8, add_series_and_read, client) == 0 &&
           matching(client, DECISIONS).sum == before + 320 &&
           matching(client, DECISIONS).count == 5 * 3 + 40 * 4;
}

static void threads_lose_no_count_and_a_child_counts_on_its_own(void **state) {
    assert_int_equal(race_processes(2, count_on_eight_threads, fixture.client), 0);
    require(count_on_eight_threads(fixture.client, 0));
    assert_int_equal(race_processes(2, count_on_eight_threads, fixture.client), 0);
    assert_int_equal(matching(fixture.client, DECISIONS).sum, 320);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(each_hit_counts_once_under_its_tightest_rule),
        TEST(each_part_of_a_call_counts_under_its_own_limiter),
        TEST(answers_without_memcached_count_as_failed_open_or_closed),
        TEST(decisions_after_a_loss_are_marked_and_counted),
        TEST(the_clients_counts_and_latency_are_there),
        TEST(any_name_becomes_a_valid_label),
        TEST(names_past_the_limits_are_counted_as_other),
        TEST(threads_lose_no_count_and_a_child_counts_on_its_own),
    };
    return RUN_TESTS(tests, 1);
}
