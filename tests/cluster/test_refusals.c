/* What is refused before anything changes. */
#include "trial.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    CARTS = 20
};

/* Node 0 becomes a cluster with some carts. */
static void begin(void) {
    fill_carts(client_of(nodes[0].address), CARTS);
    init_cluster(1);
}

static void assert_refused(const char *list, const char *cause) {
    size_t keys = count_keys(&nodes[0], "");
    assert_warns(shell(CASKIT "cluster change %s --servers $S0 --dry-run", list), 3, cause);
    assert_warns(shell(CASKIT "cluster change %s --servers $S0", list), 3, cause);
    assert_prints(shell(CASKIT "cluster show --servers $S0 | cut -f2-4"), 0, "member\tstable\t1\n");
    assert_int_equal(count_keys(&nodes[0], ""), keys);
    assert_carts(client_of(nodes[0].address), CARTS);
}

static void a_newcomer_that_is_out_of_reach(void **state) {
    start_nodes(2, "");
    begin();
    server_pause(&nodes[1]);
    assert_warns(shell("caskit cluster change $S0,$S1 --servers $S0 --timeout 3s"), 3,
                 nodes[1].address);
    server_kill(&nodes[1]);
    assert_refused("$S0,$S1", nodes[1].address);
}

static void a_newcomer_of_another_cluster(void **state) {
    start_nodes(2, "");
    assert_int_equal(shell(CASKIT "cluster init --servers $S1")->exit_code, 0);
    begin();
    assert_refused("$S0,$S1", "belongs to another cluster");
    assert_warns(shell(CASKIT "cluster init --servers $S0,$S1"), 3, "there is a cluster already");
    assert_prints(shell(CASKIT "doctor --servers $S0,$S1 | grep -c 'unfit.*another cluster'"), 3,
                  "1\n");
}

static void a_server_that_is_spelled_anew(void **state) {
    start_tcp_nodes(2, "");
    assert_warns(shell(CASKIT "cluster init --servers $S0,localhost:${S0#*:}"), 3, "same server");
    begin();
    assert_refused("$S0,localhost:${S0#*:}", "the cluster knows as");
    assert_refused("localhost:${S0#*:}", "the cluster knows as");
    assert_refused("$S1,localhost:${S1#*:}", "same server");
    assert_int_equal(count_keys(&nodes[1], ""), 0);
}

static void a_newcomer_that_lists_no_keys_or_has_no_tokens(void **state) {
    start_nodes(1, "");
    start_nodes(1, "-X");
    start_nodes(1, "-o no_lru_crawler");
    start_nodes(1, "-C");
    begin();
    assert_refused("$S0,$S1", "without -X");
    assert_refused("$S0,$S2", "no_lru_crawler");
    assert_refused("$S0,$S3", "-C");
    for (size_t i = 1; i <= 3; i++) {
        assert_int_equal(server_stat(&nodes[i], "curr_items"), 0);
    }
}

static void a_member_that_lists_no_keys(void **state) {
    start_nodes(1, "-X");
    start_nodes(1, "");
    begin();
    assert_warns(shell(CASKIT "cluster change $S1 --servers $S0"), 3, "without -X");
    assert_prints(shell(CASKIT "cluster show --servers $S0 | cut -f2-4"), 0, "member\tstable\t1\n");
    assert_int_equal(count_keys(&nodes[1], ""), 0);
}

static void a_newcomer_that_is_too_small(void **state) {
    start_nodes(1, "");
    start_nodes(1, "-m 2");
    assert_int_equal(shell(CASKIT "bloom create b --capacity 4000000 --servers $S0")->exit_code, 0);
    begin();
    assert_refused("$S1", "has 2 MB (-m), and would need");
    assert_int_equal(count_keys(&nodes[1], ""), 0);
}

static void wrong_usage_and_no_cluster(void **state) {
    start_nodes(2, "");
    assert_warns(shell("caskit cluster change"), 2, "either");
    assert_warns(shell("caskit cluster change $S0 --abort"), 2, "either");
    assert_warns(shell("caskit cluster change $S0 $S1"), 2, "too many");
    assert_warns(shell("caskit cluster change ''"), 2, "server");
    assert_warns(shell("caskit cluster change $S0,,$S1"), 2, "entry 2");
    assert_warns(shell(CASKIT "cluster change $S1 --servers $S0"), 1, "caskit cluster init");
    assert_warns(shell(CASKIT "cluster show --servers $S0"), 1, "caskit cluster init");
    server_kill(&nodes[1]);
    assert_warns(shell(CASKIT "cluster show --servers $S0,$S1"), 3, nodes[1].address);
    assert_warns(shell(CASKIT "cluster init --servers $S0,$S1"), 3, nodes[1].address);
    assert_int_equal(count_keys(&nodes[0], ""), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TRIAL(a_newcomer_that_is_out_of_reach),
        TRIAL(a_newcomer_of_another_cluster),
        TRIAL(a_server_that_is_spelled_anew),
        TRIAL(a_newcomer_that_lists_no_keys_or_has_no_tokens),
        TRIAL(a_member_that_lists_no_keys),
        TRIAL(a_newcomer_that_is_too_small),
        TRIAL(wrong_usage_and_no_cluster),
    };
    return RUN_TRIALS(tests);
}
