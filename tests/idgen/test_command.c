#include <harness/shell.h>

#define NEXT "caskit id next orders --timeout 20s "
#define CLOCK NEXT "--max-skew 5ms "
#define DURABLE NEXT "--state-file ids --start 1000 "
#define RACE(next) "for i in $(seq 8); do " next " -n 500 >out$i & done; wait; sort -u out* | wc -l"

static void ids_rise_across_calls_and_a_flush(void **state) {
    shell(CLOCK "-n 70000 >taken");
    server_flush(&fixture.servers[0]);
    assert_prints(shell(CLOCK ">>taken; " CLOCK "-n 0; sort -cnu taken && wc -l <taken"), 0,
                  "70001\n");
}

static void parallel_takers_share_no_id(void **state) {
    assert_prints(shell(RACE(CLOCK)), 0, "4000\n");
    assert_prints(shell(RACE(DURABLE "--namespace durable")), 0, "4000\n");
}

static void a_state_file_gives_small_numbers(void **state) {
    assert_prints(shell(DURABLE "-n 3; " DURABLE), 0, "1000\n1001\n1002\n1003\n");
    server_flush(&fixture.servers[0]);
    assert_prints(shell(DURABLE "--json"), 0, "{\"id\":\"2000\"}\n");
    assert_warns(shell(CLOCK), 3, "durable guard");
    assert_warns(shell(": >ids; " DURABLE), 3, "is empty");
    assert_warns(shell("rm ids; " DURABLE), 4, "is missing");
    assert_warns(shell(NEXT "--state-file ids --start 2999"), 4,
                 "below 3000 may be in use; put it back, or set a start of at least that");
    assert_prints(shell(NEXT "--state-file ids --start 3000"), 0, "3000\n");
    assert_prints(shell(NEXT "--namespace b --state-file b --bits 53 --json"), 0, "{\"id\":1}\n");
}

static void an_ids_time_is_shown(void **state) {
    assert_prints(shell("caskit id time 33067892737048576"), 0,
                  "2026-01-01T00:00:00.001Z\t1767225600001\n");
    assert_prints(shell("caskit id time --bits 53 9007199254740991 | cut -f1"), 0,
                  "2094-09-07T15:47:35.551Z\n");
    assert_prints(shell("caskit id time 9223372036854775807 | cut -c-10"), 0, "2303-09-28\n");
    assert_prints(shell("ms=$(caskit id time $(" CLOCK ") | cut -f2); "
                        "echo $(((ms / 1000 - $(date +%%s)) / 60))"),
                  0, "0\n");
}

static void wrong_usage_and_failures_print_no_id(void **state) {
    assert_warns(shell(NEXT "-n -1"), 2, "-n must be");
    assert_warns(shell(NEXT "--bits 60"), 2, "63 or 53");
    assert_warns(shell(NEXT "--start 5"), 2, "only with a state file");
    assert_warns(shell("caskit id time soon"), 2, "'soon'");
    assert_prints(shell(NEXT "--servers $PWD/nothing"), 3, "");
    assert_warns(shell(CLOCK "-n 9000000000000 >/dev/full"), 5, "cannot write");
}

static void the_minimal_example_prints_an_id(void **state) {
    assert_prints(shell("minimal_idgen $CASKIT_SERVERS | grep -cE '^[0-9]{17,19}$'"), 0, "1\n");
}

static void the_order_example_goes_on_from_its_database(void **state) {
    const char *orders = "order_numbers $CASKIT_SERVERS shop.db";
    assert_prints(shell("%s; %s", orders, orders), 0, "1000\n1001\n1002\n1003\n1004\n1005\n");
    server_restart(&fixture.servers[0]);
    assert_prints(shell("%s", orders), 0, "1100\n1101\n1102\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(ids_rise_across_calls_and_a_flush),
        TEST(parallel_takers_share_no_id),
        TEST(a_state_file_gives_small_numbers),
        TEST(an_ids_time_is_shown),
        TEST(wrong_usage_and_failures_print_no_id),
        TEST(the_minimal_example_prints_an_id),
        TEST(the_order_example_goes_on_from_its_database),
    };
    return RUN_TESTS(tests, 1);
}
