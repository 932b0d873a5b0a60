/* On the pipelined transport a call ends within 50 ms of its deadline, whatever goes on. */
#include "certificates.h"
#include "peer.h"

#include <faults/wire.h>

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>

enum {
    TIMEOUT_MS = 200,
    PROMISED_OVERRUN_MS = 50,
    /* A busy machine can hold up any one run. A real overrun shows every time. */
    TRIES = 5,
};

static void assert_times_out(caskit_client_options options, const char *cause) {
    static const ck_key key = WIRE_KEY("k");
    options.timeout_ms = TIMEOUT_MS;
    options.transport = CASKIT_TRANSPORT_PIPELINED;
    int64_t took_ms = INT64_MAX;
    for (int tries = 0; tries < TRIES && took_ms > TIMEOUT_MS + PROMISED_OVERRUN_MS; tries++) {
        caskit_client *client = test_client(&options, NULL);
        ck_item item = {.key = &key};
        int64_t began_us = monotonic_us();
        caskit_status status = wire_read(client, &item, 1);
        took_ms = (monotonic_us() - began_us) / 1000;
        caskit__buffer_free(&item.value);
        assert_fails(status, CASKIT_UNAVAILABLE, cause);
    }
    print_message("took %d ms, with a deadline of %d ms\n", (int)took_ms, TIMEOUT_MS);
    assert_in_range(took_ms, TIMEOUT_MS - 1, TIMEOUT_MS + PROMISED_OVERRUN_MS);
}

static caskit_client_options over_tls(const char *address) {
    static char url[100];
    snprintf(url, sizeof url, "tls://%s", address);
    return CASKIT_CLIENT_OPTIONS(.servers = url, .tls_ca_file = "ca.pem");
}

/* Sends the beginning, and then a byte every 4 ms for 4 s. */
static void drip(int fd, const void *beginning) {
    recv(fd, (char[4096]){0}, 4096, 0);
    peer_send(fd, beginning, strlen(beginning));
    for (int i = 0; i < 1000 && peer_send(fd, "x", 1); i++) {
        sleep_ms(4);
    }
}

static void a_reply_that_drips_ends_in_time(void **state) {
    /* The END is for the read of the cluster's record. The other holds up the list's check. */
    static const char *const beginnings[] = {"END\r\nVALUE k 0 5000 1\r\n", "VALUE "};
    for (size_t i = 0; i < COUNT(beginnings); i++) {
        peer slow;
        peer_start(&slow, drip, beginnings[i]);
        assert_times_out(CASKIT_CLIENT_OPTIONS(.servers = slow.address, .skip_list_check = i == 0),
                         "timed out");
        peer_stop(&slow);
    }
}

static void a_stalled_handshake_or_login_ends_in_time(void **state) {
    const server *target = secure_server(WITH_TLS);
    server_pause(target);
    assert_times_out(over_tls(target->address), "timed out in the TLS handshake");
    assert_times_out(
        CASKIT_CLIENT_OPTIONS(.servers = target->address, .user = USER, .password = PASSWORD),
        "timed out while setting up");
}

static void a_handshake_that_drips_ends_in_time(void **state) {
    peer slow;
    peer_start(&slow, drip, "\x16\x03\x03\x10\x10");
    assert_times_out(over_tls(slow.address), "timed out in the TLS handshake");
    peer_stop(&slow);
}

/* A client skips any number of HelloRequests. */
static void flood_with_hello_requests(int fd, const void *context) {
    static const unsigned char record[9] = {0x16, 3, 3, 0, 4};
    recv(fd, (char[4096]){0}, 4096, 0);
    peer_flood(fd, record, sizeof record);
}

static void a_handshake_that_never_pauses_ends_in_time(void **state) {
    peer flooder;
    peer_start(&flooder, flood_with_hello_requests, NULL);
    assert_times_out(over_tls(flooder.address), "timed out in the TLS handshake");
    peer_stop(&flooder);
}

static volatile sig_atomic_t signals_seen;

static void count_signal(int number) {
    signals_seen++;
}

static void a_storm_of_signals_neither_shortens_nor_prolongs_a_call(void **state) {
    static const long intervals_us[] = {100, 7000, 90000};
    const server *target = secure_server("");
    server_pause(target);
    require(sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_signal}, NULL) == 0);
    for (size_t i = 0; i < COUNT(intervals_us); i++) {
        struct timeval interval = {.tv_usec = intervals_us[i]};
        signals_seen = 0;
        require(setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, NULL) == 0);
        assert_times_out(CASKIT_CLIENT_OPTIONS(.servers = target->address), "timed out");
        require(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0);
        require(signals_seen >= 2);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_reply_that_drips_ends_in_time),
        SECURE_TEST(a_stalled_handshake_or_login_ends_in_time),
        SECURE_TEST(a_handshake_that_drips_ends_in_time),
        SECURE_TEST(a_handshake_that_never_pauses_ends_in_time),
        SECURE_TEST(a_storm_of_signals_neither_shortens_nor_prolongs_a_call),
    };
    return RUN_TESTS(tests, 0);
}
