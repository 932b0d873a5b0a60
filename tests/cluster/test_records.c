/* Records that all members have lost, that are out of date, or that disagree. */
#include "trial.h"

#include <caskit/cart.h>
#include <caskit/cluster.h>
#include <caskit/shardcounter.h>

#include <stdio.h>
#include <stdlib.h>

#define STATE "| cut -f2,3,6 | uniq -c | xargs"
#define CURE "caskit cluster init"
#define FINDINGS "| cut -f2,3 | grep ^cluster | cut -f2 | xargs"

enum {
    CARTS = 40,
    /* After this, a client reads the record before it trusts a server. */
    IDLE_MS = 2100,
};

static void flush_nodes(size_t count) {
    for (size_t i = 0; i < count; i++) {
        server_flush(&nodes[i]);
    }
}

static void use_all_servers(caskit_client *client) {
    for (size_t i = 0; i < CARTS; i++) {
        assert_status(read_cart(client, CARTS + i), CASKIT_NOT_FOUND);
    }
}

/* Returns a client of nodes 0 and 1 that has slept through a change to that list. */
static caskit_client *miss_a_change(const char *list) {
    start_nodes(3, "");
    init_cluster(2);
    caskit_client *idle = client_of(node_list(0, 1));
    use_all_servers(idle);
    assert_prints(shell(CASKIT "cluster change %s --servers $S0 | cut -f1", list), 0, "2\n");
    return idle;
}

static void assert_no_records(size_t count) {
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(count_keys(&nodes[i], RECORD_KEY), 0);
    }
}

static void assert_out_of_service(caskit_client *client) {
    for (size_t i = 0; i < CARTS; i++) {
        assert_fails(read_cart(client, i), CASKIT_UNAVAILABLE, CURE);
    }
}

/* All is flushed, and a client with the right list sets to work before the idle one wakes. */
static void wake_after_a_flush(caskit_client *idle, const char *members) {
    char list[3 * sizeof nodes[0].address];
    snprintf(list, sizeof list, "%s", shell("printf %%s %s", members)->out);
    flush_nodes(3);
    fill_carts(client_of(list), CARTS);
    assert_int_equal(shell(CASKIT "lock run l --servers %s --hold 10m -- true", list)->exit_code,
                     0);
    assert_out_of_service(idle);
    sleep_ms(IDLE_MS);
    assert_out_of_service(idle);
    assert_no_records(3);
    assert_carts(client_of(list), CARTS);
    assert_warns(shell(CASKIT "cluster show --servers %s", list), 1, CURE);
    assert_warns(shell(CASKIT "doctor --cluster --servers %s", list), 3, CURE);

    assert_int_equal(shell(CASKIT "cluster init --servers %s", list)->exit_code, 0);
    assert_carts(idle, CARTS);
    assert_prints(shell(CASKIT "lock run l --servers $S0 -- echo second holder; true"), 0, "");
}

static void a_client_that_missed_an_added_server_puts_no_record_back(void **state) {
    wake_after_a_flush(miss_a_change("$S0,$S1,$S2"), "$S0,$S1,$S2");
}

static void a_client_that_missed_a_replaced_server_puts_no_record_back(void **state) {
    wake_after_a_flush(miss_a_change("$S0,$S2"), "$S0,$S2");
}

static void a_client_that_missed_the_end_of_the_cluster_puts_no_record_back(void **state) {
    caskit_client *idle = miss_a_change("$S0,$S1,$S2");
    assert_int_equal(shell(CASKIT "cluster dissolve --servers $S0")->exit_code, 0);
    wake_after_a_flush(idle, "$S0,$S1,$S2");
}

static void a_flush_right_after_the_end_does_not_bring_the_cluster_back(void **state) {
    start_nodes(2, "");
    init_cluster(2);
    caskit_client *client = client_of(node_list(0, 1));
    use_all_servers(client);
    assert_int_equal(shell(CASKIT "cluster dissolve --servers $S0")->exit_code, 0);
    flush_nodes(2);
    assert_out_of_service(client);
    assert_no_records(2);
}

/* A pipelined client sends a write behind its read of the record, without waiting. */
static void a_write_that_met_no_record_is_reported_truly(void **state) {
    start_nodes(1, "");
    init_cluster(1);
    caskit_shardcounter *counters;
    assert_ok(caskit_shardcounter_open(&counters, client_of(nodes[0].address), "default", NULL,
                                       &fixture.error));
    assert_ok(caskit_shardcounter_add(counters, CASKIT_STR("c"), 1, &fixture.error));
    assert_true(server_delete(&nodes[0], RECORD_KEY));
    sleep_ms(IDLE_MS);
    caskit_status status = caskit_shardcounter_add(counters, CASKIT_STR("c"), 1, &fixture.error);
    assert_contains(fixture.error.message, CURE);
    assert_true(status == CASKIT_OUTCOME_UNKNOWN || status == CASKIT_UNAVAILABLE);
    assert_fails(caskit_shardcounter_add(counters, CASKIT_STR("c"), 4, &fixture.error),
                 CASKIT_UNAVAILABLE, CURE);
    assert_prints(shell(CASKIT "counter get c --servers $S0"), 0,
                  status == CASKIT_UNAVAILABLE ? "1\n" : "2\n");
    assert_ok(caskit_shardcounter_close(counters, &fixture.error));
}

/* The server that was removed still has a record, of the cluster that is no more. */
static void a_removed_server_keeps_no_client_from_the_new_cluster(void **state) {
    caskit_client *idle = miss_a_change("$S0,$S2");
    server_flush(&nodes[0]);
    server_flush(&nodes[2]);
    assert_out_of_service(idle);
    assert_warns(shell(CASKIT "doctor --servers $S0,$S1"), 3, "have lost their records");
    assert_prints(shell(CASKIT "cluster init --servers $S0,$S2 " STATE), 0, "2 member stable ok\n");
    fill_carts(idle, CARTS);
    assert_carts(client_of(nodes[2].address), CARTS);
}

static void a_stopped_server_keeps_no_client_from_the_new_cluster(void **state) {
    caskit_client *idle = miss_a_change("$S0,$S2");
    flush_nodes(3);
    server_kill(&nodes[1]);
    assert_prints(shell(CASKIT "cluster init --servers $S0,$S2 " STATE), 0, "2 member stable ok\n");
    fill_carts(idle, CARTS);
    assert_carts(client_of(nodes[2].address), CARTS);
}

static void an_idle_client_goes_on_once_a_busy_one_has_put_the_record_back(void **state) {
    caskit_client *idle = miss_a_change("$S0,$S1,$S2");
    caskit_client *busy = client_of(node_list(0, 2));
    use_all_servers(busy);
    flush_nodes(3);
    assert_out_of_service(idle);
    for (int rounds = 0; rounds < 12; rounds++) {
        use_all_servers(busy);
        sleep_ms(100);
    }
    fill_carts(idle, CARTS);
    assert_carts(client_of(nodes[0].address), CARTS);
    assert_true(count_keys(&nodes[2], "ck::cart") > 0);
}

static void keep_failing(caskit_client *client) {
    for (int ms = 0; ms < IDLE_MS; ms += 100) {
        assert_status(read_cart(client, 0), CASKIT_UNAVAILABLE);
        sleep_ms(100);
    }
}

static void ride_through_a_long_restart(void) {
    init_cluster(2);
    caskit_client *busy = client_of(nodes[0].address);
    use_all_servers(busy);
    server_kill(&nodes[0]);
    server_kill(&nodes[1]);
    keep_failing(busy);
    server_restart(&nodes[0]);
    keep_failing(busy);
    server_restart(&nodes[1]);
    fill_carts(busy, CARTS);
    assert_carts(client_of(nodes[1].address), CARTS);
}

static void a_busy_client_rides_through_a_long_restart(void **state) {
    start_nodes(2, "");
    ride_through_a_long_restart();
}

static void a_busy_client_rides_through_a_long_restart_over_tcp(void **state) {
    start_tcp_nodes(2, "");
    ride_through_a_long_restart();
}

/* After the flush, the first records are put back as by an idle client of 1.1.0. */
static void a_client_that_knows_better_replaces_an_old_record(void **state) {
    start_nodes(3, "");
    init_cluster(2);
    size_t sizes[2];
    char *old[] = {server_get(&nodes[0], RECORD_KEY, &sizes[0]),
                   server_get(&nodes[1], RECORD_KEY, &sizes[1])};
    assert_prints(shell(CASKIT "cluster change $S0,$S2 --servers $S0 | cut -f1"), 0, "2\n");
    caskit_client *current =
        test_client(&CASKIT_CLIENT_OPTIONS(.servers = nodes[0].address, .cluster = 1), NULL);
    use_all_servers(current);
    flush_nodes(3);
    for (size_t i = 0; i < COUNT(old); i++) {
        server_set(&nodes[i], RECORD_KEY, old[i], sizes[i]);
        free(old[i]);
    }
    sleep_ms(IDLE_MS);
    fill_carts(current, CARTS);
    assert_carts(client_of(nodes[1].address), CARTS);
    assert_prints(shell(CASKIT "doctor --servers $S0,$S2 " FINDINGS), 0, "ok ok\n");
}

/* As after a restart from a memory file. */
static void a_member_that_returns_with_an_old_record_gets_the_new_one(void **state) {
    start_nodes(3, "");
    init_cluster(2);
    size_t size;
    char *old = server_get(&nodes[1], RECORD_KEY, &size);
    assert_prints(shell(CASKIT "cluster change $S0,$S1,$S2 --servers $S0 | cut -f1"), 0, "2\n");
    server_set(&nodes[1], RECORD_KEY, old, size);
    assert_prints(shell(CASKIT "doctor --servers $S0 " FINDINGS), 3, "ok unfit ok\n");
    fill_carts(client_of(nodes[0].address), CARTS);
    assert_prints(shell(CASKIT "doctor --servers $S0 " FINDINGS), 0, "ok ok ok\n");

    assert_prints(shell(CASKIT "cluster change $S0,$S2 --servers $S0 | cut -f1"), 0, "3\n");
    server_set(&nodes[1], RECORD_KEY, old, size);
    assert_prints(shell(CASKIT "doctor --servers $S0,$S1 " FINDINGS), 3, "ok ok unfit\n");
    assert_warns(shell(CASKIT "cluster init --servers $S0,$S1"), 3, "there is a cluster already");
    assert_prints(shell(CASKIT "doctor --servers $S0,$S1 " FINDINGS), 0, "ok ok\n");
    free(old);
}

static void init_makes_one_cluster_of_two_that_were_flushed(void **state) {
    start_nodes(2, "");
    caskit_client *clients[] = {client_of(nodes[0].address), client_of(nodes[1].address)};
    for (size_t i = 0; i < COUNT(clients); i++) {
        assert_ok(caskit_cluster_init(clients[i], &fixture.error));
    }
    flush_nodes(2);
    assert_out_of_service(clients[0]);
    assert_out_of_service(clients[1]);
    init_cluster(2);
    fill_carts(clients[0], CARTS);
    assert_carts(clients[1], CARTS);
}

static void init_refuses_a_spelling_that_would_misplace_the_keys(void **state) {
    start_nodes(2, "");
    assert_int_equal(shell("for i in 0 1; do s=S$i; ln -s ${!s} other$i; done")->exit_code, 0);
    fill_carts(client_of(node_list(0, 1)), 400);
    assert_warns(shell(CASKIT "cluster init --servers $PWD/other0,$PWD/other1"), 3, "spell");
    init_cluster(2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TRIAL(a_client_that_missed_an_added_server_puts_no_record_back),
        TRIAL(a_client_that_missed_a_replaced_server_puts_no_record_back),
        TRIAL(a_client_that_missed_the_end_of_the_cluster_puts_no_record_back),
        TRIAL(a_flush_right_after_the_end_does_not_bring_the_cluster_back),
        TRIAL(a_write_that_met_no_record_is_reported_truly),
        TRIAL(a_removed_server_keeps_no_client_from_the_new_cluster),
        TRIAL(a_stopped_server_keeps_no_client_from_the_new_cluster),
        TRIAL(an_idle_client_goes_on_once_a_busy_one_has_put_the_record_back),
        TRIAL(a_busy_client_rides_through_a_long_restart),
        TRIAL(a_busy_client_rides_through_a_long_restart_over_tcp),
        TRIAL(a_client_that_knows_better_replaces_an_old_record),
        TRIAL(a_member_that_returns_with_an_old_record_gets_the_new_one),
        TRIAL(init_makes_one_cluster_of_two_that_were_flushed),
        TRIAL(init_refuses_a_spelling_that_would_misplace_the_keys),
    };
    return RUN_TRIALS(tests);
}
