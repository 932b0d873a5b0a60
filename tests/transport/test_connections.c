/* Connections belong to the client, and outlive the calls that give up on them. */
#include "certificates.h"

#include <faults/relay.h>
#include <faults/wire.h>
#include <support/slow_relay.h>

#include <caskit/loop.h>

#include <stdio.h>
#include <stdlib.h>

enum {
    CROWD = 1000,
    TURN_MS = 100,
};

static const ck_key key = {1, "k"};

static caskit_status read_key(void *client, caskit_error *error) {
    ck_item item = {.key = &key};
    return wire_read(client, &item, 1);
}

/* memcached answers each of these with a TLS record of its own. */
static caskit_status touch_key(void *client, caskit_error *error) {
    ck_call call;
    caskit__call_begin(&call, client);
    caskit_status status = caskit__execute(
        &call, &(ck_command){.verb = CK_TOUCH, .key = &key, .ttl_ms = 5000}, &(ck_answer){0});
    return caskit__call_end(&call, status, error);
}

static caskit_client *client_over_tls(const char *address, uint64_t timeout_ms) {
    char list[64];
    snprintf(list, sizeof list, "tls://%s", address);
    return test_client(
        &CASKIT_CLIENT_OPTIONS(.servers = list, .tls_ca_file = "ca.pem", .timeout_ms = timeout_ms),
        NULL);
}

static caskit_loop *loop_of(caskit_client *client) {
    caskit_loop *loop;
    assert_ok(caskit_loop_new(&loop, client, NULL, &fixture.error));
    return loop;
}

static uint64_t connections_to(caskit_client *client) {
    wire_stat stat = {.name = "total_connections"};
    assert_ok(wire_stats(client, NULL, &stat));
    return strtoull(stat.value, NULL, 10);
}

/* Connecting, the handshake and the first readings take several times the time-out together. */
static void a_set_up_that_outlasts_the_time_out_is_finished_by_later_calls(void **state) {
    const server *target = secure_server(WITH_TLS);
    caskit_client *observer = client_over_tls(target->address, 20000);
    uint64_t before = connections_to(observer);
    slow_relay distant;
    slow_relay_start(&distant, target, 160000);
    caskit_client *client = client_over_tls(distant.address, 400);
    int failures = 0;
    while (touch_key(client, &fixture.error) != CASKIT_OK) {
        assert_in_range(++failures, 1, 10);
    }
    slow_relay_stop(&distant);
    assert_int_not_equal(failures, 0);
    /* A second may be needed for the server's clock. */
    assert_in_range(connections_to(observer) - before, 1, 2);
}

static void a_busy_loop_marks_no_server_down(void **state) {
    caskit_client *client =
        client_over_tls(secure_server(WITH_TLS)->address, UINT64_C(2) * TURN_MS);
    caskit_loop *loop = loop_of(client);
    caskit_status status = CASKIT_UNAVAILABLE;
    for (int calls = 0; status != CASKIT_OK; calls++) {
        assert_in_range(calls, 0, 12);
        caskit_call *call;
        assert_ok(caskit_call_start(&call, loop, read_key, client, &fixture.error));
        for (caskit_loop_wait(loop, 0); !caskit_loop_take_done(loop); caskit_loop_wait(loop, 0)) {
            sleep_ms(TURN_MS);
        }
        status = caskit_call_finish(call, &fixture.error);
        require(!caskit__key_is_down(client, &key));
    }
    caskit_loop_free(loop);
}

static void one_turn_reads_all_tls_records_that_have_arrived(void **state) {
    caskit_client *client = client_over_tls(secure_server(WITH_TLS)->address, 20000);
    caskit_loop *loop = loop_of(client);
    caskit_call *call;
    for (int i = 0; i < CROWD; i++) {
        assert_ok(caskit_call_start(&call, loop, touch_key, client, &fixture.error));
    }
    for (int turns = 0, done = 0; done < CROWD; turns++) {
        assert_in_range(turns, 0, 40);
        sleep_ms(TURN_MS / 2);
        caskit_loop_wait(loop, 0);
        for (; (call = caskit_loop_take_done(loop)); done++) {
            assert_ok(caskit_call_finish(call, &fixture.error));
        }
    }
    caskit_loop_free(loop);
}

/* No call ever times out, as under `asyncio.wait_for`. */
static void a_dead_connection_is_replaced_although_every_call_is_cancelled(void **state) {
    relay stalling;
    relay_start(&stalling, fixture.servers, (relay_fault){.action = RELAY_STALL, .message = 5});
    caskit_client *client =
        test_client(&CASKIT_CLIENT_OPTIONS(.servers = stalling.address, .timeout_ms = 1000), NULL);
    caskit_loop *loop = loop_of(client);
    caskit_status status = CASKIT_OK;
    int cancelled = 0;
    while (status != CASKIT_OK || cancelled == 0) {
        caskit_call *call;
        assert_ok(caskit_call_start(&call, loop, read_key, client, &fixture.error));
        caskit_loop_wait(loop, TURN_MS);
        status = caskit_call_cancel(call, &fixture.error);
        cancelled += status != CASKIT_OK;
        assert_in_range(cancelled, 0, 15);
    }
    caskit_loop_free(loop);
    relay_stop(&stalling);
}

static void a_client_connects_again_after_a_disconnect(void **state) {
    caskit_client *observer = test_client(NULL, NULL);
    assert_ok(read_key(fixture.client, NULL));
    uint64_t before = connections_to(observer);
    caskit_client_disconnect(fixture.client);
    assert_ok(read_key(fixture.client, NULL));
    assert_int_equal(connections_to(observer), before + 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SECURE_TEST(a_set_up_that_outlasts_the_time_out_is_finished_by_later_calls),
        SECURE_TEST(a_busy_loop_marks_no_server_down),
        SECURE_TEST(one_turn_reads_all_tls_records_that_have_arrived),
        TEST(a_dead_connection_is_replaced_although_every_call_is_cancelled),
        TEST(a_client_connects_again_after_a_disconnect),
    };
    return RUN_TESTS(tests, 1);
}
