/* Changes that copy nothing, and the end of a cluster. */
#include "trial.h"

#define CHANGE CASKIT "cluster change --servers $S0 "
#define DISSOLVE CASKIT "cluster dissolve --servers $S0"
#define NO_DUMP "-o no_modern"

enum {
    CARTS = 60,
    /* After this, a client reads the record before it trusts a server. */
    IDLE_MS = 2100,
};

/* Each cart is either whole or missing. */
static size_t count_carts(void) {
    caskit_client *client = client_of(nodes[0].address);
    size_t found = 0;
    for (size_t i = 0; i < CARTS; i++) {
        caskit_status status = read_cart(client, i);
        require(status == CASKIT_OK || status == CASKIT_NOT_FOUND);
        found += status == CASKIT_OK;
    }
    return found;
}

static void servers_with_no_dump_drop_a_dead_member(void **state) {
    start_nodes(3, NO_DUMP);
    fill_carts(client_of(node_list(0, 2)), CARTS);
    server_forget_lists(&nodes[2]);
    uint64_t doomed = server_stat(&nodes[2], "curr_items");
    assert_warns(shell(CASKIT "cluster init --servers $S0,$S1,$S2"), 0, "--no-copy");
    server_kill(&nodes[2]);
    assert_warns(shell(CHANGE "$S0,$S1 --dead $S2"), 3, "--no-copy");
    assert_int_equal(shell(CHANGE "$S0,$S1 --dead $S2 --no-copy --dry-run")->exit_code, 0);
    assert_prints(shell(CHANGE "$S0,$S1 --dead $S2 --no-copy | cut -f1,2"), 0, "2\t0\n");
    assert_int_equal(count_carts(), CARTS - doomed);
    assert_prints(shell(CHANGE "$S0 --no-copy | cut -f1"), 0, "3\n");
}

static void keys_that_moved_are_lost_and_never_come_back(void **state) {
    start_nodes(2, "");
    fill_carts(client_of(nodes[0].address), CARTS);
    init_cluster(1);
    assert_prints(shell(CHANGE "$S0,$S1 --no-copy | cut -f1,2"), 0, "2\t0\n");
    size_t kept = count_carts();
    assert_in_range(kept, 1, CARTS - 1);
    assert_prints(shell(CHANGE "$S0 --no-copy | cut -f1"), 0, "3\n");
    assert_int_equal(count_carts(), kept);
}

static void old_values_that_cannot_be_deleted_are_not_put_back_in_service(void **state) {
    start_nodes(2, NO_DUMP);
    fill_carts(client_of(nodes[0].address), CARTS);
    init_cluster(1);
    assert_prints(shell(CHANGE "$S0,$S1 --no-copy | cut -f1"), 0, "2\n");
    assert_in_range(count_carts(), 1, CARTS - 1);
    assert_warns(shell(CHANGE "$S0 --no-copy"), 3, "would come back");
    server_flush(&nodes[0]);
    assert_prints(shell(CASKIT "cluster change $S0 --no-copy --servers $S1 | cut -f1"), 0, "3\n");
    assert_int_equal(count_carts(), 0);
}

static void a_dissolved_cluster_is_a_plain_list_with_all_its_keys(void **state) {
    start_nodes(2, "");
    init_cluster(2);
    caskit_client *running = client_of(nodes[0].address);
    fill_carts(running, CARTS);
    assert_prints(shell(DISSOLVE " | diff - <(echo $S0,$S1)"), 0, "");
    sleep_ms(IDLE_MS);
    assert_carts(running, CARTS);
    assert_carts(client_of(node_list(0, 1)), CARTS);
    assert_warns(shell(CASKIT "cluster show --servers $S0,$S1"), 1, "no cluster");
    assert_warns(shell(DISSOLVE), 1, "no cluster");
    assert_warns(shell(CASKIT "cart show 0 --servers $S0,$S1 --cluster"), 3, "cluster init");

    init_cluster(2);
    sleep_ms(IDLE_MS);
    server_delete(&nodes[1], RECORD_KEY);
    assert_carts(running, CARTS);
    assert_prints(shell(CASKIT "cluster show --servers $S0 | grep -c 'ok$'"), 0, "2\n");
}

static void a_cluster_with_no_dump_and_a_dead_member_is_dissolved(void **state) {
    start_nodes(3, NO_DUMP);
    init_cluster(3);
    server_kill(&nodes[2]);
    assert_warns(shell(DISSOLVE), 0, nodes[2].address);
    fill_carts(client_of(node_list(0, 1)), CARTS);
    assert_carts(client_of(node_list(0, 1)), CARTS);
}

static void a_member_that_missed_the_end_does_not_bring_the_cluster_back(void **state) {
    start_nodes(2, "");
    init_cluster(2);
    fill_carts(client_of(nodes[0].address), CARTS);
    server_pause(&nodes[1]);
    assert_warns(shell("caskit cluster dissolve --servers $S0 --timeout 2s"), 0, nodes[1].address);
    server_resume(&nodes[1]);
    assert_carts(client_of(node_list(0, 1)), CARTS);
    assert_warns(shell(CASKIT "cluster show --servers $S0,$S1"), 1, "no cluster");
}

static void an_unfinished_change_is_not_dissolved(void **state) {
    start_nodes(2, "");
    init_cluster(1);
    kill_changer(nodes[1].address, "copying", 0);
    assert_warns(shell(DISSOLVE), 3, "unfinished");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TRIAL(servers_with_no_dump_drop_a_dead_member),
        TRIAL(keys_that_moved_are_lost_and_never_come_back),
        TRIAL(old_values_that_cannot_be_deleted_are_not_put_back_in_service),
        TRIAL(a_dissolved_cluster_is_a_plain_list_with_all_its_keys),
        TRIAL(a_cluster_with_no_dump_and_a_dead_member_is_dissolved),
        TRIAL(a_member_that_missed_the_end_does_not_bring_the_cluster_back),
        TRIAL(an_unfinished_change_is_not_dissolved),
    };
    return RUN_TRIALS(tests);
}
