/* `caskit bloom`, `caskit dedup` and the examples. */
#include "filter_case.h"

#include <harness/shell.h>
#include <harness/storm.h>

#include <stdlib.h>
#include <string.h>

static void add_and_check_answer_each_item(void **state) {
    assert_warns(shell("caskit bloom add f a"), 4, "does not exist");
    assert_prints(shell("for i in 1 2; do caskit bloom create f --capacity 100 || exit; done"), 0,
                  "");
    assert_warns(shell("caskit bloom create f --capacity 100 --fixed"), 3, "growing, not fixed");
    assert_prints(shell("caskit bloom add f a b a"), 0, "new\nnew\nseen\n");
    assert_prints(shell("printf 'b\\r\\n\\nc' | caskit bloom add f"), 0, "seen\nnew\nnew\n");
    assert_prints(shell("caskit bloom check f '' c"), 0, "present\npresent\n");
    assert_prints(shell("caskit bloom check f d --json"), 1,
                  "{\"answer\":\"absent\",\"item\":\"d\"}\n");
    assert_prints(shell("caskit bloom info f | grep -E '^(kind|error_rate|est|over)'"), 0,
                  "kind\tgrowing\nerror_rate\t0.01\nestimated_items\t4\nover_full\tfalse\n");
    assert_contains(shell("caskit bloom info f --json")->out,
                    "{\"kind\":\"growing\",\"capacity\":100,\"error_rate\":0.01,\"window_ms\":0,");
}

static void save_load_and_drop_round_trip(void **state) {
    shell("caskit bloom create f --capacity 10 --window 1h; caskit bloom add f a");
    assert_prints(shell("caskit bloom save f file && caskit bloom drop f"), 0, "");
    assert_warns(shell("caskit bloom drop f"), 4, "does not exist");
    assert_prints(shell("caskit bloom load f file && caskit bloom check f a"), 0, "present\n");
    assert_prints(shell("cat file | caskit bloom load g - && caskit bloom add g b"), 0, "new\n");
    size_t keys = count_keys();
    assert_warns(shell("head -c -1 file | caskit bloom load g -"), 2, "cut short");
    assert_warns(shell("gzip -k file; caskit bloom load g file.gz"), 2, "zcat");
    assert_warns(shell("caskit bloom load g missing"), 2, "missing: No such file");
    assert_prints(shell("caskit bloom check g a b"), 0, "present\npresent\n");
    assert_int_equal(count_keys(), keys);
}

static void wrong_usage_exits_2_and_stores_nothing(void **state) {
    assert_warns(shell("caskit bloom create f"), 2, "--capacity");
    assert_warns(shell("caskit bloom create f --capacity 0"), 2, "--capacity");
    assert_warns(shell("caskit bloom create f --capacity 9 --error-rate nan"), 2, "error rate");
    assert_warns(shell("caskit bloom create f --capacity 9 --error-rate 0,1"), 2, "not '0,1'");
    assert_warns(shell("caskit bloom create f --capacity 9 --fixed --window 1s"), 2, "not both");
    assert_warns(shell("caskit dedup f --fixed"), 2, "--fixed needs --create");
    assert_warns(shell("caskit dedup f --create missing"), 2, "missing: No such file");
    assert_warns(shell("echo a > one; caskit dedup f --create one ."), 2, "Is a directory");
    assert_int_equal(count_keys(), 0);
}

static void dedup_prints_new_lines_byte_for_byte(void **state) {
    shell("printf '\\xef\\xbb\\xbfa\\r\\n\\na\\nb\\tc\\\\\\n\\nd' > one; printf 'd\\ne' > two");
    assert_prints(shell("caskit dedup f one two --create"), 0, "a\r\n\nb\tc\\\nd\ne");
    assert_prints(shell("printf 'e\\nx\\0y\\nx\\0z\\n' | caskit dedup f one - | tr '\\0' 0"), 0,
                  "x0y\nx0z\n");
    assert_prints(shell("printf 'a\\ng\\n' | caskit dedup f --json"), 0,
                  "{\"answer\":\"new\",\"item\":\"g\"}\n");
}

static void dedup_answers_a_slow_pipe_at_once(void **state) {
    assert_prints(shell("{ echo a; for i in $(seq 2000); do [ -s out ] && echo b && break; "
                        "sleep 0.01; done; } | caskit dedup f --create --capacity 9 >out; cat out"),
                  0, "a\nb\n");
}

/* More lines than one batch holds. */
static void dedup_keeps_order_through_long_batches(void **state) {
    assert_prints(shell("{ yes a | head -1600000; seq 3; } | caskit dedup f --create --capacity 9 "
                        "--timeout 60s; exit ${PIPESTATUS[1]}"),
                  0, "a\n1\n2\n3\n");
}

static void lost_pages_print_their_lines_and_exit_4(void **state) {
    shell("seq 1000 | caskit dedup f --create --capacity 1000 --error-rate 1e-9");
    caskit_bloom *filter = open_filter(fixture.client, NULL);
    delete_key(page_key(filter, 0));
    assert_warns(shell("caskit bloom info f"), 4, "lost 1 of");
    assert_warns(shell("seq 1000 | caskit bloom check f | grep -c unknown > count"), 4, "lost");
    assert_warns(shell("seq 1000 | caskit dedup f > again"), 4, "answers are unknown");
    assert_prints(shell("wc -l < again | cmp - count"), 0, "");
}

static void dedup_loses_no_line_to_a_server_that_is_down(void **state) {
    shell("caskit bloom create f --capacity 20000 --error-rate 1e-9");
    server_kill(&fixture.servers[server_with(HEADER_KEY) == &fixture.servers[0]]);
    assert_warns(shell("seq 1000 | caskit dedup f > out"), 4, "stopped after line");
    assert_prints(shell("test -s out && seq $(wc -l < out) | cmp - out"), 0, "");
}

static void dedup_drops_no_distinct_line_by_default(void **state) {
    assert_warns(
        shell("seq 1000000 >in; caskit dedup f in --create --timeout 60s | cmp - in"), 0,
        "created the empty filter 'f', with a capacity of 1000000 and an error rate of 1e-09");
    const shell_result *again = shell("seq 3 | caskit dedup f --create");
    assert_prints(again, 0, "");
    assert_string_equal(again->err, "");
}

static void dedup_keeps_the_stored_settings_that_it_is_not_given(void **state) {
    shell("caskit bloom create f --capacity 500 --error-rate 0.001 --window 1h");
    static const char *const same[] = {"", "--capacity 500", "--error-rate 0.1%", "--window 1h"};
    for (size_t i = 0; i < COUNT(same); i++) {
        const shell_result *result = shell("echo a | caskit dedup f --create %s", same[i]);
        assert_prints(result, 0, i == 0 ? "a\n" : "");
        assert_string_equal(result->err, "");
    }
    assert_warns(shell("caskit dedup f --create --capacity 9 </dev/null"), 3, "is 500, not 9");
    assert_warns(shell("caskit dedup f --create --error-rate 1e-9 </dev/null"), 3, "is 0.001, not");
    assert_warns(shell("caskit dedup f --create --fixed </dev/null"), 3, "windowed, not fixed");
}

static void dedup_says_how_many_lines_a_loose_filter_has_dropped(void **state) {
    /* A slice that ended amid the run would leave too few dropped lines for the bound. */
    static const char *const settings[] = {"10k", "100k --fixed", "100k --window 3000d"};
    for (size_t i = 0; i < COUNT(settings); i++) {
        shell("caskit bloom create f%zu --error-rate 5%% --capacity %s", i, settings[i]);
        const shell_result *result =
            shell("seq 100000 | caskit dedup f%zu --timeout 20s | wc -l", i);
        assert_warns(result, 0, "caskit: about ");
        unsigned long dropped = 100000 - strtoul(result->out, NULL, 10);
        assert_in_range(strtoul(result->err + strlen("caskit: about "), NULL, 10),
                        dropped * 85 / 100, dropped * 115 / 100);
    }
}

static void dedup_never_drops_a_line_of_a_short_run_in_silence(void **state) {
    shell("caskit bloom create f --capacity 1k --error-rate 5%%; seq 1000 | caskit bloom add f");
    const shell_result *result =
        shell("seq 2000 3000 > in; caskit bloom check f < in > out; paste out in | grep present | "
              "cut -f2 | tail -1 | caskit dedup f");
    assert_warns(result, 0, "(1) may not all be repeats");
    assert_string_equal(result->out, "");
    assert_prints(shell("seq 1000 | caskit dedup g --create 2>&1 | wc -l"), 0, "1001\n");
    shell("caskit bloom create h --capacity 100k; seq 1000 | caskit bloom add h");
    assert_prints(shell("seq 1000 | caskit dedup g; seq 1000 | caskit dedup h"), 0, "");
}

static void dedup_stops_before_an_over_full_filter_drops_lines(void **state) {
    static const char *const settings[] = {"9", "100 --fixed", "20k --fixed", "20k --window 1h"};
    shell("seq 200000 >in");
    for (size_t i = 0; i < COUNT(settings); i++) {
        const shell_result *result = shell(
            "caskit dedup f%zu in --create --error-rate 1e-9 --timeout 20s --capacity %s >out", i,
            settings[i]);
        assert_warns(result, 4, "over-full");
        assert_contains(result->err, "may be repeats");
        assert_prints(shell("cmp in out"), 0, "");
    }
    assert_warns(shell("caskit dedup f1 in >out"), 4, "a second run prints them again");
    assert_prints(shell("cmp in out"), 0, "");
    assert_warns(shell("caskit bloom add f1 a"), 4, "--allow-over-full");
    assert_prints(shell("caskit bloom add f1 a --allow-over-full"), 0, "new\n");
    assert_warns(shell("seq 1000 | caskit dedup f1 --allow-over-full"), 0, "over-full");
    assert_warns(shell("caskit bloom info f1"), 0, "over-full");
}

static void progress_shows_on_a_terminal_only(void **state) {
    /* Each run has its own filter and output, or its first line would not be printed. */
    shell("echo '{ echo a; for i in $(seq 2000); do [ -s $1 ] && break; sleep 0.01; done; "
          "sleep 0.4; echo b; } | caskit dedup $1 --create --capacity 100 >$1' > slow");
    assert_contains(shell("script -qec 'sh slow shown' /dev/null")->out, "2 lines");
    const shell_result *result =
        shell("caskit bloom create hidden --capacity 100; sh slow hidden && cat hidden");
    assert_prints(result, 0, "a\nb\n");
    assert_string_equal(result->err, "");
}

static void eight_racing_dedups_print_each_word_once(void **state) {
    assert_prints(shell("head -%d %s > words; for i in $(seq 8); do caskit dedup f words --create "
                        "--capacity 50000 --error-rate 1e-9 --timeout 60s > out$i & "
                        "pids+=($!); done; for pid in ${pids[@]}; do wait $pid || exit; done; "
                        "export LC_ALL=C; test -s words && cmp <(sort out?) <(sort words)",
                        full_scale() ? 1000000 : 60000, word_list_path()),
                  0, "");
    uint64_t pages = report_of(open_filter(fixture.client, NULL)).pages;
    assert_in_range(count_keys(), pages + header_keys(2),
                    pages + header_keys(full_scale() ? 4 : 2));
}

static void the_minimal_example_runs(void **state) {
    assert_prints(shell("minimal_bloom $CASKIT_SERVERS && minimal_bloom $CASKIT_SERVERS"), 0,
                  "new\nseen\n");
}

static void the_shield_finds_every_row_and_saves_most_queries(void **state) {
    const shell_result *result = shell("sqlite_shield $CASKIT_SERVERS | tee out");
    assert_contains(result->out, "10000 look-ups found 2000 of 2000 users");
    assert_in_range(strtoul(shell("awk '{print $NF}' out")->out, NULL, 10), 7900, 8000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILTER_TEST(add_and_check_answer_each_item),
        FILTER_TEST(save_load_and_drop_round_trip),
        FILTER_TEST(wrong_usage_exits_2_and_stores_nothing),
        FILTER_TEST(dedup_prints_new_lines_byte_for_byte),
        FILTER_TEST(dedup_answers_a_slow_pipe_at_once),
        FILTER_TEST(dedup_keeps_order_through_long_batches),
        FILTER_TEST(lost_pages_print_their_lines_and_exit_4),
        FILTER_TEST(dedup_loses_no_line_to_a_server_that_is_down),
        FILTER_TEST(dedup_drops_no_distinct_line_by_default),
        FILTER_TEST(dedup_keeps_the_stored_settings_that_it_is_not_given),
        FILTER_TEST(dedup_says_how_many_lines_a_loose_filter_has_dropped),
        FILTER_TEST(dedup_never_drops_a_line_of_a_short_run_in_silence),
        FILTER_TEST(dedup_stops_before_an_over_full_filter_drops_lines),
        FILTER_TEST(progress_shows_on_a_terminal_only),
        FILTER_TEST(eight_racing_dedups_print_each_word_once),
        FILTER_TEST(the_minimal_example_runs),
        FILTER_TEST(the_shield_finds_every_row_and_saves_most_queries),
    };
    return RUN_TESTS(tests, 3);
}
