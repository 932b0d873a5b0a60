/* memcached's text login, with and without TLS. */
#include "certificates.h"
#include "peer.h"

#include <faults/wire.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static void the_right_password_admits_and_a_wrong_one_does_not(void **state) {
    const char *address = secure_server(WITH_LOGIN)->address;
    assert_admitted(LOGGED_IN, address);
    assert_turned_away(LOGGED_IN "2", address, "authentication failed");
    assert_turned_away(LOGGED_IN " CASKIT_USER=bob", address, "authentication failed");
}

static void half_a_login_or_an_impossible_one_is_refused(void **state) {
    const char *address = secure_server(WITH_LOGIN)->address;
    assert_turned_away("CASKIT_USER=" USER, address, "authentication needs both");
    assert_turned_away("CASKIT_PASSWORD=" PASSWORD, address, "authentication needs both");
    assert_turned_away(LOGGED_IN "' 2'", address, "authentication: ");
    assert_turned_away(LOGGED_IN "$'\\r\\nflush_all'", address, "line end");
}

static void no_login_at_all_leaves_no_doubt_on_either_transport(void **state) {
    static const ck_key key = WIRE_KEY("k");
    static const char value[1 << 20];
    const char *address = secure_server(WITH_LOGIN)->address;
    assert_turned_away("CASKIT_TRANSPORT=libmemcached", address, "authentication is required");
    assert_turned_away("CASKIT_TRANSPORT=pipelined", address, "authentication is required");
    for (uint64_t transport = 1; transport <= CASKIT_TRANSPORT_PIPELINED; transport++) {
        caskit_client *client =
            test_client(&CASKIT_CLIENT_OPTIONS(.servers = address, .transport = transport), NULL);
        ck_command command = {.verb = CK_ADD, .key = &key, .value = {value, sizeof value}};
        assert_fails(wire_execute(client, command, &(ck_answer){0}), CASKIT_UNAVAILABLE,
                     "authentication is required");
    }
}

static void a_dedup_over_three_servers_with_tls_and_a_login_is_exact(void **state) {
    char list[300];
    snprintf(list, sizeof list, "'tls://%s; tls://%s tls://%s,'",
             secure_server(WITH_TLS WITH_LOGIN)->address,
             secure_server(WITH_TLS WITH_LOGIN)->address,
             secure_server(WITH_TLS WITH_LOGIN)->address);
    assert_turned_away(TRUSTING, list, "authentication is required");
    assert_turned_away(TRUSTING LOGGED_IN "2", list, "authentication failed");
    assert_prints(shell("{ seq 2000; seq 2400; } |" TRUSTING LOGGED_IN
                        " caskit dedup f --create --capacity 20k --timeout 20s --servers %s | cmp "
                        "- <(seq 2400)",
                        list),
                  0, "");
}

static void a_server_that_needs_no_login_keeps_no_password(void **state) {
    const server *open = secure_server("");
    assert_admitted(LOGGED_IN, open->address);
    char *keys = server_keys(open);
    require(keys[0] != '\0');
    assert_null(strstr(keys, "login"));
    free(keys);
    assert_null(server_get(open, "ck:login", &(size_t){0}));
}

static void a_full_server_that_needs_no_login_can_still_be_read(void **state) {
    static const char value[400 << 10];
    const server *full = secure_server("-M -m 2");
    caskit_client *filler = test_client(&CASKIT_CLIENT_OPTIONS(.servers = full->address), NULL);
    ck_key key = WIRE_KEY("a");
    ck_command add = {CK_ADD, &key, .value = {value, sizeof value}};
    /* Each size of item gets one page whatever the limit, so the small ones must fill theirs. */
    for (unsigned i = 0; add.value.size > 0; i++) {
        key.size = (uint8_t)snprintf(key.text, sizeof key.text, "k%07x", i);
        if (wire_execute(filler, add, &(ck_answer){0}) != CASKIT_OK) {
            add.value.size = add.value.size == sizeof value ? strlen(USER " " PASSWORD) : 0;
        }
    }
    caskit_client *client = test_client(
        &CASKIT_CLIENT_OPTIONS(.servers = full->address, .user = USER, .password = PASSWORD), NULL);
    assert_ok(wire_read(client, &(ck_item){.key = &key}, 1));
}

/* Sends the login's own line back, after `first`. */
static void repeat_the_password(int fd, const void *first) {
    char request[2048] = "";
    char reply[4096];
    recv(fd, request, sizeof request - 1, 0);
    const char *login = strchr(request, '\n');
    snprintf(reply, sizeof reply, "%s%s", (const char *)first, login ? login + 1 : "");
    peer_send(fd, reply, strlen(reply));
    recv(fd, request, sizeof request, 0);
}

static void a_peer_cannot_put_the_password_into_a_message(void **state) {
    static const char *const beginnings[] = {"", "CLIENT_ERROR ", "STORED\r\n", "ERROR\r\n"};
    for (size_t i = 0; i < COUNT(beginnings); i++) {
        peer echo;
        peer_start(&echo, repeat_the_password, beginnings[i]);
        assert_turned_away(LOGGED_IN, echo.address, echo.address);
        peer_stop(&echo);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SECURE_TEST(the_right_password_admits_and_a_wrong_one_does_not),
        SECURE_TEST(half_a_login_or_an_impossible_one_is_refused),
        SECURE_TEST(no_login_at_all_leaves_no_doubt_on_either_transport),
        SECURE_TEST(a_dedup_over_three_servers_with_tls_and_a_login_is_exact),
        SECURE_TEST(a_server_that_needs_no_login_keeps_no_password),
        SECURE_TEST(a_full_server_that_needs_no_login_can_still_be_read),
        SECURE_TEST(a_peer_cannot_put_the_password_into_a_message),
    };
    return RUN_TESTS(tests, 0);
}
