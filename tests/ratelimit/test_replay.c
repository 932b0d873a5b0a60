/* `limit replay` on logs as servers write them. */
#include "generated_log.h"

#include <harness/shell.h>

#include <stdio.h>
#include <string.h>

#define REPLAY "caskit limit replay --timeout 20s --rule "
#define REPLAY_GENERATED REPLAY GENERATED_RULE
#define KEYS " --client-key request.client --time-key ts"
#define LINE(client, time) client " - - [01/Mar/2024:" time " +0000] \"GET /\" 200 5\n"

static size_t write_generated(const generated_log *log, log_style style) {
    write_log(log, style, "log");
    size_t refused = write_verdicts(log, "verdicts");
    assert_in_range(refused, 100, GENERATED_REQUESTS / 2);
    return refused;
}

/* Every verdict is the model's, and the summary comes first, with no warning before it. */
static void assert_agrees(const char *command, size_t refused) {
    const shell_result *result = shell("%s | cmp - verdicts", command);
    assert_prints(result, 0, "");
    char summary[64];
    int size = snprintf(summary, sizeof summary, "refused %zu of %d ", refused, GENERATED_REQUESTS);
    assert_memory_equal(result->err, summary, (size_t)size);
    assert_null(strstr(result->err, "caskit:"));
}

static void every_format_gives_the_models_verdicts(void **state) {
    generated_log log = generate_log();
    for (log_style style = STYLE_COMBINED; style <= STYLE_JSON_EPOCH; style++) {
        assert_agrees(style < STYLE_JSON_ISO ? REPLAY_GENERATED " log"
                                             : REPLAY_GENERATED " log" KEYS,
                      write_generated(&log, style));
    }
}

static void a_shuffled_log_is_judged_by_time_and_printed_in_its_order(void **state) {
    generated_log log = generate_log();
    size_t refused = write_generated(&log, STYLE_COMBINED);
    shuffle_log(&log);
    write_generated(&log, STYLE_COMBINED);
    assert_agrees(REPLAY_GENERATED " log", refused);
    assert_agrees(REPLAY_GENERATED " <log", refused);
    assert_agrees(REPLAY_GENERATED " <(head -700 log) <(tail -n +701 log)", refused);
}

static void rotated_files_may_come_newest_first(void **state) {
    generated_log log = generate_log();
    size_t refused = write_generated(&log, STYLE_COMBINED);
    const shell_result *result = shell("split -dl 500 log part; gzip part00; " REPLAY_GENERATED
                                       " part02 part01 part00.gz >out; grep -c refused out");
    char count[24];
    snprintf(count, sizeof count, "%zu\n", refused);
    assert_prints(result, 0, count);
    assert_prints(shell("cat part02 part01 <(zcat part00) | cut -d' ' -f1 | cmp - <(cut -f2 out)"),
                  0, "");
}

static void compression_and_leading_nuls_change_nothing(void **state) {
    generated_log log = generate_log();
    size_t refused = write_generated(&log, STYLE_COMBINED);
    assert_agrees("zstd <log | " REPLAY_GENERATED, refused);
    assert_agrees("{ head -c 100000 /dev/zero; cat log; } | " REPLAY_GENERATED, refused);
    /* More NULs than one batch holds. */
    assert_agrees("truncate -s 20M holed; cat log >>holed; " REPLAY_GENERATED " holed", refused);
}

static void a_pipe_is_put_in_order_until_it_pauses(void **state) {
    const char *lines = LINE("a", "10:00:30") LINE("a", "10:00:00") LINE("a", "10:00:15");
    const shell_result *result = shell("printf '%s' >log; cat log | " REPLAY "1/10s", lines);
    assert_prints(result, 0, "allowed\ta\nallowed\ta\nallowed\ta\n");
    assert_null(strstr(result->err, "out of order"));

    result =
        shell("{ head -1 log; for i in $(seq 2000); do [ -s out ] && break; sleep 0.01; done; "
              "tail -2 log; echo '" LINE("b", "09:00:00") "'; } | " REPLAY "1/10s >out; cat out");
    assert_prints(result, 0, "allowed\ta\nrefused\ta\nrefused\ta\nallowed\tb\n");
    assert_contains(result->err, "too far out of order: 2 requests");
}

static void a_pipe_that_never_pauses_is_still_answered(void **state) {
    assert_prints(shell("{ for i in $(seq 1000); do [ -s out ] && break; printf '%s'; sleep 0.02; "
                        "done; cp out early; } | " REPLAY "1/1s >out; head -1 early",
                        LINE("a", "10:00:00")),
                  0, "allowed\ta\n");
}

static void fractions_of_a_second_count(void **state) {
    assert_prints(shell("printf '{\"c\":7,\"t\":%%s}\\n' 1709294400.9 1709294401.899 1709294401.9 "
                        "| " REPLAY "1/1s --client-key c --time-key t"),
                  0, "allowed\t7\nrefused\t7\nallowed\t7\n");
}

static void calendar_rules_and_bans_count_and_concurrency_is_refused(void **state) {
    shell("printf '%s' >log", LINE("a", "22:00:00") LINE("a", "22:59:59") LINE("a", "23:00:00"));
    assert_prints(shell(REPLAY "1/calendar-day@Europe/Paris log"), 0,
                  "allowed\ta\nrefused\ta\nallowed\ta\n");
    assert_prints(shell(REPLAY "'1/1h ban 1m' log"), 0, "allowed\ta\nrefused\ta\nrefused\ta\n");
    assert_warns(shell(REPLAY "'3 concurrent' log"), 2, "when each call ended");
}

static void every_unreadable_line_is_reported_with_its_cause(void **state) {
    const shell_result *result = shell(
        "{ seq 500; printf '%s'; echo '{}'; } >log; " REPLAY "1/1s log", LINE("a", "10:00:00"));
    assert_prints(result, 0, "allowed\ta\n");
    assert_contains(result->err, "log: skipped line 10: it does not begin with CLIENT");
    assert_contains(result->err, "log: skipped lines 11 to 500: it does not begin with CLIENT");
    assert_contains(result->err, "log: skipped line 502: it is JSON; name its fields");
    assert_contains(result->err, "lines skipped: 501");
}

static void bad_input_gives_no_summary(void **state) {
    const shell_result *result =
        shell("printf '%s' >one; gzip <one | head -c -9 >two; " REPLAY "1/1s one two",
              LINE("a", "10:00:00"));
    assert_prints(result, 2, "allowed\ta\nrefused\ta\n");
    assert_contains(result->err, "stopped after printing 2 verdicts");
    assert_null(strstr(result->err, "requests"));
    assert_prints(shell(REPLAY "1/1s one missing"), 2, "");
}

static void json_needs_both_keys(void **state) {
    assert_warns(shell(REPLAY "1/1s --time-key ts"), 2, "needs both");
    assert_warns(shell("echo '{\"ip\":\"a\"}' | " REPLAY "1/1s" KEYS), 2,
                 "line 1: its 'request.client' is missing");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_format_gives_the_models_verdicts),
        TEST(a_shuffled_log_is_judged_by_time_and_printed_in_its_order),
        TEST(rotated_files_may_come_newest_first),
        TEST(compression_and_leading_nuls_change_nothing),
        TEST(a_pipe_is_put_in_order_until_it_pauses),
        TEST(a_pipe_that_never_pauses_is_still_answered),
        TEST(fractions_of_a_second_count),
        TEST(calendar_rules_and_bans_count_and_concurrency_is_refused),
        TEST(every_unreadable_line_is_reported_with_its_cause),
        TEST(bad_input_gives_no_summary),
        TEST(json_needs_both_keys),
    };
    return RUN_TESTS(tests, 3);
}
