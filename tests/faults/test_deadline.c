/* The edges of the deadline, with the two that libmemcached leaves open: drips and signals. */
#include "relay.h"
#include "wire.h"

#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    TIMEOUT_MS = 200,
    PROMISED_OVERRUN_MS = 50,
    /* A busy machine can hold up any one run. A real overrun shows every time. */
    TRIES = 5,
    KEY_COUNT = 200,
};

static const ck_key key = WIRE_KEY("k");
static relay between;

static caskit_client *hasty_client(const char *address) {
    return test_client(&CASKIT_CLIENT_OPTIONS(.servers = address, .timeout_ms = TIMEOUT_MS), NULL);
}

static void assert_ends_within(void (*call)(void), int64_t most_ms) {
    int64_t took_ms = INT64_MAX;
    for (int tries = 0; tries < TRIES && took_ms > most_ms; tries++) {
        int64_t began_us = monotonic_us();
        call();
        took_ms = (monotonic_us() - began_us) / 1000;
    }
    print_message("took %d ms, with a deadline of %d ms\n", (int)took_ms, TIMEOUT_MS);
    assert_in_range(took_ms, 0, most_ms);
}

static void write_much(void) {
    /* More than the sockets hold. */
    static const char value[16 << 20];
    caskit_client *client = hasty_client(fixture.server_list);
    /* Nothing is written to a server before its first reply. */
    assert_ok(wire_read(client, &(ck_item){.key = &key}, 1));
    server_pause(&fixture.servers[0]);
    ck_answer answer;
    ck_command command = {.verb = CK_ADD, .key = &key, .value = {value, sizeof value}};
    assert_fails(wire_execute(client, command, &answer), CASKIT_OUTCOME_UNKNOWN, "timed out");
    server_resume(&fixture.servers[0]);
}

static void a_write_to_a_server_that_does_not_read_ends_in_time(void **state) {
    assert_ends_within(write_much, TIMEOUT_MS + PROMISED_OVERRUN_MS);
}

static caskit_status read_dripping(size_t count, size_t piece_size, int64_t pause_ms) {
    ck_item items[KEY_COUNT];
    for (size_t i = 0; i < count; i++) {
        items[i] = (ck_item){.key = &key};
    }
    relay_start(
        &between, &fixture.servers[0],
        (relay_fault){true, .action = RELAY_DRIP, .piece_size = piece_size, .pause_ms = pause_ms});
    caskit_client *client;
    assert_ok(caskit_client_new(&client,
                                &CASKIT_CLIENT_OPTIONS(.servers = between.address,
                                                       .timeout_ms = TIMEOUT_MS,
                                                       .transport = test_transport()),
                                &fixture.error));
    caskit_status status = wire_read(client, items, count);
    caskit_client_free(client);
    relay_stop(&between);
    for (size_t i = 0; i < count; i++) {
        require(items[i].status != CASKIT_OK || (items[i].found && items[i].value.size == 40));
        caskit__buffer_free(&items[i].value);
    }
    return status;
}

static void store_value(void) {
    server_set(&fixture.servers[0], key.text, "forty bytes, which take a while to drip.", 40);
}

/* The whole reply would take 1.2 s. */
static void read_many_dripping_values(void) {
    assert_fails(read_dripping(KEY_COUNT, 20, 2), CASKIT_UNAVAILABLE, "timed out");
}

static void a_drip_of_many_values_is_cut_off_between_two(void **state) {
    store_value();
    assert_ends_within(read_many_dripping_values, TIMEOUT_MS + PROMISED_OVERRUN_MS);
}

/* Each value takes about 60 pauses, and the whole reply a minute. */
static void read_values_that_drip_slowly(void) {
    assert_fails(read_dripping(KEY_COUNT, 1, 5), CASKIT_UNAVAILABLE, "timed out");
}

/* libmemcached waits anew for each fragment, and returns to us only between values. */
static void a_drip_within_a_value_lasts_until_that_value_ends(void **state) {
    store_value();
    assert_ends_within(read_values_that_drip_slowly, TIMEOUT_MS + 2 * 60 * 5);
}

static void ignore(int number) {
}

static struct itimerval timer;

static void read_amid_signals(void) {
    caskit_client *client = hasty_client(fixture.server_list);
    require(sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL) == 0);
    require(setitimer(ITIMER_REAL, &timer, NULL) == 0);
    caskit_status status = wire_read(client, &(ck_item){.key = &key}, 1);
    alarm(0);
    assert_fails(status, CASKIT_UNAVAILABLE, "timed out");
}

static void assert_signals_leave_at_most(int64_t first_ms, int64_t each_ms, int64_t most_ms) {
    server_pause(&fixture.servers[0]);
    timer.it_value.tv_usec = first_ms * 1000;
    timer.it_interval.tv_usec = each_ms * 1000;
    assert_ends_within(read_amid_signals, most_ms);
}

static void one_signal_does_not_move_the_deadline(void **state) {
    assert_signals_leave_at_most(TIMEOUT_MS * 3 / 4, 0, TIMEOUT_MS + PROMISED_OVERRUN_MS);
}

static void a_steady_stream_of_signals_does_not_prolong_a_call(void **state) {
    assert_signals_leave_at_most(7, 7, TIMEOUT_MS + PROMISED_OVERRUN_MS);
}

/* At 90 and 180 ms, libmemcached takes 270 ms off its time-out, and a negative one has no end. */
static void a_wait_that_two_signals_have_lifted_ends_at_the_next(void **state) {
    assert_signals_leave_at_most(90, 90, 3 * 90 + PROMISED_OVERRUN_MS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_write_to_a_server_that_does_not_read_ends_in_time),
        TEST(a_drip_of_many_values_is_cut_off_between_two),
        TEST(a_drip_within_a_value_lasts_until_that_value_ends),
        TEST(one_signal_does_not_move_the_deadline),
        TEST(a_steady_stream_of_signals_does_not_prolong_a_call),
        TEST(a_wait_that_two_signals_have_lifted_ends_at_the_next),
    };
    return RUN_TESTS(tests, 1);
}
