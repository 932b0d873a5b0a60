/* Changers that are killed, interrupted or aborted, or that have a rival. */
#include "load.h"
#include "trial.h"

#include <caskit/ratelimit.h>

#include <harness/storm.h>

#include <stdio.h>
#include <unistd.h>

#define CHANGE CASKIT "cluster change --servers $S0 "
#define SHOW CASKIT "cluster show --servers $S0 "

/* The change will drop node 0, keep node 1 and add two. */
static void begin_under_load(void) {
    start_nodes(4, "");
    init_cluster(2);
    load_start(CASKIT_CLIENT_OPTIONS(.servers = nodes[0].address), LOAD_LIGHT_MS);
}

static void assert_ends_well(size_t first, size_t last) {
    load_stop();
    char members[32];
    snprintf(members, sizeof members, "%zu member stable ok\n", last - first + 1);
    assert_prints(shell(SHOW "| cut -f2,3,6 | uniq -c | xargs"), 0, members);
    for (size_t i = 0; i < 4; i++) {
        if (i < first || i > last) {
            assert_int_equal(count_keys(&nodes[i], ""), count_keys(&nodes[i], RECORD_KEY));
            server_kill(&nodes[i]);
        }
    }
    load_check(nodes[1].address, NULL);
}

static void kill_and_run_again(const char *step, uint64_t keys, const char *phase_left) {
    begin_under_load();
    kill_changer(node_list(1, 3), step, keys);
    assert_prints(shell(SHOW "| cut -f3 | uniq"), 0, phase_left);
    assert_prints(shell(CHANGE "$S1,$S2,$S3 | cut -f1"), 0, "2\n");
    assert_ends_well(1, 3);
}

static void killed_while_checking(void **state) {
    kill_and_run_again("checking", 1, "stable\n");
}

static void killed_before_announcing(void **state) {
    kill_and_run_again("announcing", 0, "stable\n");
}

static void killed_before_clearing(void **state) {
    kill_and_run_again("clearing", 0, "announced\n");
}

static void killed_before_freezing(void **state) {
    kill_and_run_again("freezing", 0, "announced\n");
}

static void killed_before_copying(void **state) {
    kill_and_run_again("copying", 0, "frozen\n");
}

static void killed_while_copying(void **state) {
    kill_and_run_again("copying", 1, "frozen\n");
}

static void killed_before_cleaning(void **state) {
    kill_and_run_again("cleaning", 0, "cleaning\n");
}

static void killed_while_cleaning(void **state) {
    kill_and_run_again("cleaning", 1, "cleaning\n");
}

static void killed_before_switching_it_can_only_be_completed(void **state) {
    begin_under_load();
    kill_changer(node_list(1, 3), "switching", 0);
    assert_warns(shell(CHANGE "--abort"), 3, "can only be completed");
    assert_prints(shell(CHANGE "$S1,$S2,$S3 | cut -f1"), 0, "2\n");
    assert_ends_well(1, 3);
}

static void an_abort_goes_back_to_the_old_members(void **state) {
    begin_under_load();
    kill_changer(node_list(1, 3), "copying", 1);
    assert_prints(shell(SHOW "| cut -f2 | sort | xargs"), 0, "joining joining leaving member\n");
    assert_warns(shell(CHANGE "$S0,$S2"), 3, "another change is unfinished");
    assert_prints(shell(CHANGE "--abort"), 0, "2\t0\t0\t0\n");
    assert_prints(shell(CHANGE "--abort"), 0, "2\t0\t0\t0\n");
    assert_ends_well(0, 1);
}

static void two_changers_with_one_list_both_succeed(void **state) {
    begin_under_load();
    assert_prints(shell("{ " CHANGE "$S1,$S2,$S3 & " CHANGE "$S3,$S2,$S1 && wait $!; } | cut -f1"),
                  0, "2\n2\n");
    assert_ends_well(1, 3);
}

static void a_changer_with_another_list_is_turned_away(void **state) {
    begin_under_load();
    assert_warns(shell(CHANGE "$S1,$S2,$S3 & until " SHOW
                              "| grep joining; do kill -0 $! || exit; sleep 0.05; "
                              "done; kill -STOP $!; " CHANGE
                              "$S0,$S3; rival=$?; kill -CONT $!; wait $! && exit $rival"),
                 3, "another change is unfinished");
    assert_ends_well(1, 3);
}

static void an_interrupted_change_says_how_to_go_on(void **state) {
    start_nodes(2, "");
    fill_carts(client_of(nodes[0].address), 20);
    init_cluster(1);
    assert_warns(shell(CHANGE "$S1 & until " SHOW
                              "| grep joining; do kill -0 $! || exit; sleep 0.05; done; "
                              "kill -HUP $!; kill $!; wait $!"),
                 5, "run it again, or abort it");
    const shell_result *findings = shell(CASKIT "doctor --servers $S0 | grep -F unfit | cut -f2,5");
    assert_int_equal(findings->exit_code, 3);
    assert_contains(findings->out, "cluster\tkeys that move are out of service");
    assert_prints(shell(CHANGE "$S1 | cut -f2"), 0, "20\n");
    assert_carts(client_of(nodes[0].address), 20);
}

/* The freeze never ends here, so a call that waited for it would fail. */
static void calls_on_keys_that_stay_do_not_wait(void **state) {
    enum {
        CARTS = 60
    };
    start_nodes(2, "");
    fill_carts(client_of(node_list(0, 1)), CARTS);
    bool moves[CARTS];
    for (size_t i = 0; i < CARTS; i++) {
        char key[48];
        snprintf(key, sizeof key, "ck::cart:default:%zu", i);
        moves[i] = server_delete(&nodes[1], key);
    }
    assert_in_range(count_keys(&nodes[0], "ck::cart"), 1, CARTS - 1);
    server_flush(&nodes[0]);
    fill_carts(client_of(nodes[0].address), CARTS);
    init_cluster(1);
    kill_changer(node_list(0, 1), "copying", 0);

    for (uint64_t transport = 1; transport <= CASKIT_TRANSPORT_PIPELINED; transport++) {
        caskit_client_options options =
            CASKIT_CLIENT_OPTIONS(.servers = nodes[0].address, .transport = transport);
        caskit_client *patient = test_client(&options, NULL);
        options.timeout_ms = 20;
        for (size_t i = 0; i < CARTS; i++) {
            assert_status(read_cart(moves[i] ? test_client(&options, NULL) : patient, i),
                          moves[i] ? CASKIT_UNAVAILABLE : CASKIT_OK);
        }
    }
    size_t stays = 0;
    size_t leaves = 0;
    for (size_t i = 0; i < CARTS; i++) {
        *(moves[i] ? &leaves : &stays) = i;
    }
    assert_int_equal(shell(CASKIT "cart add %zu pear --servers $S0", stays)->exit_code, 0);
    assert_warns(shell("caskit cart add %zu pear --servers $S0", leaves), 3, "mov");
}

static bool hit_leaves(caskit_ratelimit *limiter, uint64_t remaining) {
    caskit_ratelimit_policy *policy;
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    assert_ok(caskit_ratelimit_policy_parse(&policy, "9/1h", &fixture.error));
    caskit_ratelimit_hit(limiter, policy, CASKIT_STR("a"), 1, &decision, &fixture.error);
    caskit_ratelimit_policy_free(policy);
    return decision.allowed && decision.remaining == remaining;
}

/* A journal's record bears its time, and one that is stored 7 s later has an unknown outcome. */
static void a_journalled_hit_outlasts_a_long_freeze(void **state) {
    start_nodes(2, "");
    caskit_client *changer = client_of(nodes[0].address);
    assert_ok(caskit_cluster_init(changer, &fixture.error));
    snprintf(fixture.server_list, sizeof fixture.server_list, "%s", nodes[0].address);
    int64_t *skew_us = shared_memory(sizeof *skew_us);
    caskit_ratelimit *limiter;
    assert_ok(caskit_ratelimit_open(&limiter, skewed_client(skew_us), "f",
                                    &CASKIT_RATELIMIT_OPTIONS(.journal = 1), &fixture.error));
    assert_true(hit_leaves(limiter, 8));
    kill_changer(nodes[1].address, "copying", 0);
    pid_t waiter = process_fork();
    if (waiter == 0) {
        _exit(!hit_leaves(limiter, 7));
    }
    sleep_ms(300);
    *skew_us = 10000000;
    assert_ok(caskit_cluster_change(changer, nodes[1].address, NULL, NULL, &fixture.error));
    assert_int_equal(process_wait(waiter), 0);
    assert_true(hit_leaves(limiter, 6));
    caskit_ratelimit_close(limiter);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TRIAL(killed_while_checking),
        TRIAL(killed_before_announcing),
        TRIAL(killed_before_clearing),
        TRIAL(killed_before_freezing),
        TRIAL(killed_before_copying),
        TRIAL(killed_while_copying),
        TRIAL(killed_before_switching_it_can_only_be_completed),
        TRIAL(killed_before_cleaning),
        TRIAL(killed_while_cleaning),
        TRIAL(an_abort_goes_back_to_the_old_members),
        TRIAL(two_changers_with_one_list_both_succeed),
        TRIAL(a_changer_with_another_list_is_turned_away),
        TRIAL(an_interrupted_change_says_how_to_go_on),
        TRIAL(a_journalled_hit_outlasts_a_long_freeze),
        TRIAL(calls_on_keys_that_stay_do_not_wait),
    };
    return RUN_TRIALS(tests);
}
