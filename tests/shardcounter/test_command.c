#include <harness/shell.h>

#define KEY "ck::count:default:a"

static void add_get_and_merge_print_totals(void **state) {
    assert_prints(shell("caskit counter add a && caskit counter add a -5 --shards 4"), 0, "");
    assert_prints(shell("caskit counter get a b a"), 1, "-4\n0\n-4\n");
    assert_prints(shell("caskit counter get a --merged"), 0, "0\n");
    assert_prints(shell("caskit counter merge a && caskit counter merge a"), 0,
                  "-4\t0\t1\n-4\t0\t2\n");
    assert_prints(shell("caskit counter get a --family other"), 1, "0\n");
    assert_contains(shell("caskit counter get a --json")->out,
                    "{\"name\":\"a\",\"total\":-4,\"epoch\":0,\"n\":2,\"found\":true,"
                    "\"lost\":false,\"shards\":4,\"incarnation\":\"");
}

static void a_loss_exits_4_until_a_restore(void **state) {
    assert_prints(shell("caskit counter add a 7 && caskit counter merge a"), 0, "7\t0\t1\n");
    server_delete(server_with(KEY), KEY);
    const shell_result *result = shell("caskit counter get a");
    assert_prints(result, 4, "7\n");
    assert_contains(result->err, "a: memcached has lost the base");
    assert_prints(shell("caskit counter restore a 7 --epoch 2"), 0, "7\t2\t0\n");
    assert_warns(shell("caskit counter restore a 1 --epoch 1"), 3, "epoch is 2");
    assert_prints(shell("caskit counter add a && caskit counter merge a"), 0, "8\t2\t1\n");
    assert_prints(shell("caskit counter restore a 100 --epoch 3 --incarnation 0123456789abcdef"), 0,
                  "101\t3\t0\n");
}

static void feed_counts_each_line(void **state) {
    assert_prints(shell("printf '\\xef\\xbb\\xbfa\\r\\n\\nb c\\na' | caskit counter feed"), 0, "");
    assert_prints(shell("caskit counter get a 'b c' ''"), 1, "2\n1\n0\n");
    assert_prints(shell("seq 30000 | cut -c1-2 >in; for i in 1 2 3 4; do "
                        "caskit counter feed in --timeout 20s & done; wait; "
                        "caskit counter get 1 10 99"),
                  0, "4\n4444\n444\n");
}

/* A new counter is found a moment before its first add, so this waits for the total. */
#define FEED_AND_AWAIT(name)                                                                       \
    "echo " name "; for i in $(seq 500); do caskit counter get " name " >seen; "                   \
    "grep -q 1 seen && break; sleep 0.02; done; "

static void feed_sends_a_line_from_a_slow_pipe_at_once(void **state) {
    assert_prints(shell("{ " FEED_AND_AWAIT("a") "} | caskit counter feed; cat seen"), 0, "1\n");
}

static void a_dead_server_exits_3_and_prints_no_total(void **state) {
    assert_prints(shell("caskit counter get a --servers $PWD/nothing"), 3, "");
    assert_warns(shell("caskit counter add a --servers $PWD/nothing"), 3, "/nothing");
    assert_warns(shell("seq 3 | caskit counter feed --servers $PWD/nothing"), 3, "lines from 1 on");
}

static void feed_exits_3_only_if_it_counted_no_line(void **state) {
    shell("caskit counter add a");
    server_set(server_with(KEY), KEY, "junk", 4);
    assert_warns(shell("echo a | caskit counter feed"), 3, "lines from 1 on are not counted");
    assert_warns(shell("printf 'a\\nb\\n' | caskit counter feed"), 5, "lines 1 to 2 may be");
    assert_prints(shell("caskit counter get b"), 0, "1\n");
    assert_warns(shell("{ " FEED_AND_AWAIT("c") "echo a; } | caskit counter feed"), 5,
                 "lines from 2 on are not counted");
}

static void wrong_usage_exits_2_and_changes_nothing(void **state) {
    assert_warns(shell("caskit counter add a 1.5"), 2, "DELTA");
    assert_warns(shell("caskit counter add a 1000000000000001 --shards 2"), 2, "10^15");
    assert_warns(shell("caskit counter add a --shards 65"), 2, "--shards");
    assert_warns(shell("caskit counter restore a 5"), 2, "--epoch");
    assert_warns(shell("caskit counter restore a 5 --epoch 1 --incarnation 7"), 2, "hexadecimal");
    assert_warns(shell("caskit counter feed missing"), 2, "missing");
    require(!server_with(KEY));
}

static void the_examples_count_right(void **state) {
    assert_prints(shell("minimal_shardcounter $CASKIT_SERVERS"), 0, "likes: 1\n");
    const shell_result *result = shell("likes likes.db");
    assert_warns(result, 0, "");
    assert_contains(result->out, "again:          post 1 has 1, and Ann likes it\n");
    assert_contains(result->out, "unlikes it:            post 1 has 0\n");
    assert_contains(result->out, " or more, and Ann likes it\n");
    assert_contains(result->out, "recounted: post 7 has 2701, and Ann likes it\n");
    assert_contains(result->out, "posts counted wrong: 0\n");
    assert_warns(shell("likes likes.db"), 2, "exists already");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(add_get_and_merge_print_totals),
        TEST(a_loss_exits_4_until_a_restore),
        TEST(feed_counts_each_line),
        TEST(feed_sends_a_line_from_a_slow_pipe_at_once),
        TEST(a_dead_server_exits_3_and_prints_no_total),
        TEST(feed_exits_3_only_if_it_counted_no_line),
        TEST(wrong_usage_exits_2_and_changes_nothing),
        TEST(the_examples_count_right),
    };
    return RUN_TESTS(tests, 3);
}
