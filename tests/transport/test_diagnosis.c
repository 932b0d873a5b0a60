/* `caskit doctor` on ports that are not what the client takes them for. With
 * TEST_PROXY=nutcracker, it also meets twemproxy. */
#include "certificates.h"
#include "peer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const transports[] = {"CASKIT_TRANSPORT=libmemcached",
                                         "CASKIT_TRANSPORT=pipelined"};

static const shell_result *examine(const char *variables, const char *scheme,
                                   const server *target) {
    return shell("%s caskit doctor --timeout 20s --servers %s%s | cut -f2-", variables, scheme,
                 target->address);
}

static void assert_fit(const shell_result *result) {
    assert_warns(result, 0, "");
    assert_contains(result->out, "idle_timeout\tok");
    assert_contains(result->out, "order\tok");
    assert_contains(result->out, "load\tok");
    assert_null(strstr(result->out, "proxy\t"));
    assert_null(strstr(result->out, "clock\t"));
}

/* One finding, whose detail and advice have these words. */
static void assert_unfit(const shell_result *result, const char *detail, const char *advice) {
    assert_warns(result, 3, "");
    assert_contains(result->out, "reachable\tunfit\t");
    assert_int_equal(strcspn(result->out, "\n") + 1, result->out_size);
    const char *last_field = strrchr(result->out, '\t');
    assert_contains(result->out, detail);
    require(strstr(result->out, detail) < last_field);
    assert_contains(last_field, advice);
    assert_null(strstr(result->out, "sesame"));
}

static void it_works_on_both_transports_and_with_tls_and_a_login(void **state) {
    for (size_t i = 0; i < COUNT(transports); i++) {
        assert_fit(examine(transports[i], "", secure_server("")));
    }
    assert_fit(examine(TRUSTING LOGGED_IN, "tls://", secure_server(WITH_TLS WITH_LOGIN)));
}

static void a_tls_port_is_recognised(void **state) {
    const server *target = secure_server(WITH_TLS);
    for (size_t i = 0; i < COUNT(transports); i++) {
        assert_unfit(examine(transports[i], "", target), "port speaks TLS", "write tls://");
    }
    assert_unfit(examine(LOGGED_IN, "", target), "port speaks TLS", "write tls://");
}

static void a_plain_port_that_is_asked_for_tls_is_recognised(void **state) {
    assert_unfit(examine(TRUSTING, "tls://", secure_server("")), "does not speak TLS",
                 "remove tls://");
    assert_unfit(examine(TRUSTING LOGGED_IN, "tls://", secure_server(WITH_LOGIN)),
                 "does not speak TLS", "remove tls://");
}

static void each_certificate_fault_gets_its_own_advice(void **state) {
    const server *target = secure_server(WITH_CLIENT_CERTIFICATES);
    assert_unfit(examine("", "tls://", target), "not accepted", "CASKIT_TLS_CA");
    assert_unfit(examine(TRUSTING " CASKIT_TLS_NAME=other", "tls://", target), "mismatch",
                 "CASKIT_TLS_NAME");
    assert_unfit(examine(TRUSTING, "tls://", target), "TLS", "CASKIT_TLS_CERT");
}

static void a_server_that_wants_a_login_is_recognised(void **state) {
    const server *target = secure_server(WITH_LOGIN);
    for (size_t i = 0; i < COUNT(transports); i++) {
        assert_unfit(examine(transports[i], "", target), "authentication is required",
                     "CASKIT_USER and CASKIT_PASSWORD");
    }
    assert_unfit(examine(LOGGED_IN "2", "", target), "authentication failed", "(-Y)");
    assert_unfit(examine(TRUSTING, "tls://", secure_server(WITH_TLS WITH_LOGIN)),
                 "authentication is required", "CASKIT_USER and CASKIT_PASSWORD");
}

static void a_server_with_only_sasl_or_the_binary_protocol_is_recognised(void **state) {
    shell("echo 'mech_list: plain' >memcached.conf");
    setenv("SASL_CONF_PATH", fixture.directory, 1); // NOLINT(concurrency-mt-unsafe): one thread
    const server *target = secure_server("-S");
    for (size_t i = 0; i < COUNT(transports); i++) {
        assert_unfit(examine(transports[i], "", target), "wants a SASL login", "-Y");
        assert_warns(shell("%s caskit counter add c 1 --timeout 20s --servers %s", transports[i],
                           target->address),
                     3, "SASL");
    }
    assert_unfit(examine(LOGGED_IN, "", target), "wants a SASL login", "-Y");
    assert_unfit(examine(TRUSTING, "tls://", secure_server("-S" WITH_TLS)), "wants a SASL login",
                 "-Y");
    shell("echo 'mech_list: not-installed' >memcached.conf");
    assert_unfit(examine("", "", secure_server("-S")), "wants a SASL login", "-Y");
    assert_unfit(examine("", "", secure_server("-B binary")), "only the binary", "-B binary");
}

static void a_dead_server_is_not_taken_for_any_of_those(void **state) {
    server *target = secure_server(WITH_TLS);
    server_kill(target);
    assert_unfit(examine("", "", target), "refused", "see that memcached runs");
    assert_unfit(examine(TRUSTING, "tls://", target), "refused", "see that memcached runs");
}

/* Passes one command on, and puts the server's reply into `reply`. */
static void forward(FILE *target, const char *command, char reply[static 1024]) {
    dprintf(fileno(target), "%s", command);
    size_t size = 0;
    while (fgets(reply + size, (int)(1024 - size), target) && command[0] == 'g' &&
           strcmp(reply + size, "END\r\n") != 0) {
        size = strlen(reply);
    }
}

/* The replies keep their order, but each `incr` reaches the server after the command behind it. */
static void serve_out_of_order(int fd, const void *target_server) {
    FILE *client = fdopen(fd, "r");
    FILE *target = fdopen(connect_to(((const server *)target_server)->address), "r");
    char command[512];
    char held[512] = "";
    while (client && target && fgets(command, 256, client) && command[0] != 's') {
        if (command[0] == 'i') {
            memcpy(held, command, sizeof held);
            continue;
        }
        bool has_value = command[0] == 'a' || command[0] == 'c';
        if (has_value && !fgets(command + strlen(command), 256, client)) {
            break;
        }
        char replies[2][1024] = {""};
        forward(target, command, replies[1]);
        if (held[0]) {
            forward(target, held, replies[0]);
            held[0] = '\0';
        }
        dprintf(fd, "%s%s", replies[0], replies[1]);
    }
    _exit(0);
}

static void assert_order(peer *proxy, int exit_code, const char *finding) {
    for (size_t i = 0; i < COUNT(transports); i++) {
        const shell_result *result =
            shell("%s caskit doctor --timeout 20s --servers %s | cut -f2,3,5 | grep ^order",
                  transports[i], proxy->address);
        assert_int_equal(result->exit_code, exit_code);
        assert_contains(result->out, finding);
    }
    peer_stop(proxy);
}

#define OUT_OF_ORDER "order\tunfit\tset server_connections to 1"

static void a_proxy_that_lets_a_read_overtake_a_write_is_unfit(void **state) {
    peer proxy;
    peer_start(&proxy, serve_out_of_order, secure_server(""));
    assert_order(&proxy, 3, OUT_OF_ORDER);
}

static void twemproxy_is_fit_only_with_one_connection_to_each_server(void **state) {
    if (!getenv("TEST_PROXY")) { // NOLINT(concurrency-mt-unsafe): one thread
        skip();
    }
    const server *target = secure_server("");
    const int counts[] = {1, 2, 4, 64};
    for (size_t i = 0; i < COUNT(counts); i++) {
        peer proxy;
        snprintf(proxy.address, sizeof proxy.address, "127.0.0.1:%u", free_port());
        shell("printf '%%s\\n' 'pool:' '  listen: %s' '  server_connections: %d' '  servers:' "
              "'   - %s:1' >proxy.yml",
              proxy.address, counts[i], target->address);
        proxy.pid =
            process_start("nutcracker -c proxy.yml -o proxy.log -a 127.0.0.1 -s %u", free_port());
        require(await_listener(proxy.pid, proxy.address));
        assert_order(&proxy, counts[i] == 1 ? 0 : 3, counts[i] == 1 ? "order\tok" : OUT_OF_ORDER);
    }
}

/* Each connection goes to the next of two servers. */
static void serve_as_load_balancer(int fd, const void *plans) {
    const proxy_plan *first = plans;
    serve_as_proxy(fd, first + first->log->connections % 2);
}

static void a_load_balancer_before_two_servers_is_unfit(void **state) {
    proxy_log *log = shared_memory(sizeof *log);
    proxy_plan plans[] = {{&fixture.servers[0], log, NULL}, {&fixture.servers[1], log, NULL}};
    peer balancer;
    peer_start(&balancer, serve_as_load_balancer, plans);
    for (size_t i = 0; i < COUNT(transports); i++) {
        const shell_result *result =
            shell("%s caskit doctor --timeout 20s --servers %s | grep unfit", transports[i],
                  balancer.address);
        assert_int_equal(result->exit_code, 3);
        assert_contains(result->out, "no load balancer");
    }
    peer_stop(&balancer);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SECURE_TEST(it_works_on_both_transports_and_with_tls_and_a_login),
        SECURE_TEST(a_tls_port_is_recognised),
        SECURE_TEST(a_plain_port_that_is_asked_for_tls_is_recognised),
        SECURE_TEST(each_certificate_fault_gets_its_own_advice),
        SECURE_TEST(a_server_that_wants_a_login_is_recognised),
        SECURE_TEST(a_server_with_only_sasl_or_the_binary_protocol_is_recognised),
        SECURE_TEST(a_dead_server_is_not_taken_for_any_of_those),
        SECURE_TEST(a_proxy_that_lets_a_read_overtake_a_write_is_unfit),
        SECURE_TEST(twemproxy_is_fit_only_with_one_connection_to_each_server),
        TEST(a_load_balancer_before_two_servers_is_unfit),
    };
    return RUN_TESTS(tests, 2);
}
