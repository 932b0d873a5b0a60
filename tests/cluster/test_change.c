/* Changes that run to their end. */
#include "load.h"
#include "trial.h"

#include <transport/certificates.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void two_servers_become_four_and_then_two_others_under_load(void **state) {
    start_tcp_nodes(4, "");
    load_start(CASKIT_CLIENT_OPTIONS(.servers = node_list(0, 1)), LOAD_HEAVY_MS);
    init_cluster(2);
    assert_prints(shell(CASKIT "cluster change $S0,$S1,$S2,$S3 --servers $S0 | cut -f1"), 0, "2\n");
    load_await_round();
    for (size_t i = 0; i < 4; i++) {
        assert_in_range(count_keys(&nodes[i], "ck::"), 20, 1000);
    }
    assert_prints(shell(CASKIT "cluster change $S2,$S3 --servers $S1 | cut -f1"), 0, "3\n");
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(count_keys(&nodes[i], "ck::"), 1);
    }
    assert_prints(shell(CASKIT "cluster show --servers $S0 | cut -f1 | sort | diff - <(printf "
                               "'%%s\\n' $S2 $S3 | sort)"),
                  0, "");
    load_await_round();
    server_kill(&nodes[0]);
    server_kill(&nodes[1]);
    load_stop();
    load_check(nodes[3].address, NULL);
}

static void a_change_works_over_tls_with_a_login(void **state) {
    make_credentials();
    start_tcp_nodes(3, WITH_TLS WITH_LOGIN);
    const char *as_user =
        "unset CASKIT_TRANSPORT; export" TRUSTING LOGGED_IN " CASKIT_SERVERS=tls://$S0,tls://$S1;";
    assert_int_equal(shell("%s " CASKIT "cluster init", as_user)->exit_code, 0);
    char seed[100];
    snprintf(seed, sizeof seed, "tls://localhost:%s", port_of(&nodes[1]));
    load_start(CASKIT_CLIENT_OPTIONS(.servers = seed, .tls_ca_file = "ca.pem", .user = USER,
                                     .password = PASSWORD, .cluster = 1,
                                     .transport = CASKIT_TRANSPORT_PIPELINED),
               LOAD_LIGHT_MS);
    assert_warns(shell("%s CASKIT_PASSWORD=wrong " CASKIT "cluster change $S1,$S2", as_user), 3,
                 "authentication");
    assert_prints(shell("%s " CASKIT "cluster change tls://$S1,$S2 | cut -f1", as_user), 0, "2\n");
    assert_prints(
        shell("%s " CASKIT "doctor | cut -f2,3 | grep -E '^(load|cluster)' | xargs", as_user), 0,
        "load ok cluster ok load ok cluster ok\n");
    load_stop();
    server_kill(&nodes[0]);
    load_check(seed, NULL);
}

/* Lends the first line of the reply. */
static const char *ask(const server *node, const char *request) {
    static char line[256];
    int fd = connect_to(node->address);
    ssize_t size = dprintf(fd, "%s\r\n", request) > 0 ? read(fd, line, sizeof line - 1) : 0;
    close(fd);
    require(size > 0);
    line[size] = '\0';
    line[strcspn(line, "\r")] = '\0';
    return line;
}

static void flags_and_lifetimes_move_and_the_keys_of_others_stay(void **state) {
    start_nodes(2, "");
    init_cluster(1);
    assert_string_equal(ask(&nodes[0], "set ck::value:f:lasting 4000000000 0 1\r\nx"), "STORED");
    assert_string_equal(ask(&nodes[0], "set ck::value:f:passing 7 1000 1\r\ny"), "STORED");
    const char *others[] = {"session:1", "ck", "ck:other:cart:default:1", "xck::value:f:a"};
    for (size_t i = 0; i < 2 * COUNT(others); i++) {
        server_set(&nodes[i % 2], others[i / 2], &"ab"[i % 2], 1);
    }
    assert_prints(shell(CASKIT "cluster change $S1 --servers $S0 | cut -f2"), 0, "2\n");

    assert_string_equal(ask(&nodes[1], "mg ck::value:f:lasting f t"), "HD f4000000000 t-1");
    assert_string_equal(ask(&nodes[1], "mg ck::value:f:passing f"), "HD f7");
    assert_int_equal(count_keys(&nodes[0], "ck::value"), 0);
    for (size_t i = 0; i < 2 * COUNT(others); i++) {
        char *value = server_get(&nodes[i % 2], others[i / 2], &(size_t){0});
        assert_string_equal(value, i % 2 ? "b" : "a");
        free(value);
    }
    assert_warns(shell(CASKIT "cluster show --namespace other --servers $S0"), 1, "no cluster");
}

/* The twin stays where it is, and so shows what is left of the lifetime. */
static void a_lifetime_is_neither_cut_nor_begun_anew(void **state) {
    start_nodes(2, "");
    assert_string_equal(ask(&nodes[0], "set ck::value:f:a 0 1000 1\r\nx"), "STORED");
    assert_string_equal(ask(&nodes[0], "set twin 0 1000 1\r\nx"), "STORED");
    init_cluster(1);
    sleep_ms(4000);
    assert_prints(shell(CASKIT "cluster change $S1 --servers $S0 | cut -f2"), 0, "1\n");
    int64_t left_s = server_ttl(&nodes[0], "twin");
    assert_in_range(server_ttl(&nodes[1], "ck::value:f:a"), left_s, left_s + 6);
}

/* With 25 servers the ring gives each fewer points than with 24. */
static void keys_also_move_between_servers_that_stay(void **state) {
    start_nodes(25, "-m 8 -o hashpower=12,no_lru_maintainer");
    caskit_client *old = client_of(node_list(0, 23));
    fill_carts(old, 2000);
    init_cluster(24);
    const shell_result *arrivals =
        shell(CASKIT "cluster change %s --servers $S7 --dry-run | awk -v new=$S24 '$1 != new "
                     "{ sum += $5 } END { print sum }'",
              node_list(0, 24));
    assert_in_range(strtoul(arrivals->out, NULL, 10), 1, 200);
    assert_prints(shell(CASKIT "cluster change %s --servers $S7 | cut -f1", node_list(0, 24)), 0,
                  "2\n");
    assert_carts(old, 2000);
    assert_carts(client_of(nodes[24].address), 2000);
    size_t copies = 0;
    for (size_t i = 0; i < 25; i++) {
        copies += count_keys(&nodes[i], "ck::cart");
    }
    assert_int_equal(copies, 2000);
}

static void a_dry_run_says_what_moves_and_changes_nothing(void **state) {
    start_nodes(2, "");
    fill_carts(client_of(nodes[0].address), 100);
    init_cluster(1);
    const shell_result *plan = shell(CASKIT "cluster change $S1 --servers $S0 --dry-run >plan && "
                                            "cut -f2,3,5,7 plan");
    assert_prints(plan, 0, "100\t100\t0\t0\n0\t0\t100\t0\n");
    assert_contains(plan->err, "100 keys of ");
    assert_int_equal(count_keys(&nodes[1], ""), 0);
    assert_prints(shell(CASKIT "cluster show --servers $S0 | cut -f2-4"), 0, "member\tstable\t1\n");

    const shell_result *done =
        shell(CASKIT "cluster change $S1 --servers $S0 --json | sed \"s/:$(head -1 plan | cut -f4),"
                     "/:PLANNED,/; s/:[0-9]\\{4,\\}}/:LONG}/\"");
    assert_prints(done, 0,
                  "{\"epoch\":2,\"moved_keys\":100,\"moved_bytes\":PLANNED,\"freeze_ms\":LONG}\n");
    assert_string_equal(done->err, "");
    assert_prints(shell(CASKIT "cluster change $S1 --servers $S0"), 0, "2\t0\t0\t0\n");
}

static void a_terminal_shows_each_step(void **state) {
    start_nodes(2, "");
    init_cluster(1);
    assert_prints(shell("script -qec '" CASKIT "cluster change $S1 --servers $S0' /dev/null | "
                        "grep -oE '[a-z]+ing' | uniq | xargs"),
                  0,
                  "checking announcing clearing freezing copying verifying switching cleaning\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TRIAL(two_servers_become_four_and_then_two_others_under_load),
        TRIAL(a_change_works_over_tls_with_a_login),
        TRIAL(flags_and_lifetimes_move_and_the_keys_of_others_stay),
        TRIAL(a_lifetime_is_neither_cut_nor_begun_anew),
        TRIAL(keys_also_move_between_servers_that_stay),
        TRIAL(a_dry_run_says_what_moves_and_changes_nothing),
        TRIAL(a_terminal_shows_each_step),
    };
    return RUN_TRIALS(tests);
}
