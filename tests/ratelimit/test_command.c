#include <harness/shell.h>

static void hit_prints_the_decision_and_exits_by_it(void **state) {
    assert_prints(shell("caskit limit hit api u --rule 2/1h --rule day=9/1d"), 0,
                  "allowed\t1\t0\n");
    assert_prints(shell("caskit limit peek api u --rule 2/1h"), 0, "allowed\t1\t0\n");
    assert_prints(shell("caskit limit hit api u --rule 2/1h --json"), 0,
                  "{\"decision\":\"allowed\",\"remaining\":0,\"retry_after_ms\":0,"
                  "\"degraded\":false,\"rule\":\"2/1h\"}\n");
    assert_prints(shell("caskit limit hit api u --rule 2/1h | cut -f1,2"), 1, "refused\t0\n");
    assert_prints(shell("caskit limit reset api u"), 0, "");
    assert_warns(shell("caskit limit reset api u"), 1, "no such subject: 'u'");
    assert_prints(shell("caskit limit hit api u --rule 2/1h --cost 3"), 1, "refused\t2\tnever\n");
}

static void a_ticket_settles_renews_and_releases(void **state) {
    const char *rules = "--rule 1000/calendar-month@Europe/Paris --rule '1 concurrent'";
    assert_prints(shell("t=$(caskit limit hit api u %s --cost 400 --ticket | cut -f4); "
                        "caskit limit hit api u %s; caskit limit renew api u $t; "
                        "caskit limit release api u $t; caskit limit renew api u $t 2>&-; echo $?; "
                        "caskit limit settle api other $t 0 2>&-; echo $?; "
                        "caskit limit settle api u $t 30; caskit limit settle api u $t 30; "
                        "caskit limit peek api u --rule 1000/calendar-month@Europe/Paris",
                        rules, rules),
                  0, "refused\t0\t1000\n1\n2\nallowed\t970\t0\n");
    assert_contains(shell("caskit limit hit api u %s --json", rules)->out, ",\"ticket\":\"");
    assert_warns(shell("caskit limit hit api u --rule 1/calendar-day@Nowhere"), 2, "time zone");
}

static void charge_block_and_wait_do_as_they_say(void **state) {
    assert_prints(shell("caskit limit charge api u --rule 10/1h --cost 25"), 0, "allowed\t0\t0\n");
    assert_int_equal(shell("caskit limit hit api u --rule 10/1h --wait 10s")->exit_code, 1);
    assert_prints(shell("caskit limit block api v 15m"), 0, "");
    assert_contains(shell("caskit limit hit api v --rule 10/1h --json")->out, "\"blocked\":true");
    assert_prints(shell("caskit limit reset api v; caskit limit hit api v --rule 10/1h --losses"),
                  0, "allowed\t9\t0\ttrue\n");
    int64_t began_us = monotonic_us();
    assert_prints(
        shell("for i in 1 2 3; do caskit limit hit api w --rule 1/150ms --wait 10s; done"), 0,
        "allowed\t0\t0\nallowed\t0\t0\nallowed\t0\t0\n");
    assert_true(monotonic_us() - began_us >= 299000);
}

static void a_limit_of_0_always_refuses(void **state) {
    assert_prints(shell("caskit limit hit api u --rule 0/1m"), 1, "refused\t0\tnever\n");
}

static void a_shadow_rule_is_reported_and_changes_no_answer(void **state) {
    const char *rules = "--shadow-rule 'a=1/hour;b\"=0/hour' --rule 5/hour";
    const shell_result *result = shell("caskit limit hit api u %s", rules);
    assert_prints(result, 0, "allowed\t4\t0\n");
    assert_string_equal(result->err, "caskit: shadow rule 'b\"' would have refused\n");
    assert_prints(shell("caskit limit peek api u %s --json", rules), 0,
                  "{\"decision\":\"allowed\",\"remaining\":4,\"retry_after_ms\":0,\"degraded\":"
                  "false,\"rule\":\"5/hour\",\"shadow_refusals\":[\"a\",\"b\\\"\"]}\n");
    assert_prints(shell("caskit limit hit api u --shadow-rule 1/1h"), 0, "allowed\t0\t0\n");
    assert_prints(shell("caskit limit hit api u --shadow-rule 1/1h --headers --json"), 0, "{}\n");
}

static void the_journal_option_is_accepted_and_changes_nothing(void **state) {
    const char *hit = "caskit limit hit api u --rule 3/1h";
    assert_prints(shell("%s --journal", hit), 0, "allowed\t2\t0\n");
    const server *holder = server_with("ck::limit:api:u");
    uint64_t swaps = server_stat(holder, "cas_hits");
    assert_prints(shell("%s --journal --id r1", hit), 0, "allowed\t1\t0\n");
    assert_int_equal(server_stat(holder, "cas_hits"), swaps + by_transport(0, 1));
    assert_prints(shell("%s", hit), 0, "allowed\t0\t0\n");
    assert_int_equal(shell("caskit limit peek api u --rule 3/1h --journal")->exit_code, 1);
    assert_prints(shell("caskit limit refund api u r1 --journal"), 0, "1\n");
    assert_prints(shell("caskit limit reset api u --journal; %s --journal", hit), 0,
                  "allowed\t2\t0\n");
}

static void refund_gives_back_a_hit_with_an_id(void **state) {
    assert_prints(shell("caskit limit hit api u --rule 5/1h --cost 4 --id r1"), 0,
                  "allowed\t1\t0\n");
    assert_prints(shell("caskit limit refund api u r1"), 0, "4\n");
    assert_prints(shell("caskit limit refund api u r1"), 1, "0\n");
    shell("for i in {1..33}; do caskit limit hit api u --rule 99/1h --id r$i; done");
    assert_warns(shell("caskit limit refund api u r1"), 4, "only the last 32 names");
}

static void headers_are_printed_as_lines(void **state) {
    assert_prints(
        shell("caskit limit hit api u --rule 'a\"b=120/1m' --headers"), 0,
        "RateLimit-Policy: \"a\\\"b\";q=120;w=60\nRateLimit: \"a\\\"b\";r=119;t=60;a=119;w=60\n");
}

static void an_ipv6_network_is_one_subject(void **state) {
    assert_prints(shell("caskit limit subject 2001:db8::7"), 0, "2001:db8::/64\n");
    assert_warns(shell("caskit limit subject ann"), 2, "not an IPv4 or IPv6 address");
    const shell_result *result =
        shell("printf '%%s - - [10/Oct/2024:13:55:36 +0000] \"GET /\" 200 5\\n' "
              "2001:db8::1 2001:db8::2 2001:db8::3 2001:db8:0:1::1 "
              "192.0.2.7 ::ffff:192.0.2.7 192.0.2.7 >log; caskit limit replay --rule 2/1m log");
    assert_contains(result->err, "refused 0 of 7");
    assert_contains(result->err, "the clients are 3\n");
    assert_prints(shell("caskit limit replay --rule 2/1m --by-network log"), 0,
                  "allowed\t2001:db8::1\nallowed\t2001:db8::2\nrefused\t2001:db8::3\n"
                  "allowed\t2001:db8:0:1::1\n"
                  "allowed\t192.0.2.7\nallowed\t::ffff:192.0.2.7\nrefused\t192.0.2.7\n");
}

static void a_failure_is_an_error_unless_an_answer_is_chosen(void **state) {
    const char *hit = "caskit limit hit api u --rule 5/1s --servers $PWD/nothing";
    assert_warns(shell("%s", hit), 3, "/nothing: No such file");
    assert_warns(shell("%s --on-failure allow", hit), 0, "degraded");
    assert_contains(shell("%s --on-failure allow --json", hit)->out, "\"remaining\":null");
    assert_prints(shell("%s --on-failure allow --cost 6", hit), 1, "refused\t0\tnever\n");
    assert_prints(shell("%s --on-failure refuse", hit), 1, "refused\t0\t1000\n");
}

static void wrong_usage_exits_2_and_names_the_cause(void **state) {
    assert_warns(shell("caskit limit hit api u"), 2, "--rule");
    assert_warns(shell("caskit limit hit api u --rule 3/M"), 2, "minutes or months");
    assert_warns(shell("caskit limit hit api u --rule 5/1w"), 2, "'1w' is not a duration");
    assert_warns(shell("caskit limit hit api u --rule 5/1m --cost -1"), 2, "--cost");
    assert_warns(shell("caskit limit hit api u --rule 5/1m --on-failure maybe"), 2, "maybe");
}

#define LOG_LINE(client, time) client " - - [" time "] \"GET / HTTP/1.1\" 200 5"

static void replay_judges_at_the_logs_own_times(void **state) {
    const shell_result *result =
        shell("printf '%%s\\r\\n' '%s' '%s' '' 'noise' '%s' '%s' '%s' | "
              "caskit limit replay --rule 1/10s",
              LOG_LINE("a", "01/Mar/2024:10:00:00 +0000"),
              LOG_LINE("a", "01/Mar/2024:15:30:09 +0530"), /* 9 s later. */
              LOG_LINE("b", "01/Mar/2024:10:00:10 +0000"),
              LOG_LINE("a", "01/Mar/2024:10:00:08 +0000"), /* Late, and judged at its time. */
              LOG_LINE("b", "01/Mar/2024:03:00:19 -0700"));
    assert_prints(result, 0, "allowed\ta\nrefused\ta\nallowed\tb\nrefused\ta\nrefused\tb\n");
    assert_contains(result->err, "skipped line 4");
    assert_contains(result->err, "refused 3 of 5 requests (60.00%), from 2 of 2 clients");
    assert_contains(result->err, "2         3  a\n");
}

static void replay_says_what_each_shadow_rule_would_have_refused(void **state) {
    const char *a = LOG_LINE("a", "01/Mar/2024:10:00:00 +0000");
    const shell_result *result =
        shell("printf '%%s\\n' '%s' '%s' '%s' '%s' | caskit limit replay --rule 2/1m "
              "--shadow-rule tight=1/1m --shadow-rule loose=3/1m",
              a, a, a, LOG_LINE("b", "01/Mar/2024:10:00:00 +0000"));
    assert_prints(result, 0, "allowed\ta\nallowed\ta\nrefused\ta\nallowed\tb\n");
    assert_contains(result->err, "'tight' would have refused 2 of 4 requests (50.00%), from 1 of 2 "
                                 "clients (50.00%); 1 of those requests were allowed\n");
    assert_contains(result->err, "'loose' would have refused 0 of 4");
}

static void replay_refuses_a_file_that_is_no_log(void **state) {
    assert_warns(shell("echo '{\"ip\":1}' | caskit limit replay --rule 1/1s"), 2, "no line is in");
    assert_warns(shell("caskit limit replay --rule 1/1s missing.log"), 2, "missing.log");
    assert_prints(shell("caskit limit replay --rule 1/1s"), 0, "");
}

static void replay_needs_no_server(void **state) {
    const char *line = LOG_LINE("a", "01/Mar/2024:10:00:00 +0000");
    assert_prints(
        shell("printf '%%s\\n' '%s' '%s' | caskit limit replay --rule 1/1m --servers $PWD/none",
              line, line),
        0, "allowed\ta\nrefused\ta\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(hit_prints_the_decision_and_exits_by_it),
        TEST(a_ticket_settles_renews_and_releases),
        TEST(charge_block_and_wait_do_as_they_say),
        TEST(a_limit_of_0_always_refuses),
        TEST(a_shadow_rule_is_reported_and_changes_no_answer),
        TEST(the_journal_option_is_accepted_and_changes_nothing),
        TEST(refund_gives_back_a_hit_with_an_id),
        TEST(headers_are_printed_as_lines),
        TEST(an_ipv6_network_is_one_subject),
        TEST(a_failure_is_an_error_unless_an_answer_is_chosen),
        TEST(wrong_usage_exits_2_and_names_the_cause),
        TEST(replay_judges_at_the_logs_own_times),
        TEST(replay_says_what_each_shadow_rule_would_have_refused),
        TEST(replay_refuses_a_file_that_is_no_log),
        TEST(replay_needs_no_server),
    };
    return RUN_TESTS(tests, 3);
}
