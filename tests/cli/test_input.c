/* Lines in and fields out, seen through `limit replay`, which prints each line's first word. */
#include <harness/shell.h>

#define REST " - - [01/Mar/2024:10:00:00 +0000] \"GET /\" 200 5"
#define REPLAY " | caskit limit replay --rule 1/1s --timeout 20s"

static void a_mark_crlf_cr_and_a_missing_last_end_change_nothing(void **state) {
    assert_prints(shell("printf '\\xef\\xbb\\xbfa" REST "\\r\\n\\r\\na" REST "'" REPLAY), 0,
                  "allowed\ta\nrefused\ta\n");
    assert_prints(shell("printf 'a" REST "\\r\\ra" REST "\\r'" REPLAY), 0,
                  "allowed\ta\nrefused\ta\n");
    assert_prints(shell("printf '\\xef\\xbb\\xbf'" REPLAY), 0, "");
}

static void files_that_are_not_lines_are_named_for_what_they_are(void **state) {
    assert_warns(shell("echo 'a" REST "' | iconv -t UTF-16" REPLAY), 2, "UTF-16");
    assert_warns(shell("printf 'a" REST "\\rb" REST "\\n'" REPLAY), 2, "CR in its first line");
    assert_warns(shell("caskit limit replay --rule 1/1s ."), 2, "Is a directory");
}

static void a_line_over_the_limit_stops_after_those_before_it(void **state) {
    const shell_result *result = shell(
        "{ echo 'a" REST "'; head -c 65536 /dev/zero; printf '\\r\\n'; head -c 65537 /dev/zero; "
        "echo; echo 'b" REST "'; } >log; caskit limit replay --rule 1/1s log");
    assert_prints(result, 2, "allowed\ta\n");
    assert_contains(result->err, "line 3 is over the limit of 65536");
    assert_warns(shell("caskit limit replay --rule 1/1s /dev/zero"), 2, "line 1 is over");
}

static void lines_keep_their_numbers_across_batches(void **state) {
    assert_warns(shell("{ head -c 9000000 /dev/zero | tr '\\0' '\\n'; echo noise; }" REPLAY), 2,
                 "line 9000001:");
}

static void a_line_from_a_slow_pipe_is_answered_at_once(void **state) {
    assert_prints(shell("{ echo 'a" REST "'; for i in $(seq 1000); do [ -s out ] && break; "
                        "sleep 0.01; done; cp out early; }" REPLAY " >out; cat early"),
                  0, "allowed\ta\n");
}

static void any_bytes_stay_inside_their_field(void **state) {
    const char *line = "printf 'a\\t\\\\\"\\001\\xff\\xc3\\xa9\\xed\\xa0\\x80" REST "'";
    assert_prints(shell("%s" REPLAY, line), 0, "allowed\ta\\t\\\\\"\001\xff\xc3\xa9\xed\xa0\x80\n");
    assert_prints(shell("%s" REPLAY " --json", line), 0,
                  "{\"decision\":\"allowed\",\"client\":"
                  "\"a\\t\\\\\\\"\\u0001\\udcff\xc3\xa9\\udced\\udca0\\udc80\"}\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_mark_crlf_cr_and_a_missing_last_end_change_nothing),
        TEST(files_that_are_not_lines_are_named_for_what_they_are),
        TEST(a_line_over_the_limit_stops_after_those_before_it),
        TEST(lines_keep_their_numbers_across_batches),
        TEST(a_line_from_a_slow_pipe_is_answered_at_once),
        TEST(any_bytes_stay_inside_their_field),
    };
    return RUN_TESTS(tests, 1);
}
