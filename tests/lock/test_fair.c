#include "lock_case.h"

#include "queue.h"
#include "waiter.h"

#include <harness/shell.h>

#include <caskit-private/envelope.h>
#include <caskit/lock_async.h>

#include <stdlib.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 60000,
    WAITER_COUNT = 6,
    RACER_COUNT = 6,
    ROUNDS = 25,
};

#define IN_TURN (&CASKIT_LOCK_REQUEST(.fair = 1, .wait_ms = PATIENCE_MS))

/* Who had the lock, written under it by processes. */
typedef struct history {
    caskit_lock *locks;
    size_t unfair_count; /* The first so many racers. */
    size_t count;
    size_t holders[RACER_COUNT * ROUNDS];
    uint64_t last_fence;
    _Atomic int inside;
} history;

static history *new_history(void) {
    history *past = shared_memory(sizeof *past);
    past->locks = open_locks(fixture.client, 0);
    return past;
}

/* It asserts nothing, so that a forked child may call it. */
static size_t queue_length(void) {
    static lock_queue queue;
    size_t size;
    char *value = server_get(&fixture.servers[0], QUEUE_KEY, &size);
    ck_envelope envelope;
    bool found = value &&
                 caskit__envelope_decode(&envelope, (caskit_bytes){value, size},
                                         &caskit__queue_kind, NULL) == CASKIT_OK &&
                 caskit__queue_decode(&queue, envelope.body);
    free(value);
    return found ? queue.count : 0;
}

/* `loop` may be NULL. */
static void await_queue_length(size_t length, caskit_loop *loop) {
    int64_t until_us = monotonic_us() + INT64_C(1000) * PATIENCE_MS;
    while (queue_length() != length) {
        require(monotonic_us() < until_us);
        caskit_loop_wait(loop, 5);
        sleep_ms(1);
    }
}

static bool hold_once(history *past, size_t index, void (*meanwhile)(const history *)) {
    caskit_lock_request request = *IN_TURN;
    request.fair = index >= past->unfair_count;
    caskit_lock_lease *lease = NULL;
    if (caskit_lock_acquire(past->locks, JOB, &request, &lease, NULL) != CASKIT_OK || !lease) {
        return false;
    }
    bool right = ++past->inside == 1 && caskit_lock_lease_fence(lease) > past->last_fence;
    past->last_fence = caskit_lock_lease_fence(lease);
    past->holders[past->count++] = index;
    meanwhile(past);
    past->inside--;
    right &= caskit_lock_release(lease, NULL) == CASKIT_OK;
    caskit_lock_lease_free(lease);
    return right;
}

static void work_briefly(const history *past) {
    sleep_ms(1);
}

static void line_up(history *past, pid_t waiters[WAITER_COUNT]) {
    for (size_t i = 0; i < WAITER_COUNT; i++) {
        waiters[i] = process_fork();
        if (waiters[i] == 0) {
            _exit(!hold_once(past, i, work_briefly));
        }
        await_queue_length(i + 1, NULL);
    }
}

/* A process ID of 0 is skipped. */
static void assert_served_in_order(const history *past, const pid_t waiters[WAITER_COUNT]) {
    size_t served = 0;
    for (size_t i = 0; i < WAITER_COUNT; i++) {
        if (waiters[i] != 0) {
            assert_int_equal(process_wait(waiters[i]), 0);
            assert_int_equal(past->holders[served++], i);
        }
    }
    assert_int_equal(past->count, served);
    assert_int_equal(queue_length(), 0);
}

static void waiters_get_the_lock_in_the_order_that_they_came(void **state) {
    history *past = new_history();
    caskit_lock_lease *first = ACQUIRE(past->locks, );
    pid_t waiters[WAITER_COUNT];
    line_up(past, waiters);
    assert_ok(caskit_lock_release(first, &fixture.error));
    assert_served_in_order(past, waiters);
}

static void killed_waiters_are_passed_over_and_the_order_holds(void **state) {
    history *past = new_history();
    caskit_lock_lease *first = ACQUIRE(past->locks, );
    pid_t waiters[WAITER_COUNT];
    line_up(past, waiters);
    process_kill(waiters[0]);
    process_kill(waiters[3]);
    waiters[0] = waiters[3] = 0;
    assert_ok(caskit_lock_release(first, &fixture.error));
    assert_served_in_order(past, waiters);
}

static void waiters_put_a_lost_queue_back_in_its_order(void **state) {
    history *past = new_history();
    caskit_lock_lease *first = ACQUIRE(past->locks, );
    pid_t waiters[WAITER_COUNT];
    line_up(past, waiters);
    require(server_delete(&fixture.servers[0], QUEUE_KEY));
    await_queue_length(WAITER_COUNT, NULL);
    assert_ok(caskit_lock_release(first, &fixture.error));
    assert_served_in_order(past, waiters);
}

/* So the contention is steady however the processes are scheduled. */
static void work_until_all_others_wait(const history *past) {
    size_t turns_left = COUNT(past->holders) - past->count;
    size_t others = turns_left < RACER_COUNT ? turns_left : RACER_COUNT - 1;
    for (int waited_ms = 0; queue_length() < others && waited_ms < PATIENCE_MS; waited_ms++) {
        sleep_ms(1);
    }
}

static bool hold_again_and_again(void *context, size_t index) {
    history *past = context;
    bool right = true;
    for (int round = 0; right && round < ROUNDS; round++) {
        right =
            hold_once(past, index, past->unfair_count ? work_briefly : work_until_all_others_wait);
    }
    return right;
}

static void none_starves_under_steady_contention(void **state) {
    history *past = new_history();
    assert_int_equal(race_processes(RACER_COUNT, hold_again_and_again, past), 0);
    for (size_t turn = RACER_COUNT; turn < COUNT(past->holders); turn++) {
        assert_int_equal(past->holders[turn], past->holders[turn - RACER_COUNT]);
    }
}

static void beside_unfair_clients_there_is_one_holder_and_tokens_rise(void **state) {
    history *past = new_history();
    past->unfair_count = RACER_COUNT / 2;
    assert_int_equal(race_processes(RACER_COUNT, hold_again_and_again, past), 0);
    assert_int_equal(past->count, COUNT(past->holders));
}

/* Leaves a free lock, and the ticket of a killed waiter with a heartbeat at the clock's start. */
static void leave_a_dead_waiter(test_clock *clock) {
    *clock = TEST_CLOCK();
    caskit_lock_lease *first = ACQUIRE(open_locks(fixture.client, 0), );
    caskit_client_options options = test_client_options(NULL, clock);
    options.monotonic_clock_us = NULL;
    options.sleep_us = NULL;
    caskit_lock *locks = open_locks(test_client(&options, NULL), 0);
    pid_t waiter = process_fork();
    if (waiter == 0) {
        _exit((int)caskit_lock_acquire(locks, JOB, IN_TURN, &first, NULL));
    }
    await_queue_length(1, NULL);
    process_kill(waiter);
    assert_ok(caskit_lock_release(first, &fixture.error));
}

static void a_dead_waiter_delays_the_next_by_two_seconds(void **state) {
    static test_clock clock;
    leave_a_dead_waiter(&clock);
    require(acquire_job(open_locks(test_client(NULL, &clock), 0), IN_TURN));
    assert_in_range(clock.now_us / 1000 - TEST_CLOCK_START_MS, 2000, 2100);
}

static void a_single_try_yields_to_waiters_but_not_for_ever_to_a_dead_one(void **state) {
    static test_clock clock;
    leave_a_dead_waiter(&clock);
    caskit_lock *locks = open_locks(test_client(NULL, &clock), 0);
    test_clock_advance_ms(&clock, 4999);
    assert_null(ACQUIRE(locks, .fair = 1));
    assert_int_equal(queue_length(), 1);
    test_clock_advance_ms(&clock, 1);
    require(ACQUIRE(locks, .fair = 1));
}

static void a_waiter_that_gives_up_leaves_at_once(void **state) {
    caskit_lock *locks = open_locks(fixture.client, 0);
    require(ACQUIRE(locks, .fair = 1, .wait_ms = PATIENCE_MS));
    assert_int_equal(server_ttl(&fixture.servers[0], QUEUE_KEY), -2);
    static test_clock clock;
    clock = TEST_CLOCK();
    assert_null(ACQUIRE(open_locks(test_client(NULL, &clock), 0), .fair = 1, .wait_ms = 100));
    assert_in_range(server_ttl(&fixture.servers[0], QUEUE_KEY), 1, 7);
    assert_int_equal(queue_length(), 0);
}

static void a_full_queue_refuses_and_cancelled_waiters_leave_it(void **state) {
    caskit_lock *locks = open_locks(fixture.client, 0);
    require(ACQUIRE(locks, .lease_ms = 600000));
    caskit_loop *loop = NULL;
    assert_ok(caskit_loop_new(&loop, fixture.client, NULL, &fixture.error));
    const caskit_lock_request *request = IN_TURN;
    caskit_call *calls[CASKIT_LOCK_MAX_WAITERS];
    caskit_lock_lease *leases[COUNT(calls)];
    for (size_t i = 0; i < COUNT(calls); i++) {
        assert_ok(caskit_lock_acquire_start(&calls[i], loop, locks, JOB, request, &leases[i],
                                            &fixture.error));
    }
    await_queue_length(COUNT(calls), loop);
    assert_fails(refusal_of_job(locks, request), CASKIT_OVER_LIMIT, "most fair waiters, 256");
    for (size_t i = 0; i < COUNT(calls); i++) {
        assert_status(caskit_call_cancel(calls[i], &fixture.error), CASKIT_CANCELLED);
    }
    /* They leave while the loop serves other calls. */
    caskit_lock_info info = CASKIT_LOCK_INFO();
    while (caskit_loop_timeout_ms(loop) >= 0) {
        assert_ok(caskit_lock_inspect_start(&calls[0], loop, locks, JOB, &info, &fixture.error));
        caskit_loop_wait(loop, -1);
        assert_ok(caskit_call_finish(calls[0], &fixture.error));
    }
    assert_int_equal(queue_length(), 0);
    require(server_ttl(&fixture.servers[0], QUEUE_KEY) > 0);
    caskit_loop_free(loop);
}

static void a_foreign_queue_or_a_bad_flag_is_refused(void **state) {
    caskit_lock *locks = open_locks(fixture.client, 0);
    assert_fails(REFUSAL(locks, .fair = 2), CASKIT_INVALID_ARGUMENT, "fair must be 0 or 1");
    server_set(&fixture.servers[0], QUEUE_KEY, "17", 2);
    assert_fails(REFUSAL(locks, .fair = 1), CASKIT_CORRUPT_VALUE, QUEUE_KEY);
    assert_int_equal(inspect_job(locks).state, CASKIT_LOCK_ABSENT);
}

static void fair_commands_run_in_the_order_that_they_came(void **state) {
    caskit_lock_lease *first = ACQUIRE(open_locks(fixture.client, 0), );
    pid_t runs[4];
    for (size_t i = 0; i < COUNT(runs); i++) {
        runs[i] = process_start("caskit lock run job --family jobs --servers %s --timeout 20s "
                                "--fair --wait 1m -- sh -c 'echo %zu >>order'",
                                fixture.server_list, i);
        await_queue_length(i + 1, NULL);
    }
    process_kill(runs[0]);
    assert_ok(caskit_lock_release(first, &fixture.error));
    for (size_t i = 1; i < COUNT(runs); i++) {
        assert_int_equal(process_wait(runs[i]), 0);
    }
    assert_prints(shell("cat order"), 0, "1\n2\n3\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOCK_TEST(waiters_get_the_lock_in_the_order_that_they_came),
        LOCK_TEST(killed_waiters_are_passed_over_and_the_order_holds),
        LOCK_TEST(waiters_put_a_lost_queue_back_in_its_order),
        LOCK_TEST(none_starves_under_steady_contention),
        LOCK_TEST(beside_unfair_clients_there_is_one_holder_and_tokens_rise),
        LOCK_TEST(a_dead_waiter_delays_the_next_by_two_seconds),
        LOCK_TEST(a_single_try_yields_to_waiters_but_not_for_ever_to_a_dead_one),
        LOCK_TEST(a_waiter_that_gives_up_leaves_at_once),
        LOCK_TEST(a_full_queue_refuses_and_cancelled_waiters_leave_it),
        LOCK_TEST(a_foreign_queue_or_a_bad_flag_is_refused),
        LOCK_TEST(fair_commands_run_in_the_order_that_they_came),
    };
    return RUN_TESTS(tests, 1);
}
