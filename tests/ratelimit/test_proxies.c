/* Which address counts as the client's, behind proxies. */
#include "harness/harness.h"

#include <caskit/ratelimit_headers.h>

#include <stdio.h>

static void assert_client(const char *peer, const char *forwarded, uint64_t count,
                          const char *proxies, const char *expected) {
    caskit_ratelimit_networks *networks;
    assert_ok(caskit_ratelimit_networks_parse(&networks, proxies, &fixture.error));
    caskit_bytes client =
        caskit_ratelimit_client_address(caskit_str(peer), caskit_str(forwarded), count, networks);
    caskit_ratelimit_networks_free(networks);
    char text[100];
    snprintf(text, sizeof text, "%.*s", (int)client.size, (const char *)client.data);
    assert_string_equal(text, expected);
}

static void only_what_trusted_proxies_wrote_is_believed(void **state) {
    const char *chain = "203.0.113.9, 192.0.2.1,\t10.0.0.2 ";
    assert_client("10.0.0.1", chain, 0, "", "10.0.0.1");
    assert_client("10.0.0.1", chain, 1, "", "10.0.0.2");
    assert_client("10.0.0.1", chain, 2, "", "192.0.2.1");
    assert_client("10.0.0.1", chain, 0, "10.0.0.0/8", "192.0.2.1");
    assert_client("198.51.100.1", chain, 0, "10.0.0.0/8", "198.51.100.1");
    assert_client("", chain, 1, "10.0.0.2", "192.0.2.1");
    assert_client("10.0.0.1", "10.0.0.3, 192.0.2.1", 0, "10.0.0.0/8", "192.0.2.1");
    assert_client("::ffff:10.0.0.1", "[2001:db8::1]:443", 0, "10.0.0.1", "[2001:db8::1]:443");
}

static void a_short_or_damaged_header_gives_the_last_address(void **state) {
    assert_client("10.0.0.1", NULL, 1, "", "10.0.0.1");
    assert_client("10.0.0.1", "192.0.2.1", 3, "", "192.0.2.1");
    assert_client("10.0.0.1", "203.0.113.9, unknown", 1, "10.0.0.0/8", "10.0.0.1");
    assert_client("10.0.0.1", "203.0.113.9,", 1, "", "10.0.0.1");
    assert_client("", "203.0.113.9, 192.0.2.1, unix:", 2, "", "192.0.2.1");
}

static void a_network_ends_at_its_last_bit(void **state) {
    caskit_ratelimit_networks *networks;
    assert_ok(caskit_ratelimit_networks_parse(&networks, "172.16.0.0/12, 2001:db8::/33 ,::1,",
                                              &fixture.error));
    const char *inside[] = {"172.16.0.0", "172.31.255.255:80", "2001:db8:7fff::1", "::1"};
    const char *outside[] = {
        "172.15.255.255", "172.32.0.0", "2001:db8:8000::", "::2", "64:ff9b::ac10:1", "unknown", ""};
    for (size_t i = 0; i < COUNT(inside); i++) {
        assert_int_equal(caskit_ratelimit_networks_contain(networks, caskit_str(inside[i])), 1);
    }
    for (size_t i = 0; i < COUNT(outside); i++) {
        assert_int_equal(caskit_ratelimit_networks_contain(networks, caskit_str(outside[i])), 0);
    }
    caskit_ratelimit_networks_free(networks);
}

static void a_bad_network_is_named(void **state) {
    const char *bad[] = {"10.0.0.0/33", "::/129", "10.0.0.0/", "/8", "10.0.0", "::1 ::2", "proxy"};
    for (size_t i = 0; i < COUNT(bad); i++) {
        caskit_ratelimit_networks *networks;
        assert_fails(caskit_ratelimit_networks_parse(&networks, bad[i], &fixture.error),
                     CASKIT_INVALID_ARGUMENT, bad[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(only_what_trusted_proxies_wrote_is_believed),
        TEST(a_short_or_damaged_header_gives_the_last_address),
        TEST(a_network_ends_at_its_last_bit),
        TEST(a_bad_network_is_named),
    };
    return RUN_TESTS(tests, 1);
}
