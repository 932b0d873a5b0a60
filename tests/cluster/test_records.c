/* Records that are out of date, or disagree. */
#include "trial.h"

#include <caskit/cart.h>

#include <stdlib.h>

#define STATE "| cut -f2,3,6 | uniq -c | xargs"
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

static pid_t keep_busy(caskit_client *client, int rounds) {
    pid_t pid = process_fork();
    for (int i = 0; pid == 0 && i < rounds; i++) {
        for (size_t cart = 0; cart < 10; cart++) {
            if (read_cart(client, CARTS + cart) != CASKIT_NOT_FOUND) {
                _Exit(1);
            }
        }
        sleep_ms(100);
    }
    if (pid == 0) {
        _Exit(0);
    }
    return pid;
}

static void a_busy_client_puts_its_record_back_before_an_idle_one(void **state) {
    caskit_client *idle = miss_a_change("$S0,$S1,$S2");
    caskit_client *busy = client_of(node_list(0, 2));
    use_all_servers(busy);
    flush_nodes(3);
    pid_t pid = keep_busy(busy, 25);
    fill_carts(idle, CARTS);
    assert_int_equal(process_wait(pid), 0);
    assert_carts(client_of(nodes[0].address), CARTS);
    assert_true(count_keys(&nodes[2], "ck::cart") > 0);
}

static void a_client_that_knows_better_replaces_an_old_record(void **state) {
    caskit_client *idle = miss_a_change("$S0,$S2");
    caskit_client *current =
        test_client(&CASKIT_CLIENT_OPTIONS(.servers = nodes[0].address, .cluster = 1), NULL);
    use_all_servers(current);
    flush_nodes(3);
    use_all_servers(idle);
    sleep_ms(IDLE_MS);
    fill_carts(current, CARTS);
    assert_carts(client_of(nodes[1].address), CARTS);
    assert_carts(idle, CARTS);
    assert_prints(shell(CASKIT "doctor --servers $S0,$S2 >out; echo $?"), 0, "0\n");
}

static void doctor_notices_an_old_record_and_init_mends_it(void **state) {
    caskit_client *idle = miss_a_change("$S0,$S1,$S2");
    flush_nodes(3);
    fill_carts(idle, CARTS);
    assert_prints(shell(CASKIT "doctor --servers $S0,$S1,$S2 " FINDINGS), 3, "note note unfit\n");
    assert_prints(shell(CASKIT "cluster init --servers $S0,$S1,$S2 " STATE), 0,
                  "3 member stable ok\n");
    assert_prints(shell(CASKIT "doctor --servers $S0,$S1,$S2 " FINDINGS), 0, "ok ok ok\n");
    assert_carts(idle, CARTS);
}

/* The first change is forgotten by all but one client, and another is made in its place. */
static void a_forgotten_change_does_not_outrank_a_later_one(void **state) {
    caskit_client *idle = miss_a_change("$S0,$S1,$S2");
    caskit_client *other = client_of(nodes[0].address);
    use_all_servers(other);
    flush_nodes(3);
    fill_carts(idle, CARTS);
    assert_prints(shell(CASKIT "cluster init --servers $S0,$S1 " STATE), 0, "2 member stable ok\n");
    sleep_ms(IDLE_MS);
    assert_carts(other, CARTS);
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

static void init_mends_members_that_were_given_two_clusters(void **state) {
    start_nodes(2, "");
    caskit_client *clients[] = {client_of(nodes[0].address), client_of(nodes[1].address)};
    for (size_t i = 0; i < COUNT(clients); i++) {
        assert_ok(caskit_cluster_init(clients[i], &fixture.error));
    }
    flush_nodes(2);
    use_all_servers(clients[0]);
    use_all_servers(clients[1]);
    assert_int_equal(shell(CASKIT "doctor --servers $S0,$S1")->exit_code, 3);
    init_cluster(2);
    sleep_ms(IDLE_MS);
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
        TRIAL(a_busy_client_puts_its_record_back_before_an_idle_one),
        TRIAL(a_client_that_knows_better_replaces_an_old_record),
        TRIAL(doctor_notices_an_old_record_and_init_mends_it),
        TRIAL(a_forgotten_change_does_not_outrank_a_later_one),
        TRIAL(a_member_that_returns_with_an_old_record_gets_the_new_one),
        TRIAL(init_mends_members_that_were_given_two_clusters),
        TRIAL(init_refuses_a_spelling_that_would_misplace_the_keys),
    };
    return RUN_TRIALS(tests);
}
