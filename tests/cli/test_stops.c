/* A command that stops part of the way says how far it got, and its exit code forbids a retry. */
#include <harness/shell.h>

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define LONG_LINE "head -c 70000 /dev/zero | tr '\\0' x; echo; "
#define DEDUP "caskit dedup f --create --capacity 1000 --error-rate 1e-9 --timeout 20s"

/* Reading from the socket gives `text`, and then fails: its peer closed with bytes unread. */
static int input_that_breaks_after(const char *text) {
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    require(write(ends[0], "x", 1) == 1 && dprintf(ends[1], "%s", text) > 0);
    close(ends[1]);
    return ends[0];
}

static void feed_exits_5_at_a_long_line_after_it_has_counted(void **state) {
    const shell_result *result =
        shell("{ echo a; echo a; " LONG_LINE "echo a; } >in; caskit counter feed in");
    assert_warns(result, 5, "line 3 is over the limit");
    assert_contains(result->err, "lines 1 to 2 are counted; lines from 3 on are not");
    assert_prints(shell("caskit counter get a"), 0, "2\n");
    assert_warns(shell("{ echo; " LONG_LINE "} >in; caskit counter feed in"), 2, "line 2 is over");
}

static void feed_exits_5_at_a_read_error_after_it_has_counted(void **state) {
    int input = input_that_breaks_after("a\na\nhalf");
    const shell_result *result = shell("caskit counter feed <&%d", input);
    close(input);
    assert_warns(result, 5, "cannot read standard input: Connection reset");
    assert_contains(result->err, "lines 1 to 2 are counted");
    assert_prints(shell("caskit counter get a half"), 1, "2\n0\n");
}

static void a_filter_that_took_some_lines_exits_4_at_a_long_one(void **state) {
    const shell_result *result = shell("{ echo a; " LONG_LINE "echo b; } >in; " DEDUP " in");
    assert_prints(result, 4, "a\n");
    assert_contains(result->err, "stopped after line 1 of in");
    assert_warns(shell("caskit bloom add f <in"), 4, "stopped after line 1 of standard input");
    assert_warns(shell("caskit bloom check f <in"), 2, "stopped after line 1 of standard input");
    assert_warns(shell("sed -i 1d in; " DEDUP " in"), 2, "line 1 is over");
}

static void dedup_exits_4_at_a_later_file_that_it_cannot_read(void **state) {
    const shell_result *result =
        shell("seq 2 >one; seq 3 | iconv -t UTF-16 >two; " DEDUP " one two");
    assert_prints(result, 4, "1\n2\n");
    assert_contains(result->err, "two is in UTF-16");
    assert_contains(result->err, "stopped after line 2 of one");
    assert_warns(shell(DEDUP " one - <&-"), 4, "Bad file descriptor");
}

static void dedup_names_the_lines_whose_output_is_lost(void **state) {
    const shell_result *result = shell("seq 5 >one; seq 9 >two; " DEDUP " one two >/dev/full");
    assert_warns(result, 5, "lines 1 of one to 9 of two went to the filter, but their output");
    assert_warns(shell("seq 11 >two; seq 13 | " DEDUP " two - >/dev/full"), 5,
                 "lines 1 to 11 of two went to the filter");
    assert_prints(shell("seq 13 | " DEDUP), 0, "12\n13\n");
}

/* The batch is far more than the pipe holds, so the signal comes while it is being printed. */
static void dedup_prints_the_batch_in_hand_before_a_signal_ends_it(void **state) {
    assert_prints(shell("seq 50000 >in; mkfifo out; " DEDUP " in >out & "
                        "{ read -r first; kill $!; echo $first; cat; } <out | cmp - in 2>&1; "
                        "wait $!; kill -l $?"),
                  0, "TERM\n");
}

static void other_commands_say_what_they_did_before_the_output_failed(void **state) {
    assert_warns(shell("caskit cart add c tea >/dev/full"), 5, "'cart add' ran to its end");
    assert_prints(shell("caskit cart show c"), 0, "tea\t1\t0\n");
    assert_warns(shell("caskit id next n -n 70000 --state-file ids --timeout 20s >/dev/full"), 5,
                 "stopped after taking 65536 of 70000 IDs");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(feed_exits_5_at_a_long_line_after_it_has_counted),
        TEST(feed_exits_5_at_a_read_error_after_it_has_counted),
        TEST(a_filter_that_took_some_lines_exits_4_at_a_long_one),
        TEST(dedup_exits_4_at_a_later_file_that_it_cannot_read),
        TEST(dedup_names_the_lines_whose_output_is_lost),
        TEST(dedup_prints_the_batch_in_hand_before_a_signal_ends_it),
        TEST(other_commands_say_what_they_did_before_the_output_failed),
    };
    return RUN_TESTS(tests, 1);
}
