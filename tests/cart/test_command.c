#include <harness/shell.h>

static void changes_print_the_cart(void **state) {
    assert_warns(shell("caskit cart show c"), 1, "no such cart");
    assert_prints(shell("caskit cart add c tea 2 --price 450"), 0, "tea\t2\t450\n");
    assert_prints(shell("caskit cart add c $'a\\tb'"), 0, "tea\t2\t450\na\\tb\t1\t0\n");
    assert_prints(shell("caskit cart remove c $'a\\tb'"), 0, "tea\t2\t450\n");
    assert_prints(shell("caskit cart set c tea 3 --attributes '\"x\"' --json"), 0,
                  "{\"sku\":\"tea\",\"quantity\":3,\"unit_price\":450,"
                  "\"attributes\":\"\\\"x\\\"\"}\n");
    assert_prints(shell("caskit cart info c | cut -f1-4,6"), 0, "open\t1\t3\t1350\t4\n");
    assert_prints(shell("caskit cart add c tea --price 0"), 0, "tea\t4\t0\n");
    assert_prints(shell("caskit cart show c --family other"), 1, "");
    assert_prints(shell("caskit cart set c tea 0 && caskit cart clear c && caskit cart show c"), 0,
                  "");
    assert_prints(shell("caskit cart delete c && caskit cart show c"), 1, "");
}

static void forty_parallel_processes_lose_no_add_to_a_new_cart(void **state) {
    assert_prints(
        shell("seq 40 | xargs -P 40 -I{} caskit cart add same A --timeout 60s | sort -u | "
              "wc -l; caskit cart show same"),
        0, "40\nA\t40\t0\n");
    assert_prints(
        shell("seq 40 | xargs -P 40 -I{} caskit cart add each {} --timeout 60s >/dev/null;"
              "caskit cart show each | cut -f1 | sort -n | diff - <(seq 40)"),
        0, "");
}

static void an_operation_id_applies_once(void **state) {
    assert_prints(shell("caskit cart add c A --op-id x && caskit cart add c A --op-id x"), 0,
                  "A\t1\t0\nA\t1\t0\n");
    assert_warns(shell("caskit cart add c B --op-id x"), 2, "different change");
}

static void a_change_can_expect_what_info_printed(void **state) {
    shell("caskit cart add c A; caskit cart info c | cut -f5 >seen");
    const char *set = "caskit cart set c A 5 --if-incarnation $(<seen) --if-version 1";
    assert_prints(shell("%s", set), 0, "A\t5\t0\n");
    assert_warns(shell("%s", set), 1, "version differs");
}

static void merge_checkout_and_reopen_exit_by_their_answer(void **state) {
    shell("caskit cart add g A 2; caskit cart add u A; caskit cart add u B");
    assert_prints(shell("caskit cart merge g u"), 0, "A\t3\t0\nB\t1\t0\n");
    assert_prints(shell("caskit cart merge g u"), 0, "A\t3\t0\nB\t1\t0\n");
    assert_warns(shell("caskit cart merge nobody u"), 1, "no such cart");
    assert_prints(shell("caskit cart checkout u --op-id x"), 0, "A\t3\t0\nB\t1\t0\n");
    assert_prints(shell("caskit cart checkout u --op-id x"), 0, "A\t3\t0\nB\t1\t0\n");
    assert_warns(shell("caskit cart checkout u --op-id y"), 1, "already checked out");
    assert_prints(shell("caskit cart add u A"), 1, "");
    assert_warns(shell("caskit cart add g A; caskit cart merge g u"), 1, "into is checked out");
    assert_prints(shell("caskit cart reopen u"), 0, "A\t3\t0\nB\t1\t0\n");
    assert_warns(shell("caskit cart checkout u --op-id x"), 1, "no longer in force");
}

static void update_and_reprice_touch_only_lines_that_exist(void **state) {
    assert_warns(shell("caskit cart update c tea --quantity 3"), 1, "no such cart");
    shell("caskit cart create c tea 2 450 cup 1 900");
    assert_prints(shell("caskit cart update c tea --quantity 3"), 0, "tea\t3\t450\ncup\t1\t900\n");
    assert_prints(shell("caskit cart update c cup --price 0"), 0, "tea\t3\t450\ncup\t1\t0\n");
    assert_prints(shell("caskit cart reprice c pot 1 cup 950 tea 475"), 0,
                  "tea\t3\t475\ncup\t1\t950\n");
    assert_prints(shell("caskit cart update c cup --quantity 0"), 0, "tea\t3\t475\n");
    assert_warns(shell("caskit cart update c cup --quantity 2"), 1, "no such line");
    assert_prints(shell("caskit cart info c | cut -f4,6"), 0, "1425\t5\n");
}

static void one_of_sixteen_commands_creates_the_cart(void **state) {
    assert_prints(shell("seq 16 | xargs -P 16 -I{} sh -c "
                        "'caskit cart add c A 2 --if-absent --timeout 60s >/dev/null; echo $?' | "
                        "sort | uniq -c | tr -s ' '; caskit cart show c"),
                  0, " 1 0\n 15 1\nA\t2\t0\n");
    assert_warns(shell("caskit cart create c B 1 5"), 1, "already exists");
    assert_prints(shell("caskit cart create empty && caskit cart show empty"), 0, "");
}

static void a_merge_takes_each_policy_by_name(void **state) {
    assert_prints(shell("for policy in sum max keep replace; do"
                        "  caskit cart create g A 2 7 >/dev/null;"
                        "  caskit cart create $policy A 3 5 >/dev/null;"
                        "  caskit cart merge g $policy --on-conflict $policy; done"),
                  0, "A\t5\t7\nA\t3\t7\nA\t3\t5\nA\t2\t7\n");
    assert_warns(shell("caskit cart merge sum nobody --into-existing"), 1, "into does not exist");
}

static void a_checkout_is_completed_or_lapses(void **state) {
    shell("caskit cart add c A; caskit cart checkout c --op-id x --lapse 5ms; sleep 0.02");
    assert_warns(shell("caskit cart complete c --op-id x"), 1, "no longer in force");
    assert_prints(shell("caskit cart checkout c --op-id y --lapse 1h"), 0, "A\t1\t0\n");
    assert_contains(shell("caskit cart info c --json | grep ':[1-9][0-9]*}'")->out, "lapses_at_ms");
    assert_warns(shell("caskit cart complete c --op-id z"), 1, "no checkout");
    assert_prints(shell("caskit cart complete c --op-id y && caskit cart complete c --op-id y"), 0,
                  "");
    assert_warns(shell("caskit cart checkout c --op-id y"), 1, "completed");
    assert_prints(shell("caskit cart show c"), 1, "");
}

static void lifetimes_run_from_milliseconds_to_forever(void **state) {
    assert_prints(shell("caskit cart add a A --ttl 2592001s >/dev/null; caskit cart show a"), 0,
                  "A\t1\t0\n");
    assert_prints(shell("caskit cart add b A --ttl 5ms; sleep 0.02; caskit cart show b"), 1,
                  "A\t1\t0\n");
    assert_prints(shell("caskit cart clear a --ttl forever; caskit cart info a | cut -f7"), 0,
                  "0\n");
}

static void wrong_usage_and_failures_name_the_cause(void **state) {
    assert_warns(shell("caskit cart add c A 0"), 2, "QTY");
    assert_warns(shell("caskit cart set c A -1"), 2, "QTY");
    assert_warns(shell("caskit cart add c A --price 4.50"), 2, "--price");
    assert_warns(shell("caskit cart add c A --ttl 0s"), 2, "--ttl");
    assert_warns(shell("caskit cart add c A --op-id ''"), 2, "ID is empty");
    assert_warns(shell("caskit cart add c A --if-version 1"), 2, "incarnation");
    assert_warns(shell("caskit cart add c A --if-incarnation 12"), 2, "16 digits");
    assert_warns(shell("caskit cart update c A"), 2, "no quantity, price");
    assert_warns(shell("caskit cart update c A --quantity -1"), 2, "--quantity");
    assert_warns(shell("caskit cart reprice c A 1 B"), 2, "incomplete");
    assert_warns(shell("caskit cart create c A 1 4.50"), 2, "PRICE");
    assert_warns(shell("caskit cart merge c d --on-conflict min"), 2, "keep or replace");
    assert_warns(shell("caskit cart checkout c --lapse 0s"), 2, "--lapse");
    assert_warns(shell("caskit cart complete c"), 2, "--op-id");
    assert_warns(shell("caskit cart merge c c"), 2, "into itself");
    assert_warns(shell("caskit cart add c A 2 --price 9223372036854775807"), 3, "total price");
    assert_warns(shell("caskit cart show c --servers $PWD/nothing"), 3, "/nothing");
    assert_prints(shell("caskit cart show c"), 1, "");
}

static void a_change_that_cannot_be_shown_is_not_called_unapplied(void **state) {
    assert_warns(shell("caskit cart add c A >/dev/full"), 5, "cannot write");
    assert_prints(shell("caskit cart show c"), 0, "A\t1\t0\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(changes_print_the_cart),
        TEST(forty_parallel_processes_lose_no_add_to_a_new_cart),
        TEST(an_operation_id_applies_once),
        TEST(a_change_can_expect_what_info_printed),
        TEST(merge_checkout_and_reopen_exit_by_their_answer),
        TEST(update_and_reprice_touch_only_lines_that_exist),
        TEST(one_of_sixteen_commands_creates_the_cart),
        TEST(a_merge_takes_each_policy_by_name),
        TEST(a_checkout_is_completed_or_lapses),
        TEST(lifetimes_run_from_milliseconds_to_forever),
        TEST(wrong_usage_and_failures_name_the_cause),
        TEST(a_change_that_cannot_be_shown_is_not_called_unapplied),
    };
    return RUN_TESTS(tests, 3);
}
