#include <harness/shell.h>

static void the_minimal_loop_runs(void **state) {
    assert_prints(shell("minimal_loop $CASKIT_SERVERS"), 0, "liked 3 posts\n");
}

static void libuv_carries_a_thousand_calls_to_three_servers(void **state) {
    assert_prints(shell("libuv_limit $CASKIT_SERVERS 3/1h $(for _ in {1..10}; do seq 100; done) |"
                        "cut -d ' ' -f 2 | sort | uniq -c | tr -s ' '"),
                  0, " 300 allowed\n 700 refused\n");
}

static void libuv_reports_a_silent_and_a_dead_server(void **state) {
    server tcp;
    server_start_tcp(&tcp, "");
    server_pause(&tcp);
    assert_warns(shell("libuv_limit %s 3/1h ann", tcp.address), 1, "timed out");
    server_kill(&tcp);
    assert_warns(shell("libuv_limit %s 3/1h ann", tcp.address), 1, "refused");
    server_stop(&tcp);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_minimal_loop_runs),
        TEST(libuv_carries_a_thousand_calls_to_three_servers),
        TEST(libuv_reports_a_silent_and_a_dead_server),
    };
    return RUN_TESTS(tests, 3);
}
