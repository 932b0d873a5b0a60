/* Batches: their size, their round trips, and a failure in the middle of one. */
#include "certificates.h"
#include "peer.h"

#include <faults/wire.h>

#include <stdio.h>
#include <string.h>

enum {
    MAX_REQUESTS = 3000
};

static ck_key keys[MAX_REQUESTS];
static ck_buffer values[MAX_REQUESTS];
static ck_request requests[MAX_REQUESTS];
static size_t request_count;

static const ck_key *key_of(size_t number, int size) {
    ck_key *key = &keys[number];
    key->size = (uint8_t)snprintf(key->text, sizeof key->text, "%0*zu", size, number);
    return key;
}

static void put(ck_command command) {
    require(request_count < MAX_REQUESTS);
    requests[request_count] = (ck_request){.command = command, .into = &values[request_count]};
    if (request_count++ > 0) {
        requests[request_count - 2].next = &requests[request_count - 1];
    }
}

static void send_batch(caskit_client *client) {
    ck_call call;
    caskit__call_begin(&call, client);
    caskit__execute_many(&call, requests);
    caskit__call_end(&call, CASKIT_OK, NULL);
    request_count = 0;
}

static caskit_client *client_on(caskit_transport transport, const char *servers) {
    return test_client(
        &CASKIT_CLIENT_OPTIONS(.servers = servers, .transport = transport, .tls_ca_file = "ca.pem"),
        NULL);
}

/* 20 MB go each way, and the replies begin long before the requests end. */
static void check_large_batch(caskit_client *client) {
    enum {
        PAIRS = 200,
        SIZE = 100000
    };
    static char noise[SIZE + PAIRS];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof noise; i++) {
        noise[i] = (char)next_random(&seed);
    }
    for (size_t i = 0; i < PAIRS; i++) {
        put((ck_command){CK_ADD, key_of(i, 8), .value = {noise + i, SIZE}});
        put((ck_command){.verb = CK_GETS, &keys[i]});
    }
    send_batch(client);
    for (size_t i = 0; i < PAIRS; i++) {
        assert_int_equal(requests[2 * i].reply, CK_DONE);
        assert_int_equal(requests[2 * i + 1].reply, CK_DONE);
        assert_int_equal(values[2 * i + 1].size, SIZE);
        require(memcmp(values[2 * i + 1].data, noise + i, SIZE) == 0);
    }
    assert_int_equal(counts_of(client).round_trips, 1);
}

static void a_batch_larger_than_both_socket_buffers_completes(void **state) {
    check_large_batch(client_on(CASKIT_TRANSPORT_PIPELINED, fixture.servers[0].address));
    check_large_batch(client_on(CASKIT_TRANSPORT_PIPELINED, secure_server("")->address));
}

static void such_a_batch_completes_over_tls(void **state) {
    char address[100];
    snprintf(address, sizeof address, "tls://%s", secure_server(WITH_TLS)->address);
    check_large_batch(client_on(CASKIT_TRANSPORT_AUTO, address));
}

static void an_error_line_leaves_the_other_results_intact(void **state) {
    static const char huge[2 << 20];
    static const ck_reply expected[] = {CK_DONE,    CK_DONE, CK_NOT_NUMERIC, CK_DONE,
                                        CK_TOO_BIG, CK_DONE, CK_DONE,        CK_MISSING};
    for (caskit_transport transport = 1; transport <= CASKIT_TRANSPORT_PIPELINED; transport++) {
        flush_servers();
        put((ck_command){CK_ADD, key_of(0, 1), .value = CASKIT_STR("text")});
        put((ck_command){CK_ADD, key_of(1, 1), .value = CASKIT_STR("40")});
        put((ck_command){CK_INCR, &keys[0], .delta = 1});
        put((ck_command){CK_INCR, &keys[1], .delta = 1});
        put((ck_command){CK_ADD, key_of(2, 1), .value = {huge, sizeof huge}});
        put((ck_command){CK_INCR, &keys[1], .delta = 1});
        put((ck_command){.verb = CK_GETS, &keys[0]});
        put((ck_command){.verb = CK_GETS, &keys[2]});
        send_batch(client_on(transport, fixture.servers[0].address));
        for (size_t i = 0; i < COUNT(expected); i++) {
            assert_int_equal(requests[i].reply, expected[i]);
        }
        assert_int_equal(requests[5].number, 42);
        assert_memory_equal(values[6].data, "text", 4);
    }
}

static void request_lines_stay_under_16000_bytes(void **state) {
    for (caskit_transport transport = 1; transport <= CASKIT_TRANSPORT_PIPELINED; transport++) {
        proxy_plan plan = {&fixture.servers[0], .log = shared_memory(sizeof(proxy_log))};
        peer proxy;
        peer_start(&proxy, serve_as_proxy, &plan);
        caskit_client *client = client_on(transport, proxy.address);
        for (int size = 15; size <= CK_MAX_KEY_SIZE; size += 5) {
            for (size_t i = 0; i < 1200; i++) {
                put((ck_command){.verb = CK_GETS, key_of(i, size)});
            }
            send_batch(client);
            assert_int_equal(requests[1199].reply, CK_MISSING);
        }
        peer_stop(&proxy);
        assert_in_range(plan.log->longest_line, 15900, 15999);
    }
}

/* No reply passes until all requests have, so a client that waits for one in between times out. */
static void a_batch_over_three_servers_is_one_round_trip(void **state) {
    enum {
        KEYS = 300,
        LINES_FOR_A_KEY = 6
    };
    proxy_log *log = shared_memory(sizeof *log);
    peer proxies[3];
    for (size_t i = 0; i < COUNT(proxies); i++) {
        peer_start(&proxies[i], serve_as_proxy, &(proxy_plan){&fixture.servers[i], .log = log});
    }
    char list[100];
    snprintf(list, sizeof list, "%s,%s,%s", proxies[0].address, proxies[1].address,
             proxies[2].address);
    caskit_client *client = client_on(CASKIT_TRANSPORT_PIPELINED, list);
    for (size_t i = 0; i < KEYS; i++) {
        put((ck_command){.verb = CK_GETS, key_of(i, 4)});
    }
    send_batch(client);
    log->hold_until_lines = log->lines + (size_t)KEYS * LINES_FOR_A_KEY;
    for (size_t i = 0; i < KEYS; i++) {
        put((ck_command){CK_ADD, &keys[i], .value = CASKIT_STR("1")});
        put((ck_command){CK_INCR, &keys[i], .delta = i});
        put((ck_command){.verb = CK_GETS, &keys[i]});
        put((ck_command){.verb = CK_TOUCH, &keys[i]});
        put((ck_command){.verb = CK_DELETE, &keys[i]});
    }
    send_batch(client);
    for (size_t i = 0; i < COUNT(proxies); i++) {
        peer_stop(&proxies[i]);
    }
    for (size_t i = 0; i < (size_t)KEYS * 5; i++) {
        assert_int_equal(requests[i].reply, CK_DONE);
        require(i % 5 != 1 || requests[i].number == i / 5 + 1);
    }
    assert_int_equal(log->connections, 3);
    assert_int_equal(counts_of(client).round_trips, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SECURE_TEST(a_batch_larger_than_both_socket_buffers_completes),
        SECURE_TEST(such_a_batch_completes_over_tls),
        TEST(an_error_line_leaves_the_other_results_intact),
        TEST(request_lines_stay_under_16000_bytes),
        TEST(a_batch_over_three_servers_is_one_round_trip),
    };
    return RUN_TESTS(tests, 3);
}
