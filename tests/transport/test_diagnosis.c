/* `caskit doctor` on ports that are not what the client takes them for. */
#include "certificates.h"

#include <stdlib.h>
#include <string.h>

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
    assert_unfit(examine("", "", secure_server("-B binary")), "only the binary", "-B binary");
}

static void a_dead_server_is_not_taken_for_any_of_those(void **state) {
    server *target = secure_server(WITH_TLS);
    server_kill(target);
    assert_unfit(examine("", "", target), "refused", "see that memcached runs");
    assert_unfit(examine(TRUSTING, "tls://", target), "refused", "see that memcached runs");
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
    };
    return RUN_TESTS(tests, 0);
}
