/* TLS to real memcached, with certificates that each test makes. */
#include "certificates.h"
#include "peer.h"

#include "system/sanitizers.h"

#include <core/tally.h>
#include <faults/wire.h>
#include <harness/storm.h>

#include <caskit-private/checks.h>

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define CLIENT " CASKIT_TLS_CERT=client.pem CASKIT_TLS_KEY=client.key"
#define STRANGER " CASKIT_TLS_CERT=stranger.pem CASKIT_TLS_KEY=stranger.key"
#define WITH_ONLY_TLS_1_3 WITH_TLS ",ssl_min_version=3"
#define ONLY_TLS_1_2 " OPENSSL_CONF=policy.cnf"

static const char *url(const char *host, const server *target) {
    static char text[100];
    snprintf(text, sizeof text, "tls://%s:%s", host, port_of(target));
    return text;
}

static caskit_client *trusting_client(const server *target) {
    return test_client(
        &CASKIT_CLIENT_OPTIONS(.servers = url("localhost", target), .tls_ca_file = "ca.pem"), NULL);
}

static void set_openssl_policy(const char *setting) {
    assert_prints(shell("printf '%%s\\n' openssl_conf=a [a] ssl_conf=b [b] system_default=c [c] "
                        "'%s' >policy.cnf",
                        setting),
                  0, "");
}

static void a_private_ca_vouches_for_a_name_and_an_address(void **state) {
    const server *target = secure_server(WITH_TLS);
    assert_admitted(TRUSTING, url("localhost", target));
    assert_admitted(TRUSTING, url("127.0.0.1", target));
    assert_admitted("SSL_CERT_FILE=ca.pem", url("localhost", target));
    shell("{ printf '\\xef\\xbb\\xbf'; sed 's/$/\\r/' ca.pem; } >windows.pem");
    assert_admitted("CASKIT_TLS_CA=windows.pem", url("localhost", target));
}

static void a_wrong_or_missing_ca_is_refused(void **state) {
    const char *address = url("localhost", secure_server(WITH_TLS));
    make_certificate("other", NULL, NULL);
    shell("openssl x509 -in ca.pem -outform der -out ca.der");
    assert_turned_away("", address, "certificate was not accepted");
    assert_turned_away("SSL_CERT_FILE=ca.pem CASKIT_TLS_CA=other.pem", address,
                       "certificate was not accepted");
    assert_turned_away("CASKIT_TLS_CA=absent.pem", address, "certificate (PEM): No such file");
    assert_turned_away("CASKIT_TLS_CA=ca.der", address, "ca.der as the CA certificate (PEM)");
}

static void a_chain_must_be_whole_up_to_a_trusted_ca(void **state) {
    make_certificate("middle", "ca", NULL);
    make_certificate("leaf", "middle", "DNS:localhost");
    const char *address = url("localhost", secure_server(WITH_CERTIFICATE("leaf")));
    assert_turned_away(TRUSTING, address, "certificate was not accepted");
    assert_admitted("CASKIT_TLS_CA=middle.pem", address);
    shell("cat leaf.pem middle.pem >chain.pem; cp leaf.key chain.key");
    assert_admitted(TRUSTING, url("localhost", secure_server(WITH_CERTIFICATE("chain"))));
}

static void an_expired_certificate_is_refused(void **state) {
    shell("openssl req -new -key server.key -subj /CN=localhost | "
          "openssl x509 -req -CA ca.pem -CAkey ca.key -days -1 -out old.pem; "
          "cp server.key old.key");
    assert_turned_away(TRUSTING, url("localhost", secure_server(WITH_CERTIFICATE("old"))),
                       "certificate has expired");
}

static void the_certificate_must_name_the_server(void **state) {
    make_certificate("named", "ca", "DNS:*.cache.test,DNS:127.0.0.1");
    const server *target = secure_server(WITH_CERTIFICATE("named"));
    assert_turned_away(TRUSTING, url("localhost", target),
                       "certificate was not accepted for 'localhost': hostname mismatch");
    assert_turned_away(TRUSTING, url("127.0.0.1", target), "IP address mismatch");
    assert_turned_away(TRUSTING " CASKIT_TLS_NAME=a.b.cache.test", url("127.0.0.1", target),
                       "hostname mismatch");
    assert_admitted(TRUSTING " CASKIT_TLS_NAME=a.cache.test", url("127.0.0.1", target));
    assert_admitted(TRUSTING " CASKIT_TLS_NAME=a.cache.test.", url("127.0.0.1", target));
}

enum {
    HELLO_SIZE = 8192
};

static void keep_hello(int fd, const void *hello) {
    recv(fd, (void *)hello, HELLO_SIZE, 0);
}

static bool hello_has(const char *variables, const char *host, const char *name) {
    char *hello = shared_memory(HELLO_SIZE);
    peer listener;
    peer_start(&listener, keep_hello, hello);
    assert_warns(shell("%s" TRUSTING " caskit counter get c --timeout 20s --servers tls://%s%s",
                       variables, host, strchr(listener.address, ':')),
                 3, "TLS handshake");
    peer_stop(&listener);
    assert_int_equal(hello[0], 0x16);
    return memmem(hello, HELLO_SIZE, name, strlen(name)) != NULL;
}

static void a_name_is_sent_as_sni_and_an_address_is_not(void **state) {
    assert_true(hello_has("", "localhost", "localhost"));
    assert_true(hello_has("CASKIT_TLS_NAME=a.cache.test", "127.0.0.1", "a.cache.test"));
    assert_false(hello_has("", "127.0.0.1", "127.0.0.1"));
}

static void check_client_certificates(const char *version) {
    make_certificate("client", "ca", NULL);
    make_certificate("stranger", NULL, NULL);
    const char *address = url("localhost", secure_server(WITH_CLIENT_CERTIFICATES));
    const char *const identities[] = {CLIENT, "", STRANGER};
    for (size_t i = 0; i < COUNT(identities); i++) {
        char variables[200];
        snprintf(variables, sizeof variables, TRUSTING "%s%s", version, identities[i]);
        if (i == 0) {
            assert_admitted(variables, address);
        } else {
            assert_turned_away(variables, address, "client certificate");
        }
    }
}

static void a_client_certificate_is_needed_under_tls_1_2(void **state) {
    set_openssl_policy("MaxProtocol=TLSv1.2");
    check_client_certificates(ONLY_TLS_1_2);
    assert_turned_away(TRUSTING ONLY_TLS_1_2, url("localhost", secure_server(WITH_ONLY_TLS_1_3)),
                       "protocol version");
}

static void a_client_certificate_is_needed_under_tls_1_3(void **state) {
    check_client_certificates("");
    assert_admitted(TRUSTING, url("localhost", secure_server(WITH_ONLY_TLS_1_3)));
}

/* The extension "supported versions", with only TLS 1.3 in it. */
static void a_stricter_policy_of_the_system_is_kept(void **state) {
    set_openssl_policy("MinProtocol=TLSv1.3");
    assert_true(hello_has("OPENSSL_CONF=policy.cnf", "localhost", "\x03\x02\x03\x04"));
    set_openssl_policy("MinProtocol=TLSv1");
    assert_true(hello_has("OPENSSL_CONF=policy.cnf", "localhost", "\x05\x04\x03\x04\x03\x03"));
}

static void a_client_certificate_that_cannot_be_used_is_named(void **state) {
    make_certificate("client", "ca", NULL);
    shell("cat client.key client.pem >both.pem; "
          "openssl pkey -in client.key -aes128 -passout pass:1234 -out locked.key");
    const char *address = url("localhost", secure_server(WITH_CLIENT_CERTIFICATES));
    assert_admitted(TRUSTING " CASKIT_TLS_CERT=both.pem", address);
    assert_turned_away(TRUSTING " CASKIT_TLS_CERT=absent.pem", address, "client certificate");
    assert_turned_away(TRUSTING " CASKIT_TLS_CERT=client.pem", address, "certificate's key");
    assert_turned_away(TRUSTING " CASKIT_TLS_KEY=client.key", address, "certificate");
    assert_turned_away(TRUSTING CLIENT " CASKIT_TLS_KEY=server.key", address, "mismatch");
    assert_turned_away(TRUSTING CLIENT " CASKIT_TLS_KEY=locked.key", address, "no passphrase");
}

static void tls_on_only_one_side_is_named_and_leaves_no_doubt(void **state) {
    const server *secure = secure_server(WITH_TLS);
    assert_turned_away("CASKIT_TRANSPORT=libmemcached", secure->address, "tls://");
    assert_turned_away("CASKIT_TRANSPORT=pipelined", secure->address, "tls://");
    assert_turned_away(LOGGED_IN, secure->address, "tls://");
    assert_turned_away(TRUSTING, url("localhost", secure_server("")), "not speak TLS");
}

/* The signal would end this program. */
static void writing_to_a_server_that_has_died_raises_no_sigpipe(void **state) {
    static const ck_key key = WIRE_KEY("k");
    static const char value[8 << 20];
    require(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    server *target = secure_server(WITH_TLS);
    caskit_client *client = trusting_client(target);
    assert_ok(wire_read(client, &(ck_item){.key = &key}, 1));
    server_pause(target);
    pid_t killer = process_fork();
    if (killer == 0) {
        sleep_ms(100);
        _exit(kill(target->pid, SIGKILL));
    }
    ck_command command = {CK_ADD, &key, .value = {value, sizeof value}};
    assert_int_not_equal(wire_execute(client, command, &(ck_answer){0}), CASKIT_OK);
    assert_int_equal(process_wait(killer), 0);
    server_restart(target);
    assert_ok(wire_read(client, &(ck_item){.key = &key}, 1));
}

static void the_first_write_after_a_restart_is_applied(void **state) {
    static const ck_key key = WIRE_KEY("k");
    server *target = secure_server(WITH_TLS);
    caskit_client *client = trusting_client(target);
    for (int i = 0; i < 3; i++) {
        ck_answer answer;
        assert_ok(wire_execute(client, (ck_command){CK_ADD, &key, .value = {"1", 1}}, &answer));
        assert_int_equal(answer.reply, CK_DONE);
        server_restart(target);
    }
}

typedef struct family {
    caskit_client *client;
    caskit_values *values;
} family;

static bool add_and_free(void *context, size_t index) {
    const family *inherited = context;
    bool sound = true;
    /* The first only frees what it has inherited. */
    for (size_t i = 0; index > 0 && i < 20; i++) {
        sound &= tally_add(inherited->values, "n", NULL) == CASKIT_OK;
    }
    caskit_values_close(inherited->values);
    caskit_client_free(inherited->client);
    return sound;
}

static uint64_t connections_ever(caskit_client *client) {
    wire_stat stat = {.name = "total_connections"};
    uint64_t count = 0;
    assert_ok(wire_stats(client, NULL, &stat));
    require(caskit__parse_uint(caskit_str(stat.value), &count));
    return count;
}

static void a_fork_with_open_connections_harms_neither_process(void **state) {
    family parent = {.client = trusting_client(secure_server(WITH_TLS))};
    parent.values = tally_open(parent.client, NULL);
    assert_ok(tally_add(parent.values, "n", &fixture.error));
    uint64_t before = connections_ever(parent.client);
    assert_int_equal(race_processes(4, add_and_free, &parent), 0);
    assert_int_equal(connections_ever(parent.client), before + 3);
    assert_ok(tally_add(parent.values, "n", &fixture.error));
    uint64_t total;
    assert_ok(tally_get(parent.values, CASKIT_STR("n"), &total, &fixture.error));
    assert_int_equal(total, 62);
}

/* The allocators of the sanitizers have locks that a child can inherit, too. */
#if !CK_WITH_ASAN && !CK_WITH_TSAN
typedef struct busy_parent {
    caskit_client_options options;
    _Atomic bool done;
} busy_parent;

static bool connect_anew(const caskit_client_options *options) {
    caskit_client *client;
    caskit_values *values = NULL;
    bool sound = caskit_client_new(&client, options, NULL) == CASKIT_OK &&
                 caskit_values_open(&values, client, "tally", NULL, NULL) == CASKIT_OK &&
                 tally_get(values, CASKIT_STR("n"), &(uint64_t){0}, NULL) == CASKIT_OK;
    caskit_values_close(values);
    caskit_client_free(client);
    return sound;
}

static bool fork_or_shake_hands(void *context, size_t index) {
    busy_parent *parent = context;
    bool sound = true;
    while (index > 0 && sound && !parent->done) {
        sound = connect_anew(&parent->options);
    }
    for (int forks = 0; index == 0 && sound && forks < (full_scale() ? 5000 : 50); forks++) {
        pid_t child = process_fork();
        if (child == 0) {
            alarm(20);
            _exit(!connect_anew(&parent->options));
        }
        sound = process_wait(child) == 0;
    }
    parent->done = true;
    return sound;
}

/* A child would inherit OpenSSL's locks as the other threads held them. */
static void a_fork_amid_handshakes_leaves_the_child_able_to_connect(void **state) {
    const char *address = url("127.0.0.1", secure_server(WITH_TLS));
    busy_parent parent = {
        .options = test_client_options(
            &CASKIT_CLIENT_OPTIONS(.servers = address, .tls_ca_file = "ca.pem"), NULL)};
    assert_int_equal(race_threads(4, fork_or_shake_hands, &parent), 0);
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        SECURE_TEST(a_private_ca_vouches_for_a_name_and_an_address),
        SECURE_TEST(a_wrong_or_missing_ca_is_refused),
        SECURE_TEST(a_chain_must_be_whole_up_to_a_trusted_ca),
        SECURE_TEST(an_expired_certificate_is_refused),
        SECURE_TEST(the_certificate_must_name_the_server),
        SECURE_TEST(a_name_is_sent_as_sni_and_an_address_is_not),
        SECURE_TEST(a_client_certificate_is_needed_under_tls_1_2),
        SECURE_TEST(a_client_certificate_is_needed_under_tls_1_3),
        SECURE_TEST(a_stricter_policy_of_the_system_is_kept),
        SECURE_TEST(a_client_certificate_that_cannot_be_used_is_named),
        SECURE_TEST(tls_on_only_one_side_is_named_and_leaves_no_doubt),
        SECURE_TEST(writing_to_a_server_that_has_died_raises_no_sigpipe),
        SECURE_TEST(the_first_write_after_a_restart_is_applied),
        SECURE_TEST(a_fork_with_open_connections_harms_neither_process),
#if !CK_WITH_ASAN && !CK_WITH_TSAN
        SECURE_TEST(a_fork_amid_handshakes_leaves_the_child_able_to_connect),
#endif
    };
    return RUN_TESTS(tests, 0);
}
