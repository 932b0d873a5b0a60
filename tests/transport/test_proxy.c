/* Behind a proxy. With TEST_PROXY=nutcracker, twemproxy takes the place of the one that hangs up.
 */
#include "peer.h"

#include <caskit/ratelimit_async.h>

#include <harness/shell.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HANGS_UP ""

static const char *const transports[] = {"libmemcached", "pipelined"};
static peer proxy;

static bool has_twemproxy(void) {
    return getenv("TEST_PROXY") != NULL; // NOLINT(concurrency-mt-unsafe): one thread
}

static void start_twemproxy(int connections) {
    snprintf(proxy.address, sizeof proxy.address, "127.0.0.1:%u", free_port());
    shell("printf '%%s\\n' 'pool:' '  listen: %s' '  server_connections: %d' '  servers:' "
          "'   - %s:1' >proxy.yml",
          proxy.address, connections, fixture.servers[0].address);
    proxy.pid =
        process_start("nutcracker -c proxy.yml -o proxy.log -a 127.0.0.1 -s %u", free_port());
    require(await_listener(proxy.pid, proxy.address));
}

static void start_proxy(const char *stats) {
    flush_servers();
    if (stats[0] == '\0' && has_twemproxy()) {
        start_twemproxy(1);
    } else {
        peer_start(&proxy, serve_as_proxy,
                   &(proxy_plan){&fixture.servers[0], shared_memory(sizeof(proxy_log)), stats});
    }
}

/* `notes` are the checks that are not "ok", but for the time of a read on a busy machine. */
static void assert_doctor_notes(const char *stats, const char *notes, const char *advice) {
    for (size_t i = 0; i < COUNT(transports); i++) {
        start_proxy(stats);
        const shell_result *result = shell(
            "CASKIT_TRANSPORT=%s caskit doctor --timeout 20s --servers %s | tee /dev/stderr | "
            "awk -F'\\t' '$3 != \"ok\" && $2 != \"reachable\" { print $2, $3 }' | xargs",
            transports[i], proxy.address);
        peer_stop(&proxy);
        assert_prints(result, 0, notes);
        assert_contains(result->err, advice);
        assert_contains(result->err, "a pause of the server can shorten lifetimes");
        assert_contains(result->err, "load\tok");
    }
}

static void doctor_knows_a_proxy_that_hangs_up_on_stats(void **state) {
    assert_doctor_notes(HANGS_UP, "proxy note clock note locks note\n",
                        "list the servers behind it");
}

static void doctor_knows_a_proxy_by_its_statistics(void **state) {
    assert_doctor_notes("STAT version router 41\r\nSTAT time 1800000000\r\nEND\r\n",
                        "proxy note clock note locks note\n", "list the servers behind it");
    assert_doctor_notes("STAT time 1800000000\r\nSTAT curr_items 0\r\nSTAT proxy_conn_requests "
                        "1\r\nEND\r\n",
                        "proxy note clock note locks note\n", "list the servers behind it");
}

static void doctor_says_that_a_server_without_stats_gives_no_clock(void **state) {
    assert_doctor_notes("ERROR\r\n", "settings note clock note locks note\n",
                        "allow the stats command");
}

static void every_structure_works_behind_a_proxy(void **state) {
    for (size_t i = 0; i < COUNT(transports); i++) {
        start_proxy(HANGS_UP);
        const shell_result *result = shell(
            "export CASKIT_TRANSPORT=%s CASKIT_SERVERS=%s; set -e; "
            "ck() { caskit \"$1\" \"$2\" --timeout 20s \"${@:3}\"; }; "
            "for i in {1..8}; do { ck limit hit f u --rule 5/1h || true; ck counter add c 3; "
            "ck cart add c apple >/dev/null; } & done | grep -c ^allowed; "
            "ck counter get c --json | grep -o '\"total\":[0-9]*'; "
            "ck cart show c --json | grep -o '\"quantity\":[0-9]*'; "
            "ck bloom create b --capacity 100000; "
            "seq 2000 | ck bloom add b >/dev/null; seq 2000 | ck bloom check b | grep -c ^present; "
            "ck lock run l -- echo held; CASKIT_LOCK_GUARD=on ck lock run m --lease 1s -- true "
            "2>&1 | "
            "grep -o 'wait 1 s.*as a proxy cannot' | wc -l",
            transports[i], proxy.address);
        peer_stop(&proxy);
        assert_prints(result, 0, "5\n\"total\":24\n\"quantity\":8\n2000\nheld\n1\n");
    }
}

/* With several connections to its server, twemproxy lets a read overtake the write before it. */
static void answers_are_right_when_twemproxy_reorders_requests(void **state) {
    for (size_t i = 0; i < COUNT(transports); i++) {
        flush_servers();
        start_twemproxy(4);
        const shell_result *result =
            shell("export CASKIT_TRANSPORT=%s CASKIT_SERVERS=%s; "
                  "ck() { caskit \"$@\" --timeout 20s; }; "
                  "for i in {1..20}; do seq ${i}000 ${i}999 | "
                  "ck dedup seen --create --capacity 1M --error-rate 1e-9; done | wc -l; "
                  "for i in {1..150}; do ck limit hit f u --rule 100/1h; done | "
                  "grep -c ^allowed; "
                  "{ seq 300; seq 300; } | ck counter feed >/dev/null; "
                  "ck counter get $(seq 300) --json | grep -c '\"total\":2,'",
                  transports[i], proxy.address);
        peer_stop(&proxy);
        assert_prints(result, 0, "20000\n100\n300\n");
    }
}

static void a_filter_is_made_and_loaded_without_stats(void **state) {
    const char *const replies[] = {HANGS_UP, "ERROR\r\n"};
    for (size_t i = 0; i < COUNT(replies) * COUNT(transports); i++) {
        start_proxy(replies[i / COUNT(transports)]);
        const shell_result *result =
            shell("export CASKIT_TRANSPORT=%s CASKIT_SERVERS=%s; "
                  "echo a | caskit dedup b --create --capacity 9 --timeout 20s && "
                  "caskit bloom save b file --timeout 20s && "
                  "caskit bloom load c file --timeout 20s && caskit bloom check c a --timeout 20s",
                  transports[i % COUNT(transports)], proxy.address);
        peer_stop(&proxy);
        assert_prints(result, 0, "a\npresent\n");
    }
}

static void clock_ids_are_given_where_no_server_tells_its_time(void **state) {
    const char *const replies[] = {HANGS_UP, "ERROR\r\n"};
    for (size_t i = 0; i < COUNT(replies) * COUNT(transports); i++) {
        start_proxy(replies[i / COUNT(transports)]);
        const shell_result *result =
            shell("caskit id next orders --max-skew 5ms --timeout 20s --transport %s --servers %s",
                  transports[i % COUNT(transports)], proxy.address);
        peer_stop(&proxy);
        assert_int_equal(result->exit_code, 0);
        require(result->out_size > 1);
    }
}

/* A hang-up would put the hits of other threads on that connection in doubt. */
static void a_limiter_does_not_ask_a_proxy_that_hangs_up_about_losses(void **state) {
    proxy_log *log = shared_memory(sizeof *log);
    peer_start(&proxy, serve_as_proxy, &(proxy_plan){&fixture.servers[0], log, HANGS_UP});
    caskit_client *client =
        test_client(&CASKIT_CLIENT_OPTIONS(.servers = proxy.address, .timeout_ms = 20000), NULL);
    caskit_ratelimit *limiter;
    caskit_ratelimit_policy *policy;
    assert_ok(caskit_ratelimit_open(&limiter, client, "api", NULL, NULL));
    assert_ok(caskit_ratelimit_policy_parse(&policy, "100/1m", NULL));
    for (int i = 0; i < 8; i++) {
        caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
        assert_ok(caskit_ratelimit_hit(limiter, policy, CASKIT_STR("u"), 1, &decision, NULL));
        assert_true(decision.after_loss);
        sleep_ms(25);
    }
    /* Four are lost to the question about the clock, which comes before any hit. */
    assert_in_range(log->connections, 1, 5);
    caskit_ratelimit_policy_free(policy);
    caskit_ratelimit_close(limiter);
    peer_stop(&proxy);
}

/* As a proxy with a dead server behind it, which fails each line that has a key of that server. */
static void serve_all_but_the_dead(int fd, const void *target) {
    FILE *client = fdopen(fd, "r");
    int link = connect_to(((const server *)target)->address);
    FILE *replies = fdopen(link, "r");
    for (char text[8192]; fgets(text, sizeof text / 2, client);) {
        bool is_dead = strstr(text, ":dead") != NULL;
        size_t size = strlen(text);
        char data_size[8];
        if (strncmp(text, "get", 3) != 0 && sscanf(text, "%*s %*s %*s %*s %7s", data_size) == 1) {
            size += fread(text + size, 1, strtoul(data_size, NULL, 10) + 2, client);
        }
        if (is_dead) {
            peer_send(fd, "SERVER_ERROR dead\r\n", strlen("SERVER_ERROR dead\r\n"));
            continue;
        }
        peer_send(link, text, size);
        for (bool has_more = true; has_more && fgets(text, sizeof text / 2, replies);) {
            size = strlen(text);
            has_more = strncmp(text, "STAT", 4) == 0;
            if (sscanf(text, "VALUE %*s %*s %7s", data_size) == 1) {
                size += fread(text + size, 1, strtoul(data_size, NULL, 10) + 2, replies);
                has_more = true;
            }
            peer_send(fd, text, size);
        }
    }
}

static void hits_that_share_a_read_do_not_fail_for_a_dead_server_of_another(void **state) {
    static const char *const subjects[] = {"a", "dead", "b"};
    flush_servers();
    peer_start(&proxy, serve_all_but_the_dead, &fixture.servers[0]);
    caskit_client *client =
        test_client(&CASKIT_CLIENT_OPTIONS(.servers = proxy.address, .timeout_ms = 20000), NULL);
    caskit_ratelimit *limiter;
    caskit_ratelimit_policy *policy;
    caskit_loop *loop;
    caskit_call *call;
    caskit_ratelimit_decision decisions[3] = {CASKIT_RATELIMIT_DECISION()};
    assert_ok(caskit_ratelimit_open(&limiter, client, "api", NULL, NULL));
    assert_ok(caskit_ratelimit_policy_parse(&policy, "100/1m", NULL));
    assert_ok(caskit_loop_new(&loop, client, NULL, NULL));
    assert_ok(caskit_ratelimit_hit(limiter, policy, CASKIT_STR("first"), 1, decisions, NULL));
    for (size_t i = 0; i < 3; i++) {
        decisions[i] = CASKIT_RATELIMIT_DECISION();
        assert_ok(caskit_ratelimit_hit_start(&call, loop, limiter, policy, CASKIT_STR(subjects[i]),
                                             1, &decisions[i], NULL));
    }
    for (size_t i = 0; i < 3; i++) {
        caskit_loop_wait(loop, -1);
        caskit_call_finish(caskit_loop_take_done(loop), NULL);
    }
    for (size_t i = 0; i < 3; i++) {
        bool is_exact =
            decisions[i].allowed && !decisions[i].degraded && decisions[i].remaining == 99;
        assert_int_equal(is_exact, i != 1);
    }
    caskit_loop_free(loop);
    caskit_ratelimit_policy_free(policy);
    caskit_ratelimit_close(limiter);
    peer_stop(&proxy);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(doctor_knows_a_proxy_that_hangs_up_on_stats),
        TEST(doctor_knows_a_proxy_by_its_statistics),
        TEST(doctor_says_that_a_server_without_stats_gives_no_clock),
        TEST(every_structure_works_behind_a_proxy),
        TEST(a_limiter_does_not_ask_a_proxy_that_hangs_up_about_losses),
        TEST(hits_that_share_a_read_do_not_fail_for_a_dead_server_of_another),
        TEST(a_filter_is_made_and_loaded_without_stats),
        TEST(clock_ids_are_given_where_no_server_tells_its_time),
    };
    const struct CMUnitTest real_only[] = {
        TEST(answers_are_right_when_twemproxy_reorders_requests),
    };
    return RUN_TESTS(tests, 1) || (has_twemproxy() && RUN_TESTS(real_only, 1));
}
