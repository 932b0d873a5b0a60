/* How clients find the members, and members that lose their data or die. */
#include "load.h"
#include "trial.h"

#include <transport/certificates.h>

#include <stdio.h>
#include <stdlib.h>

#define RECORD_FINDINGS "| cut -f2,3 | grep ^cluster | cut -f2 | xargs"

static void any_spelling_and_one_seed_find_all_keys(void **state) {
    start_tcp_nodes(3, "");
    fill_carts(client_of(node_list(0, 2)), 100);
    init_cluster(3);
    char lists[3][200];
    snprintf(lists[0], sizeof lists[0], "localhost:%s", port_of(&nodes[1]));
    snprintf(lists[1], sizeof lists[1], "localhost:%s; memcached://%s", port_of(&nodes[2]),
             nodes[0].address);
    snprintf(lists[2], sizeof lists[2], "%s/absent,%s", fixture.directory, nodes[2].address);
    for (size_t i = 0; i < 2 * COUNT(lists); i++) {
        assert_carts(
            test_client(&CASKIT_CLIENT_OPTIONS(.servers = lists[i / 2], .transport = 1 + i % 2),
                        NULL),
            100);
    }
    assert_prints(shell("for i in $(seq 8); do " CASKIT "lock run $i --servers $S0 -- " CASKIT
                        "lock run $i --servers %s -- true; echo $?; done | uniq",
                        lists[0]),
                  0, "75\n");
}

static void doctor_examines_every_member_from_one_seed(void **state) {
    start_nodes(3, "");
    assert_prints(shell(CASKIT "doctor --servers $S0 | cut -f2 | grep -c ^cluster"), 1, "0\n");
    init_cluster(3);
    uint64_t writes = server_stat(&nodes[2], "cas_hits");
    assert_prints(shell(CASKIT "doctor --servers $S0 --cluster " RECORD_FINDINGS), 0, "ok ok ok\n");
    assert_true(server_stat(&nodes[2], "cas_hits") > writes + 3);

    server_flush(&nodes[1]);
    assert_prints(shell(CASKIT "doctor --servers $S0 " RECORD_FINDINGS), 0, "ok note ok\n");
    server_set(&nodes[1], RECORD_KEY, "junk", 4);
    server_kill(&nodes[2]);
    assert_prints(shell(CASKIT "doctor --servers $S0 " RECORD_FINDINGS), 3, "ok unfit unfit\n");
}

static void lose_a_members_data(void (*strike)(server *)) {
    start_nodes(3, "");
    init_cluster(3);
    load_start(CASKIT_CLIENT_OPTIONS(.servers = nodes[0].address), LOAD_LIGHT_MS);
    load_stop();
    char *lost_keys = server_keys(&nodes[1]);
    strike(&nodes[1]);
    assert_prints(shell(CASKIT "cluster show --servers $S0 | grep -c 'ok$'"), 0, "2\n");
    load_check(node_list(1, 2), lost_keys);
    assert_prints(shell(CASKIT "cluster show --servers $S1 | grep -c 'ok$'"), 0, "3\n");
    free(lost_keys);
}

static void a_restarted_member_gets_its_record_back(void **state) {
    lose_a_members_data(server_restart);
}

static void flush(server *node) {
    server_flush(node);
}

static void a_flushed_member_gets_its_record_back(void **state) {
    lose_a_members_data(flush);
}

static void each_structure_reports_the_keys_of_a_dropped_member_as_lost(void **state) {
    start_nodes(4, "");
    init_cluster(3);
    load_start(CASKIT_CLIENT_OPTIONS(.servers = nodes[0].address), LOAD_LIGHT_MS);
    load_stop();
    char *lost_keys = server_keys(&nodes[2]);
    server_kill(&nodes[2]);
    assert_warns(shell(CASKIT "cluster change $S0,$S1,$S3 --servers $S0"), 3, "name it as dead");
    assert_warns(shell(CASKIT "cluster change $S0,$S1,$S2,$S3 --servers $S0 --dead $S2"), 3,
                 nodes[2].address);
    assert_prints(shell(CASKIT "cluster change $S0,$S1,$S3 --servers $S0 --dead $S2 | cut -f1"), 0,
                  "2\n");
    load_check(node_list(0, 2), lost_keys);
    free(lost_keys);
}

static void a_member_that_answers_keeps_its_keys_though_named_as_dead(void **state) {
    start_nodes(2, "");
    fill_carts(client_of(node_list(0, 1)), 50);
    init_cluster(2);
    assert_prints(shell(CASKIT "cluster change $S0 --servers $S0 --dead $S1 | cut -f1"), 0, "2\n");
    assert_carts(client_of(nodes[0].address), 50);
}

static void the_cluster_option_makes_a_missing_record_an_error(void **state) {
    start_nodes(1, "");
    assert_warns(shell(CASKIT "cart add c x --servers $S0 --cluster"), 3, "caskit cluster init");
    assert_warns(shell("CASKIT_CLUSTER=1 " CASKIT "cart add c x --servers $S0"), 3, "cluster init");
    assert_warns(shell(CASKIT "doctor --servers $S0 --cluster"), 3, "caskit cluster init");
    assert_warns(shell("CASKIT_CLUSTER=yes " CASKIT "cart show c"), 2, "CASKIT_CLUSTER");
    assert_prints(shell("CASKIT_CLUSTER=0 " CASKIT "cart add c x --servers $S0"), 0, "x\t1\t0\n");
    assert_int_equal(shell(CASKIT "cluster init --servers $S0 --cluster")->exit_code, 0);
    assert_prints(shell(CASKIT "cart add c x --servers $S0 --cluster"), 0, "x\t2\t0\n");
}

static void when_all_records_are_lost_only_a_running_client_puts_them_back(void **state) {
    start_nodes(2, "");
    init_cluster(2);
    caskit_client *lenient = client_of(nodes[0].address);
    caskit_client *strict =
        test_client(&CASKIT_CLIENT_OPTIONS(.servers = nodes[0].address, .cluster = 1), NULL);
    fill_carts(lenient, 40);
    assert_carts(strict, 40);
    server_restart(&nodes[0]);
    server_restart(&nodes[1]);
    assert_fails(read_cart(strict, 0), CASKIT_UNAVAILABLE, "caskit cluster init");
    fill_carts(lenient, 40);
    assert_carts(strict, 40);
    assert_prints(shell(CASKIT "cluster show --servers $S1 | grep -c 'ok$'"), 0, "2\n");
}

static void running_clients_follow_a_cluster_that_is_made_anew(void **state) {
    start_nodes(2, "");
    init_cluster(2);
    caskit_client *strict =
        test_client(&CASKIT_CLIENT_OPTIONS(.servers = nodes[0].address, .cluster = 1), NULL);
    fill_carts(strict, 40);
    server_restart(&nodes[0]);
    server_restart(&nodes[1]);
    init_cluster(2);
    fill_carts(strict, 40);
    assert_carts(client_of(nodes[1].address), 40);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TRIAL(any_spelling_and_one_seed_find_all_keys),
        TRIAL(doctor_examines_every_member_from_one_seed),
        TRIAL(a_restarted_member_gets_its_record_back),
        TRIAL(a_flushed_member_gets_its_record_back),
        TRIAL(each_structure_reports_the_keys_of_a_dropped_member_as_lost),
        TRIAL(a_member_that_answers_keeps_its_keys_though_named_as_dead),
        TRIAL(the_cluster_option_makes_a_missing_record_an_error),
        TRIAL(when_all_records_are_lost_only_a_running_client_puts_them_back),
        TRIAL(running_clients_follow_a_cluster_that_is_made_anew),
    };
    return RUN_TRIALS(tests);
}
