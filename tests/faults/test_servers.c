/* Real servers in a bad way. */
#include "wire.h"

#include <core/tally.h>

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    BATCH_SIZE = 60
};

static server troubled;

static caskit_client *client_on_server_with(const char *flags) {
    server_stop(&troubled);
    server_start_tcp(&troubled, flags);
    return test_client(&CASKIT_CLIENT_OPTIONS(.servers = troubled.address), NULL);
}

static uint64_t number_in(caskit_values *values, caskit_bytes name) {
    uint64_t number;
    assert_ok(tally_get(values, name, &number, &fixture.error));
    return number;
}

static const caskit_bytes *batch_names(void) {
    static char texts[BATCH_SIZE][8];
    static caskit_bytes names[BATCH_SIZE];
    for (size_t i = 0; i < BATCH_SIZE; i++) {
        snprintf(texts[i], sizeof texts[i], "n%zu", i);
        names[i] = caskit_str(texts[i]);
    }
    return names;
}

static caskit_status add_to_batch(caskit_values *values, caskit_status *statuses) {
    return caskit_update_many(values, batch_names(), BATCH_SIZE, tally_increment, NULL, statuses,
                              &fixture.error);
}

static caskit_status write_zeros(void *size, const caskit_value *current, caskit_change *change) {
    static const char zeros[CASKIT_MAX_VALUE_SIZE];
    caskit_change_write(change, (caskit_bytes){zeros, *(size_t *)size}, 0);
    return CASKIT_OK;
}

/* Returns the first failure, if there is one within `count` values. */
static caskit_status stuff(caskit_values *values, size_t size, size_t count) {
    static uint64_t serial;
    caskit_status status = CASKIT_OK;
    for (size_t i = 0; i < count && status == CASKIT_OK; i++, serial++) {
        char name[24];
        snprintf(name, sizeof name, "stuffing%08d", (int)serial);
        status = caskit_update(values, caskit_str(name), write_zeros, &size, NULL, &fixture.error);
    }
    return status;
}

/* Both ways to write: after a read, and from the cache. */
static void assert_writes_fail(caskit_client *client, size_t size, caskit_status expected,
                               const char *cause) {
    for (uint32_t repeats = 0; repeats <= 1; repeats++) {
        caskit_values *values =
            tally_open(client, &CASKIT_VALUES_OPTIONS(.repeat_after_loss = repeats));
        uint64_t before = number_in(values, CASKIT_STR("n0"));
        caskit_status statuses[BATCH_SIZE];
        assert_fails(
            caskit_update(values, CASKIT_STR("n0"), write_zeros, &size, NULL, &fixture.error),
            expected, cause);
        assert_fails(caskit_update_many(values, batch_names(), 3, write_zeros, &size, statuses,
                                        &fixture.error),
                     expected, cause);
        for (size_t i = 0; i < 3; i++) {
            assert_int_equal(statuses[i], expected);
        }
        assert_int_equal(number_in(values, CASKIT_STR("n0")), before);
        assert_int_equal(number_in(values, CASKIT_STR("n1")), 0);
    }
}

static void a_full_server_says_so_and_keeps_what_it_has(void **state) {
    caskit_client *client = client_on_server_with("-M -m 2");
    caskit_values *values = tally_open(client, NULL);
    assert_ok(tally_add(values, "n0", &fixture.error));
    assert_fails(stuff(values, 20000, 1000), CASKIT_SERVER_FULL, "out of memory");
    /* With its shorter name, this is of the same size class. */
    assert_writes_fail(client, 20010, CASKIT_SERVER_FULL, "out of memory");
    assert_int_equal(number_in(values, CASKIT_STR("n0")), 1);
}

static void a_value_over_the_item_size_is_over_a_limit(void **state) {
    caskit_client *client = client_on_server_with(server_item_size_flags(16));
    caskit_values *values = tally_open(client, NULL);
    assert_ok(tally_add(values, "n0", &fixture.error));
    assert_writes_fail(client, 20000, CASKIT_OVER_LIMIT, "item size");
    assert_int_equal(number_in(values, CASKIT_STR("n0")), 1);
}

static void an_evicted_value_comes_back_as_a_new_incarnation(void **state) {
    caskit_client *client = client_on_server_with("-m 2 -o no_lru_maintainer");
    caskit_values *values = tally_open(client, NULL);
    size_t size = 20000;
    caskit_update_result first = CASKIT_UPDATE_RESULT();
    caskit_update_result second = CASKIT_UPDATE_RESULT();
    assert_ok(caskit_update(values, CASKIT_STR("n"), write_zeros, &size, &first, &fixture.error));
    assert_ok(stuff(values, size, 400));
    require(server_stat(&troubled, "evictions") > 0);
    assert_ok(caskit_update(values, CASKIT_STR("n"), write_zeros, &size, &second, &fixture.error));
    assert_int_equal(second.version, 1);
    assert_int_not_equal(second.incarnation, first.incarnation);
}

static void a_server_without_cas_is_named_and_never_sent_one(void **state) {
    caskit_values *values = tally_open(client_on_server_with("-C"), NULL);
    caskit_status statuses[BATCH_SIZE];
    assert_ok(add_to_batch(values, statuses));
    assert_fails(tally_add(values, "n0", &fixture.error), CASKIT_MISMATCH, "CAS is disabled");
    assert_fails(add_to_batch(values, statuses), CASKIT_MISMATCH, "CAS is disabled");
    assert_int_equal(number_in(values, CASKIT_STR("n0")), 1);
    assert_int_equal(server_stat(&troubled, "cas_badval") + server_stat(&troubled, "cas_hits"), 0);
}

/* Returns the number of connections that the server took. */
static size_t use_up_connections(int *fds, size_t most) {
    for (size_t count = 0; count < most; count++) {
        char reply[8] = "";
        fds[count] = connect_to(troubled.address);
        send(fds[count], "version\r\n", strlen("version\r\n"), MSG_NOSIGNAL);
        if (recv(fds[count], reply, 1, 0) != 1 || reply[0] != 'V') {
            close(fds[count]);
            return count;
        }
    }
    fail_test(__FILE__, __LINE__, "the server takes any number of connections");
}

static void a_server_at_its_connection_limit_is_an_error_and_no_miss(void **state) {
    caskit_values *early = tally_open(client_on_server_with("-c 60"), NULL);
    assert_ok(tally_add(early, "n", &fixture.error));
    server_set(&troubled, "number", "1", 1);
    int fds[100];
    /* Twice, since the server may have been slow to see an earlier connection end. */
    size_t count = use_up_connections(fds, COUNT(fds));
    sleep_ms(100);
    count += use_up_connections(fds + count, COUNT(fds) - count);

    caskit_client *client = test_client(&CASKIT_CLIENT_OPTIONS(.servers = troubled.address), NULL);
    caskit_values *late = tally_open(client, NULL);
    uint64_t number;
    ck_answer answer;
    ck_command increment = {.verb = CK_INCR, .key = &(ck_key)WIRE_KEY("number"), .delta = 1};
    assert_fails(tally_get(late, CASKIT_STR("n"), &number, &fixture.error), CASKIT_UNAVAILABLE,
                 troubled.address);
    assert_status(tally_add(late, "n", &fixture.error), CASKIT_UNAVAILABLE);
    assert_status(wire_stats(client, NULL, &(wire_stat){.name = "pid"}), CASKIT_UNAVAILABLE);
    assert_int_not_equal(wire_execute(client, increment, &answer), CASKIT_OK);
    assert_ok(tally_add(early, "n", &fixture.error));

    while (count > 0) {
        close(fds[--count]);
    }
    for (int tries = 0; tally_get(late, CASKIT_STR("n"), &number, NULL) != CASKIT_OK; tries++) {
        require(tries < 2000);
        sleep_ms(5);
    }
    assert_int_equal(number, 2);
}

static void assert_only_its_keys_fail(void (*put_out)(server *)) {
    caskit_values *patient = tally_open(fixture.client, NULL);
    caskit_status statuses[BATCH_SIZE];
    bool on_it[BATCH_SIZE];
    size_t spared = 0;
    assert_ok(add_to_batch(patient, statuses));
    for (size_t i = 0; i < BATCH_SIZE; i++) {
        char key[32];
        snprintf(key, sizeof key, "ck::value:tally:n%zu", i);
        on_it[i] = server_with(key) == &fixture.servers[0];
        spared += !on_it[i];
    }
    assert_in_range(spared, 1, BATCH_SIZE - 1);
    put_out(&fixture.servers[0]);

    /* With much more, libmemcached would read the other servers' answers too late to use them. */
    caskit_values *hasty =
        tally_open(test_client(&CASKIT_CLIENT_OPTIONS(.timeout_ms = 3000), NULL), NULL);
    assert_fails(add_to_batch(hasty, statuses), CASKIT_UNAVAILABLE, fixture.servers[0].address);
    for (size_t i = 0; i < BATCH_SIZE; i++) {
        assert_int_equal(statuses[i], on_it[i] ? CASKIT_UNAVAILABLE : CASKIT_OK);
        require(on_it[i] || number_in(patient, batch_names()[i]) == 2);
    }
}

static void with_one_of_three_dead_only_its_keys_fail(void **state) {
    assert_only_its_keys_fail(server_kill);
}

static void silence(server *target) {
    server_pause(target);
}

static void with_one_of_three_silent_only_its_keys_fail(void **state) {
    assert_only_its_keys_fail(silence);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_full_server_says_so_and_keeps_what_it_has),
        TEST(a_value_over_the_item_size_is_over_a_limit),
        TEST(an_evicted_value_comes_back_as_a_new_incarnation),
        TEST(a_server_without_cas_is_named_and_never_sent_one),
        TEST(a_server_at_its_connection_limit_is_an_error_and_no_miss),
        TEST(with_one_of_three_dead_only_its_keys_fail),
        TEST(with_one_of_three_silent_only_its_keys_fail),
    };
    int failed = RUN_TESTS(tests, 3);
    server_stop(&troubled);
    return failed;
}
