/* Calls that do not block: many at once, cancelled, and under an event loop of the test's own. */
#include "tally.h"

#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MANY = 1000
};

static caskit_loop *new_loop(caskit_client *client, const caskit_loop_options *options) {
    caskit_loop *loop;
    assert_ok(caskit_loop_new(&loop, client, options, &fixture.error));
    return loop;
}

static caskit_call *start_add(caskit_loop *loop, caskit_values *values, caskit_bytes name) {
    caskit_call *call;
    assert_ok(caskit_update_start(&call, loop, values, name, tally_increment, NULL, NULL,
                                  &fixture.error));
    return call;
}

static caskit_status finish_next(caskit_loop *loop) {
    caskit_loop_wait(loop, -1);
    return caskit_call_finish(caskit_loop_take_done(loop), &fixture.error);
}

static void a_thousand_calls_in_flight_share_one_connection(void **state) {
    static char names[MANY][8];
    caskit_values *values = tally_open(fixture.client, NULL);
    caskit_loop *loop = new_loop(fixture.client, NULL);
    uint64_t connections = server_stat(&fixture.servers[0], "total_connections");
    for (size_t i = 0; i < MANY; i++) {
        snprintf(names[i], sizeof names[i], "%zu", i % (MANY / 2));
        start_add(loop, values, caskit_str(names[i]));
    }
    for (size_t i = 0; i < MANY; i++) {
        assert_ok(finish_next(loop));
    }
    /* The other is the question itself. */
    assert_int_equal(server_stat(&fixture.servers[0], "total_connections"), connections + 2);
    for (size_t i = 0; i < MANY / 2; i++) {
        assert_int_equal(tally_of(names[i]), 2);
    }
    caskit_loop_free(loop);
}

static void calls_to_a_dead_server_all_fail_with_its_first_refusal(void **state) {
    static char names[MANY][8];
    server tcp;
    server_start_tcp(&tcp, "");
    server_kill(&tcp);
    caskit_client *client = test_client(&CASKIT_CLIENT_OPTIONS(.servers = tcp.address), NULL);
    caskit_values *values = tally_open(client, NULL);
    caskit_loop *loop = new_loop(client, NULL);
    for (size_t i = 0; i < MANY; i++) {
        snprintf(names[i], sizeof names[i], "%zu", i);
        start_add(loop, values, caskit_str(names[i]));
    }
    for (size_t i = 0; i < MANY; i++) {
        assert_fails(finish_next(loop), CASKIT_UNAVAILABLE, "refused");
    }
    assert_int_equal(counts_of(client).retries, 0);
    caskit_loop_free(loop);
    server_stop(&tcp);
}

static void a_loop_that_is_held_up_while_it_connects_does_not_blame_the_server(void **state) {
    server tcp;
    server_start_tcp(&tcp, "");
    caskit_client *client =
        test_client(&CASKIT_CLIENT_OPTIONS(.servers = tcp.address, .timeout_ms = 400), NULL);
    caskit_values *values = tally_open(client, NULL);
    caskit_loop *loop = new_loop(client, NULL);
    /* Paused, so that the call cannot succeed in its last look. */
    server_pause(&tcp);
    start_add(loop, values, CASKIT_STR("n"));
    caskit_loop_progress(loop, CASKIT_NO_SOCKET, 0);
    usleep(600000);
    assert_fails(finish_next(loop), CASKIT_UNAVAILABLE, "timed out");
    server_resume(&tcp);
    start_add(loop, values, CASKIT_STR("n"));
    assert_ok(finish_next(loop));
    caskit_loop_free(loop);
    server_stop(&tcp);
}

static void one_call_past_the_limit_is_refused_at_once(void **state) {
    caskit_values *values = tally_open(fixture.client, NULL);
    caskit_loop *loop = new_loop(fixture.client, &CASKIT_LOOP_OPTIONS(.max_calls = 1));
    caskit_call *first = start_add(loop, values, CASKIT_STR("n"));
    caskit_call *second;
    assert_fails(caskit_update_start(&second, loop, values, CASKIT_STR("n"), tally_increment, NULL,
                                     NULL, &fixture.error),
                 CASKIT_OVER_LIMIT, "in flight");
    assert_fails(caskit_call_finish(first, &fixture.error), CASKIT_INVALID_ARGUMENT, "not done");
    assert_ok(finish_next(loop));
    start_add(loop, values, CASKIT_STR("n"));
    caskit_loop_free(loop);
    assert_int_equal(tally_of("n"), 1);
}

static caskit_status pause_server_and_add(void *paused, const caskit_value *current,
                                          caskit_change *change) {
    if (!*(bool *)paused) {
        server_pause(&fixture.servers[0]);
    }
    *(bool *)paused = true;
    return tally_increment(NULL, current, change);
}

/* Returns with the call's write on its way to a server that stands still. */
static caskit_call *start_stuck_add(caskit_loop *loop, caskit_values *values) {
    static bool paused;
    caskit_call *call;
    paused = false;
    assert_ok(caskit_update_start(&call, loop, values, CASKIT_STR("n"), pause_server_and_add,
                                  &paused, NULL, &fixture.error));
    while (!paused) {
        caskit_loop_wait(loop, 1);
    }
    return call;
}

static void a_cancelled_write_is_unknown_and_a_cancelled_read_is_not(void **state) {
    caskit_values *values = tally_open(fixture.client, NULL);
    caskit_loop *loop = new_loop(fixture.client, NULL);
    caskit_call *writing = start_stuck_add(loop, values);
    caskit_call *reading = start_add(loop, values, CASKIT_STR("m"));
    caskit_loop_progress(loop, CASKIT_NO_SOCKET, 0);
    caskit_call *unbegun = start_add(loop, values, CASKIT_STR("m"));
    assert_fails(caskit_call_cancel(writing, &fixture.error), CASKIT_OUTCOME_UNKNOWN, "cancelled");
    assert_fails(caskit_call_cancel(reading, &fixture.error), CASKIT_CANCELLED, "cancelled");
    assert_status(caskit_call_cancel(unbegun, NULL), CASKIT_CANCELLED);
    server_resume(&fixture.servers[0]);
    uint64_t connections = server_stat(&fixture.servers[0], "total_connections");
    start_add(loop, values, CASKIT_STR("n"));
    assert_ok(finish_next(loop));
    assert_int_equal(server_stat(&fixture.servers[0], "total_connections"), connections + 1);
    assert_int_equal(tally_of("n"), 2);
    assert_int_equal(tally_of("m"), 0);
    caskit_loop_free(loop);
}

static void cancelling_any_call_of_a_shared_write_harms_no_other(void **state) {
    caskit_values *values = tally_open(fixture.client, &CASKIT_VALUES_OPTIONS(.share_writes = 1));
    caskit_loop *loop = new_loop(fixture.client, NULL);
    uint64_t seed = 1;
    for (size_t round = 0; round < 200; round++) {
        caskit_call *calls[6];
        uint64_t before = tally_of("n");
        for (size_t i = 0; i < COUNT(calls); i++) {
            calls[i] = start_add(loop, values, CASKIT_STR("n"));
        }
        for (uint64_t turns = random_between(&seed, 0, 5); turns > 0; turns--) {
            caskit_loop_wait(loop, 0);
            usleep(100);
        }
        caskit_status status = caskit_call_cancel(calls[round % COUNT(calls)], NULL);
        for (size_t i = 1; i < COUNT(calls); i++) {
            assert_ok(finish_next(loop));
        }
        uint64_t others = before + COUNT(calls) - 1;
        assert_in_range(tally_of("n"), others + (status == CASKIT_OK),
                        others + (status != CASKIT_CANCELLED));
    }
    caskit_loop_free(loop);
}

static caskit_status note_frame(void *frame, const caskit_value *current, caskit_change *change) {
    *(char **)frame = __builtin_frame_address(0);
    return CASKIT_OK;
}

static void the_programs_functions_run_on_its_own_stack(void **state) {
    caskit_loop *loop = new_loop(fixture.client, NULL);
    caskit_call *call;
    char *frame;
    assert_ok(caskit_update_start(&call, loop, tally_open(fixture.client, NULL), CASKIT_STR("n"),
                                  note_frame, (void *)&frame, NULL, &fixture.error));
    assert_ok(finish_next(loop));
    assert_in_range((char *)__builtin_frame_address(0) - frame, 0, 64 << 10);
    caskit_loop_free(loop);
}

typedef struct watcher {
    int epoll;
    size_t sockets;
} watcher;

/* Removing a socket that is closed already fails. */
static void follow_socket(void *context, int socket, uint32_t events) {
    watcher *self = context;
    struct epoll_event wanted = {(events & CASKIT_READABLE ? EPOLLIN : 0) |
                                     (events & CASKIT_WRITABLE ? EPOLLOUT : 0),
                                 {.fd = socket}};
    if (events == 0) {
        require(epoll_ctl(self->epoll, EPOLL_CTL_DEL, socket, NULL) == 0);
        self->sockets--;
    } else if (epoll_ctl(self->epoll, EPOLL_CTL_MOD, socket, &wanted) != 0) {
        require(epoll_ctl(self->epoll, EPOLL_CTL_ADD, socket, &wanted) == 0);
        self->sockets++;
    }
}

static caskit_status add_under_epoll(caskit_loop *loop, const watcher *self,
                                     caskit_values *values) {
    caskit_call *call = start_add(loop, values, CASKIT_STR("n"));
    while (caskit_loop_take_done(loop) != call) {
        struct epoll_event ready = {.data.fd = CASKIT_NO_SOCKET};
        require(caskit_loop_timeout_ms(loop) >= 0);
        epoll_wait(self->epoll, &ready, 1, (int)caskit_loop_timeout_ms(loop));
        caskit_loop_progress(loop, ready.data.fd,
                             (ready.events & ~(uint32_t)EPOLLOUT ? CASKIT_READABLE : 0) |
                                 (ready.events & EPOLLOUT ? CASKIT_WRITABLE : 0));
    }
    return caskit_call_finish(call, &fixture.error);
}

static void an_event_loop_follows_the_sockets_through_faults(void **state) {
    watcher self = {.epoll = epoll_create1(EPOLL_CLOEXEC)};
    caskit_client *client = test_client(&CASKIT_CLIENT_OPTIONS(.timeout_ms = 1000), NULL);
    caskit_values *values = tally_open(client, NULL);
    caskit_loop *loop =
        new_loop(client, &CASKIT_LOOP_OPTIONS(.on_socket = follow_socket, .context = &self));
    assert_ok(add_under_epoll(loop, &self, values));
    server_restart(&fixture.servers[0]);
    assert_ok(add_under_epoll(loop, &self, values));
    assert_int_equal(self.sockets, 1);
    assert_int_equal(caskit_loop_timeout_ms(loop), -1);
    server_pause(&fixture.servers[0]);
    assert_fails(add_under_epoll(loop, &self, values), CASKIT_UNAVAILABLE, "timed out");
    caskit_loop_free(loop);
    assert_int_equal(self.sockets, 0);
    close(self.epoll);
}

static void a_loop_can_leave_names_to_the_program(void **state) {
    server tcp;
    server_start_tcp(&tcp, "");
    char by_name[64];
    snprintf(by_name, sizeof by_name, "localhost%s", strchr(tcp.address, ':'));
    caskit_client *client = test_client(&CASKIT_CLIENT_OPTIONS(.servers = by_name), NULL);
    caskit_values *values = tally_open(client, NULL);
    caskit_loop *loop = new_loop(client, &CASKIT_LOOP_OPTIONS(.skip_lookups = 1));
    start_add(loop, values, CASKIT_STR("n"));
    assert_fails(finish_next(loop), CASKIT_UNAVAILABLE, "does not resolve");
    assert_fails(caskit_loop_set_addresses(loop, 0, "localhost", &fixture.error),
                 CASKIT_INVALID_ARGUMENT, "not an IP address");
    assert_ok(caskit_loop_set_addresses(loop, 0, "127.0.0.2,127.0.0.1", &fixture.error));
    start_add(loop, values, CASKIT_STR("n"));
    assert_ok(finish_next(loop));
    caskit_loop_free(loop);
    server_stop(&tcp);
}

static bool refuse_and_free(void *loop, size_t index) {
    caskit_call *call;
    caskit_status status =
        caskit_update_start(&call, loop, NULL, CASKIT_STR("n"), tally_increment, NULL, NULL, NULL);
    caskit_loop_wait(loop, -1);
    caskit_loop_free(loop);
    return status == CASKIT_INVALID_ARGUMENT;
}

static void a_child_leaves_its_parents_calls_alone(void **state) {
    caskit_loop *loop = new_loop(fixture.client, NULL);
    start_stuck_add(loop, tally_open(fixture.client, NULL));
    server_resume(&fixture.servers[0]);
    assert_int_equal(race_processes(1, refuse_and_free, loop), 0);
    assert_ok(finish_next(loop));
    assert_int_equal(tally_of("n"), 1);
    caskit_loop_free(loop);
}

typedef struct transfer {
    caskit_values *values;
    const char *from, *to;
} transfer;

/* A structure of the program's own, written once with blocking calls. */
static caskit_status count_both(void *context, caskit_error *error) {
    const transfer *self = context;
    caskit_status status =
        caskit_update(self->values, caskit_str(self->from), tally_increment, NULL, NULL, error);
    return status == CASKIT_OK ? caskit_update(self->values, caskit_str(self->to), tally_increment,
                                               NULL, NULL, error)
                               : status;
}

static void a_function_of_blocking_calls_runs_without_blocking(void **state) {
    transfer both = {tally_open(fixture.client, NULL), "a", "b"};
    caskit_loop *loop = new_loop(fixture.client, NULL);
    caskit_call *call;
    server_pause(&fixture.servers[0]);
    for (size_t i = 0; i < 50; i++) {
        assert_ok(caskit_call_start(&call, loop, count_both, &both, &fixture.error));
    }
    caskit_loop_wait(loop, 20);
    assert_null(caskit_loop_take_done(loop));
    assert_status(caskit_call_cancel(call, NULL), CASKIT_CANCELLED);
    server_resume(&fixture.servers[0]);
    for (size_t i = 0; i < 49; i++) {
        assert_ok(finish_next(loop));
    }
    assert_int_equal(tally_of("a"), 49);
    assert_int_equal(tally_of("b"), 49);
    caskit_loop_free(loop);
}

static bool is_half_way;

static caskit_status count_pause_count(void *context, caskit_error *error) {
    assert_ok(caskit_update(context, caskit_str("a"), tally_increment, NULL, NULL, error));
    server_pause(&fixture.servers[0]);
    is_half_way = true;
    return caskit_update(context, caskit_str("b"), tally_increment, NULL, NULL, error);
}

static void a_function_that_is_cancelled_half_way_does_not_claim_no_change(void **state) {
    caskit_loop *loop = new_loop(fixture.client, NULL);
    caskit_call *call;
    assert_ok(caskit_call_start(&call, loop, count_pause_count, tally_open(fixture.client, NULL),
                                &fixture.error));
    while (!is_half_way) {
        caskit_loop_wait(loop, 1);
    }
    assert_status(caskit_call_cancel(call, NULL), CASKIT_OUTCOME_UNKNOWN);
    server_resume(&fixture.servers[0]);
    assert_int_equal(tally_of("a"), 1);
    caskit_loop_free(loop);
}

static caskit_status find_nothing(void *context, caskit_error *error) {
    return CASKIT_NOT_FOUND;
}

static void a_functions_failure_or_misuse_has_a_message(void **state) {
    transfer foreign = {tally_open(test_client(NULL, NULL), NULL), "a", "b"};
    caskit_loop *loop = new_loop(fixture.client, NULL);
    caskit_call *call;
    uint64_t writes = server_stat(&fixture.servers[0], "cmd_set");
    assert_fails(caskit_call_start(&call, loop, NULL, NULL, &fixture.error),
                 CASKIT_INVALID_ARGUMENT, "function is NULL");
    assert_ok(caskit_call_start(&call, loop, find_nothing, NULL, &fixture.error));
    assert_fails(finish_next(loop), CASKIT_NOT_FOUND, "returned not_found");
    assert_ok(caskit_call_start(&call, loop, count_both, &foreign, &fixture.error));
    assert_fails(finish_next(loop), CASKIT_INVALID_ARGUMENT, "different clients");
    assert_int_equal(server_stat(&fixture.servers[0], "cmd_set"), writes);
    caskit_loop_free(loop);
}

static caskit_status note_stack(void *place, caskit_error *error) {
    (void)error;
    char *frame = __builtin_frame_address(0);
    *(char **)place = frame - (uintptr_t)frame % (uintptr_t)getpagesize();
    return CASKIT_OK;
}

static size_t count_mapped(char *const *pages) {
    size_t count = 0;
    for (size_t i = 0; i < MANY; i++) {
        count += msync(pages[i], 1, MS_ASYNC) == 0;
    }
    return count;
}

static void the_stacks_of_a_burst_are_kept_for_a_while(void **state) {
    static char *pages[MANY];
    caskit_loop *loop = new_loop(fixture.client, NULL);
    for (size_t i = 0; i < MANY; i++) {
        caskit_call *call;
        assert_ok(caskit_call_start(&call, loop, note_stack, &pages[i], &fixture.error));
    }
    caskit_loop_progress(loop, CASKIT_NO_SOCKET, 0);
    assert_int_equal(count_mapped(pages), MANY);
    sleep_ms(1010);
    for (size_t i = 0; i < 20; i++) {
        caskit_loop_progress(loop, CASKIT_NO_SOCKET, 0);
    }
    assert_in_range(count_mapped(pages), 256, MANY / 2);
    caskit_loop_free(loop);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_thousand_calls_in_flight_share_one_connection),
        TEST(calls_to_a_dead_server_all_fail_with_its_first_refusal),
        TEST(a_loop_that_is_held_up_while_it_connects_does_not_blame_the_server),
        TEST(the_stacks_of_a_burst_are_kept_for_a_while),
        TEST(one_call_past_the_limit_is_refused_at_once),
        TEST(a_cancelled_write_is_unknown_and_a_cancelled_read_is_not),
        TEST(cancelling_any_call_of_a_shared_write_harms_no_other),
        TEST(the_programs_functions_run_on_its_own_stack),
        TEST(an_event_loop_follows_the_sockets_through_faults),
        TEST(a_loop_can_leave_names_to_the_program),
        TEST(a_function_of_blocking_calls_runs_without_blocking),
        TEST(a_function_that_is_cancelled_half_way_does_not_claim_no_change),
        TEST(a_functions_failure_or_misuse_has_a_message),
        TEST(a_child_leaves_its_parents_calls_alone),
    };
    return RUN_TESTS(tests, 1);
}
