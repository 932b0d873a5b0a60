/*
 * What the store layer and the codec assume of their libraries. If one of these fails after an
 * upgrade, look at the code that works around it. tests/sim/test_contract.c pins the server.
 */
#include "relay.h"
#include "wire.h"

#include <caskit-private/checks.h>
#include <caskit-private/codec.h>

#include <libmemcached-1.0/memcached.h>
#include <murmurhash.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    STALLING_SIZE = 8196
};

static server tcp;
static memcached_st bare;

static void point_bare_handle_at(const char *address) {
    memcached_free(&bare);
    memcached_create(&bare);
    memcached_behavior_set(&bare, MEMCACHED_BEHAVIOR_SUPPORT_CAS, 1);
    memcached_behavior_set(&bare, MEMCACHED_BEHAVIOR_TCP_NODELAY, 1);
    memcached_behavior_set(&bare, MEMCACHED_BEHAVIOR_POLL_TIMEOUT, 20000);
    in_port_t port = (in_port_t)strtoul(strchr(address, ':') + 1, NULL, 10);
    assert_int_equal(memcached_server_add(&bare, "127.0.0.1", port), MEMCACHED_SUCCESS);
}

static caskit_client *begin(void) {
    server_flush(&tcp);
    point_bare_handle_at(tcp.address);
    return test_client(
        &CASKIT_CLIENT_OPTIONS(.servers = tcp.address, .transport = CASKIT_TRANSPORT_LIBMEMCACHED),
        NULL);
}

/* The code that ends a read of the key "k". */
static memcached_return_t bare_read(uint64_t count, uint64_t *token) {
    memcached_result_st result;
    memcached_return_t code;
    memcached_result_create(&bare, &result);
    memcached_mget(&bare, &(const char *){"k"}, &(size_t){1}, 1);
    for (result.count = count; memcached_fetch_result(&bare, &result, &code);) {
        *token = memcached_result_cas(&result);
    }
    memcached_result_free(&result);
    return code;
}

static memcached_return_t read_answered_with(const char *answer, uint64_t count) {
    relay between;
    uint64_t token;
    relay_start(&between, &tcp, (relay_fault){.action = RELAY_ANSWER, .answer = answer});
    point_bare_handle_at(between.address);
    memcached_return_t code = bare_read(count, &token);
    relay_stop(&between);
    return code;
}

static void only_a_count_of_one_tells_a_failed_read_from_a_miss(void **state) {
    static const char *const failure = "SERVER_ERROR out of memory writing get response\r\n";
    assert_int_equal(read_answered_with("END\r\n", 0), MEMCACHED_NOTFOUND);
    assert_int_equal(read_answered_with(failure, 0), MEMCACHED_NOTFOUND);
    assert_int_equal(read_answered_with("END\r\n", 1), MEMCACHED_END);
    assert_int_equal(read_answered_with(failure, 1), MEMCACHED_SERVER_MEMORY_ALLOCATION_FAILURE);
}

static void a_bare_handle_reconnects_in_silence_and_an_old_token_then_fits(void **state) {
    uint64_t token = 0;
    begin();
    server_restart(&tcp);
    server_set(&tcp, "k", "old", 3);
    bare_read(1, &token);
    server_restart(&tcp);
    server_set(&tcp, "k", "new", 3);
    assert_int_not_equal(memcached_cas(&bare, "k", 1, "stale", 5, 0, 0, token), MEMCACHED_SUCCESS);
    assert_int_equal(memcached_cas(&bare, "k", 1, "stale", 5, 0, 0, token), MEMCACHED_SUCCESS);
}

static void noreply_hides_a_failure_and_keeps_the_connection(void **state) {
    begin();
    assert_int_equal(memcached_add(&bare, "k", 1, "1", 1, 0, 0), MEMCACHED_SUCCESS);
    uint64_t connections = server_stat(&tcp, "total_connections");
    memcached_behavior_set(&bare, MEMCACHED_BEHAVIOR_NOREPLY, 1);
    assert_int_equal(memcached_add(&bare, "k", 1, "2", 1, 0, 0), MEMCACHED_SUCCESS);
    memcached_behavior_set(&bare, MEMCACHED_BEHAVIOR_NOREPLY, 0);
    assert_int_equal(memcached_add(&bare, "k", 1, "3", 1, 0, 0), MEMCACHED_NOTSTORED);
    /* The one more is the question itself. */
    assert_int_equal(server_stat(&tcp, "total_connections"), connections + 1);
}

static uint64_t bytes_read_since(uint64_t *mark) {
    uint64_t before = *mark;
    *mark = server_stat(&tcp, "bytes_read");
    return *mark - before - strlen("stats\r\n");
}

static void asking_for_the_send_size_connects_and_sends_nothing(void **state) {
    begin();
    uint64_t mark = 0;
    bytes_read_since(&mark);
    require(memcached_behavior_get(&bare, MEMCACHED_BEHAVIOR_SOCKET_SEND_SIZE) > 0);
    assert_int_equal(bytes_read_since(&mark), 0);
    server_kill(&tcp);
    memcached_quit(&bare);
    assert_int_equal(memcached_behavior_get(&bare, MEMCACHED_BEHAVIOR_SOCKET_SEND_SIZE), 0);
    server_restart(&tcp);
}

/* A busy machine can only make it longer. */
static void a_bare_request_of_8196_bytes_stalls(void **state) {
    static const char value[STALLING_SIZE];
    begin();
    int64_t began_us = monotonic_us();
    size_t size = STALLING_SIZE - strlen("add k 0 0 8178\r\n\r\n");
    assert_int_equal(memcached_add(&bare, "k", 1, value, size, 0, 0), MEMCACHED_SUCCESS);
    require(monotonic_us() - began_us > 100000);
}

/* Each request is a byte longer than the last, but for the one that would stall. */
static void assert_size_is_skipped(caskit_client *client, size_t stalling_size,
                                   void (*request)(caskit_client *, size_t)) {
    uint64_t mark = 0;
    bool next_smaller = false;
    bool next_larger = false;
    for (size_t size = stalling_size - 60; size < stalling_size; size++) {
        bytes_read_since(&mark);
        request(client, size);
        uint64_t sent = bytes_read_since(&mark);
        assert_int_not_equal(sent, stalling_size);
        next_smaller |= sent == stalling_size - 1;
        next_larger |= sent == stalling_size + 1;
    }
    require(next_smaller && next_larger);
}

static void send_write(caskit_client *client, ck_verb verb, size_t size, ck_token token) {
    static const char value[2 * STALLING_SIZE];
    static const ck_key key = WIRE_KEY("k");
    ck_answer answer;
    assert_ok(wire_execute(
        client,
        (ck_command){verb, &key, {value, size}, .ttl_ms = 60000, .plain_ttl = true, .token = token},
        &answer));
}

static ck_token last_token;

static void send_add(caskit_client *client, size_t size) {
    send_write(client, CK_ADD, size, last_token);
}

static void send_append(caskit_client *client, size_t size) {
    send_write(client, CK_APPEND, size, last_token);
}

static void send_cas(caskit_client *client, size_t size) {
    send_write(client, CK_CAS, size, last_token);
}

static void send_gets(caskit_client *client, size_t size) {
    static ck_key keys[100];
    ck_item items[COUNT(keys)];
    size_t count = 0;
    for (size_t left = size + 20; left > 0; count++) {
        keys[count].size = (uint8_t)(left > CK_MAX_KEY_SIZE ? 100 : left - 1);
        memset(keys[count].text, 'k', keys[count].size);
        items[count] = (ck_item){.key = &keys[count]};
        left -= 1U + keys[count].size;
    }
    assert_ok(wire_read(client, items, count));
}

static void no_request_of_ours_has_a_size_that_stalls(void **state) {
    caskit_client *client = stop_system_clock(begin());
    assert_size_is_skipped(client, STALLING_SIZE, send_add);
    assert_size_is_skipped(client, STALLING_SIZE, send_gets);
    ck_item item = {.key = &(ck_key)WIRE_KEY("k")};
    assert_ok(wire_read(client, &item, 1));
    caskit__buffer_free(&item.value);
    last_token = item.token;
    assert_size_is_skipped(client, 2 * (size_t)STALLING_SIZE, send_cas);
    assert_size_is_skipped(client, STALLING_SIZE, send_append);
}

static void ketama_takes_a_hundred_servers(void **state) {
    char list[CASKIT_MAX_SERVERS * 20] = "";
    for (int i = 0, used = 0; i < CASKIT_MAX_SERVERS; i++) {
        used += sprintf(list + used, "%s/nonexistent/%d", i ? "," : "", i);
    }
    caskit_client *client = test_client(&CASKIT_CLIENT_OPTIONS(.servers = list), NULL);
    bool used[CASKIT_MAX_SERVERS] = {0};
    for (uint64_t i = 0; i < 5000; i++) {
        ck_key key = WIRE_KEY("k");
        caskit__key_add_number(&key, i);
        used[caskit__server_of(client, &key)] = true;
    }
    assert_null(memchr(used, false, sizeof used));
}

/* msgpack-c would reserve 4 GiB and more for these. */
static void a_declared_count_is_never_believed(void **state) {
    static const char *const heads[] = {"\xdd\x0f\xff\xff\xff", "\xdf\x0f\xff\xff\xff",
                                        "\xc6\x7f\xff\xff\xff", "\xc9\x7f\xff\xff\xff"};
    for (size_t i = 0; i < COUNT(heads); i++) {
        ck_reader as_array = caskit__reader(caskit_str(heads[i]));
        ck_reader as_bytes = as_array;
        assert_int_equal(caskit__read_array(&as_array, SIZE_MAX), 0);
        assert_int_equal(caskit__read_bytes(&as_bytes, SIZE_MAX).size, 0);
        require(as_array.failed && as_bytes.failed);
    }
}

static void a_number_is_read_whichever_integer_type_wrote_it(void **state) {
    ck_reader reader = caskit__reader((caskit_bytes){"\xd1\x01\x01\xcd\x01\x01\x01", 7});
    assert_int_equal(caskit__read_uint(&reader, UINT64_MAX), 257);
    assert_int_equal(caskit__read_int(&reader), 257);
    require(!reader.failed && !caskit__read_complete(&reader));
}

/* As Python's mmh3 has it. */
static void murmurhash_is_the_one_that_other_languages_have(void **state) {
    uint64_t halves[2];
    lmmh_x64_128("foo", 3, 0, halves);
    assert_int_equal(halves[0], (uint64_t)INT64_C(-2129773440516405919));
    assert_int_equal(halves[1], UINT64_C(9128664383759220103));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(only_a_count_of_one_tells_a_failed_read_from_a_miss),
        TEST(a_bare_handle_reconnects_in_silence_and_an_old_token_then_fits),
        TEST(noreply_hides_a_failure_and_keeps_the_connection),
        TEST(asking_for_the_send_size_connects_and_sends_nothing),
        TEST(a_bare_request_of_8196_bytes_stalls),
        TEST(no_request_of_ours_has_a_size_that_stalls),
        TEST(ketama_takes_a_hundred_servers),
        TEST(a_declared_count_is_never_believed),
        TEST(a_number_is_read_whichever_integer_type_wrote_it),
        TEST(murmurhash_is_the_one_that_other_languages_have),
    };
    server_start_tcp(&tcp, "");
    memcached_create(&bare);
    int failed = RUN_TESTS(tests, 0);
    memcached_free(&bare);
    server_stop(&tcp);
    return failed;
}
