#include "lock_case.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FENCE caskit_lock_lease_fence
#define REMAINING caskit_lock_lease_remaining_ms

static test_clock clock;

static caskit_lock *on_test_clock(uint64_t max_lease_ms) {
    clock = TEST_CLOCK();
    return open_locks(test_client(NULL, &clock), max_lease_ms);
}

static int64_t elapsed_ms(void) {
    return clock.now_us / 1000 - TEST_CLOCK_START_MS;
}

static void a_lock_has_one_holder_until_it_is_released(void **state) {
    caskit_lock *locks = on_test_clock(0);
    assert_int_equal(inspect_job(locks).state, CASKIT_LOCK_ABSENT);
    caskit_lock_lease *first = ACQUIRE(locks, .label = "web-1");
    assert_int_equal(FENCE(first), TEST_CLOCK_START_MS * 1000);
    assert_null(ACQUIRE(locks, ));
    caskit_lock_info info = inspect_job(locks);
    assert_int_equal(info.state, CASKIT_LOCK_HELD);
    assert_string_equal(info.label, "web-1");
    assert_int_equal(info.lease_ms, 30000);
    assert_int_equal(info.incarnation, caskit_lock_lease_incarnation(first));

    assert_ok(caskit_lock_release(first, &fixture.error));
    assert_int_equal(REMAINING(first), 0);
    assert_int_equal(inspect_job(locks).state, CASKIT_LOCK_FREE);
    assert_fails(caskit_lock_renew(first, 0, &fixture.error), CASKIT_STATE_LOST, "not the holder");
    assert_int_equal(FENCE(ACQUIRE(locks, )), FENCE(first) + 1);
}

static void validity_follows_the_monotonic_clock_and_renewals(void **state) {
    caskit_lock_lease *lease = ACQUIRE(on_test_clock(0), .lease_ms = 10000);
    assert_int_equal(REMAINING(lease), 9990);
    clock.wall_skew_us = -3600000000;
    test_clock_advance_ms(&clock, 4000);
    assert_int_equal(REMAINING(lease), 5990);
    assert_ok(caskit_lock_renew(lease, 0, &fixture.error));
    assert_int_equal(REMAINING(lease), 9990);
    assert_ok(caskit_lock_renew(lease, 1000, &fixture.error));
    test_clock_advance_ms(&clock, 999);
    assert_int_equal(REMAINING(lease), 0);
    assert_ok(caskit_lock_renew(lease, 0, &fixture.error));
    assert_int_equal(REMAINING(lease), 999);
}

static void a_late_holder_cannot_free_its_successors_lock(void **state) {
    caskit_lock *locks = on_test_clock(0);
    caskit_lock_lease *late = ACQUIRE(locks, .lease_ms = 60000);
    caskit_lock_lease *successor = ACQUIRE(locks, .wait_ms = 70000);
    assert_in_range(elapsed_ms(), 60000, 60002);
    require(FENCE(successor) > FENCE(late));
    assert_fails(caskit_lock_renew(late, 0, &fixture.error), CASKIT_STATE_LOST, "not the holder");
    assert_fails(caskit_lock_release(late, &fixture.error), CASKIT_STATE_LOST, "not the holder");
    assert_null(ACQUIRE(locks, ));
    assert_ok(caskit_lock_renew(successor, 0, &fixture.error));
}

static void wall_clocks_neither_free_a_lock_nor_lower_its_token(void **state) {
    caskit_lock_lease *first = ACQUIRE(on_test_clock(0), );
    test_clock ahead = TEST_CLOCK();
    ahead.wall_skew_us = INT64_C(86400000000);
    caskit_lock *fast = open_locks(test_client(NULL, &ahead), 0);
    assert_null(ACQUIRE(fast, .wait_ms = 1000));
    assert_ok(caskit_lock_release(first, &fixture.error));
    caskit_lock_lease *second = ACQUIRE(fast, );
    assert_ok(caskit_lock_release(second, &fixture.error));
    assert_int_equal(FENCE(ACQUIRE(on_test_clock(0), )), FENCE(second) + 1);
}

static void a_wait_ends_on_time_and_backs_off(void **state) {
    require(ACQUIRE(on_test_clock(0), ));
    caskit_client *client = test_client(NULL, &clock);
    assert_null(ACQUIRE(open_locks(client, 0), .wait_ms = 5000));
    assert_int_equal(elapsed_ms(), 5000);
    assert_in_range(counts_of(client).round_trips, 50, 200);
}

static void the_server_times_leases_up_to_29_days(void **state) {
    caskit_lock *locks = on_test_clock(0);
    caskit_lock_lease *lease = ACQUIRE(locks, .lease_ms = 60001);
    assert_in_range(server_ttl(&fixture.servers[0], JOB_KEY), 60, 63);
    assert_ok(caskit_lock_renew(lease, CASKIT_LOCK_MAX_LEASE_MS, &fixture.error));
    assert_in_range(server_ttl(&fixture.servers[0], JOB_KEY), 29 * 86400 - 10, 29 * 86400 + 3);
    assert_fails(caskit_lock_renew(lease, CASKIT_LOCK_MAX_LEASE_MS + 1, &fixture.error),
                 CASKIT_INVALID_ARGUMENT, "29 days");
    assert_ok(caskit_lock_release(lease, &fixture.error));
    assert_in_range(server_ttl(&fixture.servers[0], JOB_KEY), 1, 10);
}

/* Even racers wait, and odd ones keep trying, which leaves it to the server's TTL. The times are
 * taken so that a busy machine cannot fail the checks. */
static bool outlast_a_short_lease(void *locks, size_t index) {
    sleep_ms((int64_t)index / 2 * 50);
    caskit_bytes name = {&index, sizeof index};
    caskit_lock_lease *first = NULL;
    caskit_lock_lease *second = NULL;
    caskit_lock_request request = CASKIT_LOCK_REQUEST(.lease_ms = 500);
    int64_t before_us = monotonic_us();
    bool right = caskit_lock_acquire(locks, name, &request, &first, NULL) == CASKIT_OK && first;
    int64_t after_us = monotonic_us();
    request.wait_ms = index % 2 == 0 ? 20000 : 0;
    while (right && !second) {
        bool overdue = request.wait_ms > 0 || monotonic_us() - after_us > 4500000;
        right = caskit_lock_acquire(locks, name, &request, &second, NULL) == CASKIT_OK &&
                (second ? monotonic_us() - before_us >= 500000 : !overdue);
        sleep_ms(second ? 0 : 20);
    }
    caskit_lock_lease_free(first);
    caskit_lock_lease_free(second);
    return right;
}

static void short_leases_last_and_then_end_at_any_point_in_a_second(void **state) {
    assert_int_equal(race_threads(40, outlast_a_short_lease, open_locks(fixture.client, 0)), 0);
}

static void a_waiter_gets_a_short_lease_as_it_ends(void **state) {
    clock = TEST_CLOCK();
    /* A TTL grows with the age of its connection. */
    caskit_lock *locks = open_locks(stop_system_clock(test_client(NULL, &clock)), 0);
    require(ACQUIRE(locks, .lease_ms = 500));
    require(server_ttl(&fixture.servers[0], JOB_KEY) <= 3);
    require(ACQUIRE(locks, .wait_ms = 5000));
    assert_in_range(elapsed_ms(), 500, 501);
}

static void an_early_release_keeps_the_lock_for_the_least_time(void **state) {
    for (uint64_t max_lease_ms = 0; max_lease_ms <= 1000; max_lease_ms += 1000) {
        server_flush(&fixture.servers[0]);
        caskit_lock *locks = on_test_clock(max_lease_ms);
        caskit_lock_lease *lease =
            ACQUIRE(locks, .label = "a", .lease_ms = 1000, .hold_ms = 60000, .take_over = 1);
        int64_t acquired_ms = elapsed_ms();
        test_clock_advance_ms(&clock, 500);
        assert_ok(caskit_lock_release(lease, &fixture.error));
        assert_int_equal(REMAINING(lease), 0);
        assert_int_equal(inspect_job(locks).state, CASKIT_LOCK_KEPT);
        assert_in_range(server_ttl(&fixture.servers[0], JOB_KEY), 59, 63);
        assert_null(ACQUIRE(locks, .take_over = 1));
        require(ACQUIRE(locks, .wait_ms = 100000));
        assert_in_range(elapsed_ms() - acquired_ms, 60000, 60002);
    }
}

static void the_guard_waits_out_the_longest_lease_without_history(void **state) {
    caskit_lock *locks = on_test_clock(5000);
    assert_null(ACQUIRE(locks, ));
    assert_int_equal(inspect_job(locks).state, CASKIT_LOCK_RECOVERING);
    test_clock_advance_ms(&clock, 60000);
    assert_null(ACQUIRE(locks, ));
    assert_null(ACQUIRE(locks, .wait_ms = 4999));
    int64_t began_ms = elapsed_ms();
    caskit_lock_lease *lease = ACQUIRE(locks, .take_over = 1);
    assert_int_equal(elapsed_ms() - began_ms, 5001);
    assert_int_equal(inspect_job(locks).lease_ms, 5000);
    assert_ok(caskit_lock_release(lease, &fixture.error));
    assert_int_equal(server_ttl(&fixture.servers[0], JOB_KEY), -1);
    require(ACQUIRE(locks, ));
}

static void users_who_disagree_on_the_guard_are_a_mismatch(void **state) {
    caskit_lock *guarded = on_test_clock(1000);
    caskit_lock *longer = on_test_clock(2000);
    caskit_lock *plain = on_test_clock(0);
    caskit_lock_lease *lease = ACQUIRE(guarded, .take_over = 1);
    assert_fails(REFUSAL(longer, .wait_ms = 9000), CASKIT_MISMATCH, "longest lease of 1000 ms");
    assert_fails(REFUSAL(plain, ), CASKIT_MISMATCH, "with the guard");
    assert_int_equal(inspect_job(plain).max_lease_ms, 1000);

    uint32_t forgotten = 1;
    assert_ok(caskit_lock_forget(plain, JOB, &forgotten, &fixture.error));
    assert_int_equal(forgotten, 0);
    assert_ok(caskit_lock_release(lease, &fixture.error));
    assert_ok(caskit_lock_forget(plain, JOB, &forgotten, &fixture.error));
    assert_int_equal(forgotten, 1);
    require(ACQUIRE(plain, ));
    assert_fails(REFUSAL(guarded, ), CASKIT_MISMATCH, "without the guard");
}

static void forgetting_a_recovering_lock_starts_the_guards_wait_again(void **state) {
    assert_null(ACQUIRE(on_test_clock(CASKIT_LOCK_MAX_LEASE_MS), ));
    caskit_lock *locks = on_test_clock(1000);
    uint32_t forgotten = 0;
    assert_ok(caskit_lock_forget(locks, JOB, &forgotten, &fixture.error));
    assert_int_equal(forgotten, 1);
    caskit_lock_lease *lease = ACQUIRE(locks, .take_over = 1, .hold_ms = 60000);
    assert_int_equal(elapsed_ms(), 1001);
    assert_ok(caskit_lock_release(lease, &fixture.error));
    assert_ok(caskit_lock_forget(locks, JOB, &forgotten, &fixture.error));
    assert_int_equal(forgotten, 0);
}

static void a_lock_in_steady_use_takes_one_round_trip_a_call(void **state) {
    clock = TEST_CLOCK();
    caskit_client *client = test_client(NULL, &clock);
    caskit_lock *locks = open_locks(client, 0);
    assert_ok(caskit_lock_release(ACQUIRE(locks, ), &fixture.error));
    uint64_t before = counts_of(client).round_trips;
    for (int i = 0; i < 20; i++) {
        caskit_lock_lease *lease = ACQUIRE(locks, );
        assert_ok(caskit_lock_renew(lease, 0, &fixture.error));
        assert_ok(caskit_lock_release(lease, &fixture.error));
    }
    assert_int_equal(counts_of(client).round_trips - before, by_transport(60, 120));
}

static caskit_client *pipelined_client(const char *servers) {
    return test_client(
        &CASKIT_CLIENT_OPTIONS(.servers = servers, .transport = CASKIT_TRANSPORT_PIPELINED), NULL);
}

static void a_new_name_takes_one_round_trip_a_call_when_pipelined(void **state) {
    caskit_client *client = pipelined_client(NULL);
    caskit_lock *locks = open_locks(client, 0);
    /* A client reads first until it has heard from the server. */
    assert_ok(caskit_lock_release(ACQUIRE(locks, ), &fixture.error));
    assert_int_equal(counts_of(client).round_trips, 3);
    for (size_t name = 0; name < 50; name++) {
        caskit_lock_lease *lease = NULL;
        assert_ok(caskit_lock_acquire(locks, (caskit_bytes){&name, sizeof name}, NULL, &lease,
                                      &fixture.error));
        assert_ok(caskit_lock_release(lease, &fixture.error));
        caskit_lock_lease_free(lease);
    }
    assert_int_equal(counts_of(client).round_trips, 3 + 50 * 2);
}

static void a_name_that_is_in_use_after_all_costs_no_more(void **state) {
    caskit_client *client = pipelined_client(NULL);
    caskit_lock *locks = open_locks(client, 0);
    caskit_lock_lease *held = ACQUIRE(open_locks(fixture.client, 0), );
    inspect_job(locks);
    assert_null(ACQUIRE(locks, ));
    assert_int_equal(counts_of(client).round_trips, 1 + 1);
    assert_ok(caskit_lock_release(held, &fixture.error));
    require(FENCE(ACQUIRE(locks, )) > FENCE(held));
    assert_int_equal(counts_of(client).round_trips, 1 + 1 + 2);
    assert_int_equal(counts_of(client).conflicts, 0);
}

static void a_held_lock_on_a_full_server_is_busy(void **state) {
    server full;
    server_start(&full, "-M -m 2");
    caskit_lock *locks = open_locks(pipelined_client(full.address), 0);
    require(ACQUIRE(open_locks(pipelined_client(full.address), 0), ));
    caskit_status status = CASKIT_OK;
    for (unsigned number = 0; status == CASKIT_OK && number < 100000; number++) {
        char name[8];
        snprintf(name, sizeof name, "%05x", number);
        caskit_lock_lease *lease = NULL;
        status = caskit_lock_acquire(locks, CASKIT_STR(name), NULL, &lease, NULL);
        caskit_lock_lease_free(lease);
    }
    caskit_status busy = REFUSAL(locks, );
    server_stop(&full);
    assert_status(status, CASKIT_SERVER_FULL);
    assert_ok(busy);
}

static bool is_not_the_holder(void *lease, size_t index) {
    return REMAINING(lease) == 0 && caskit_lock_renew(lease, 0, NULL) == CASKIT_STATE_LOST &&
           caskit_lock_release(lease, NULL) == CASKIT_STATE_LOST;
}

static void a_forked_child_does_not_hold_its_parents_lease(void **state) {
    caskit_lock_lease *lease = ACQUIRE(open_locks(fixture.client, 0), );
    assert_int_equal(race_processes(2, is_not_the_holder, lease), 0);
    assert_ok(caskit_lock_renew(lease, 0, &fixture.error));
}

static void bad_input_is_refused_and_stores_nothing(void **state) {
    caskit_lock *locks = NULL;
    caskit_error *error = &fixture.error;
    const caskit_status invalid = CASKIT_INVALID_ARGUMENT;
    assert_fails(caskit_lock_open(&locks, fixture.client, NULL, NULL, error), invalid, "name");
    assert_fails(
        caskit_lock_open(&locks, fixture.client, "a", &CASKIT_LOCK_OPTIONS(.guard = 3), error),
        invalid, "guard must be");
    locks = open_locks(fixture.client, 1000);
    char label[CASKIT_LOCK_MAX_LABEL_SIZE + 2] = "";
    memset(label, 'x', sizeof label - 1);
    assert_fails(REFUSAL(locks, .label = label), invalid, "label is over 255");
    assert_fails(REFUSAL(locks, .lease_ms = 1001), invalid, "over the guard's longest");
    assert_fails(REFUSAL(locks, .lease_ms = UINT64_MAX), invalid, "29 days");
    assert_fails(REFUSAL(locks, .hold_ms = UINT64_MAX), invalid, "holding time");
    assert_fails(REFUSAL(locks, .wait_ms = UINT64_MAX), invalid, "wait");
    assert_fails(REFUSAL(NULL, ), invalid, "handle is NULL");
    assert_fails(caskit_lock_release(NULL, error), invalid, "lease is NULL");
    assert_fails(caskit_lock_inspect(locks, CASKIT_STR(NULL), &CASKIT_LOCK_INFO(), error), invalid,
                 "name is NULL");
    assert_int_equal(counts_of(fixture.client).calls, 0);
}

static void a_foreign_value_is_refused_and_left(void **state) {
    server_set(&fixture.servers[0], JOB_KEY, "mine", 4);
    caskit_lock *locks = open_locks(fixture.client, 0);
    assert_fails(REFUSAL(locks, .wait_ms = 60000), CASKIT_CORRUPT_VALUE, JOB_KEY);
    assert_status(caskit_lock_forget(locks, JOB, NULL, &fixture.error), CASKIT_CORRUPT_VALUE);
    size_t size;
    char *value = server_get(&fixture.servers[0], JOB_KEY, &size);
    assert_string_equal(value, "mine");
    free(value);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOCK_TEST(a_lock_has_one_holder_until_it_is_released),
        LOCK_TEST(validity_follows_the_monotonic_clock_and_renewals),
        LOCK_TEST(a_late_holder_cannot_free_its_successors_lock),
        LOCK_TEST(wall_clocks_neither_free_a_lock_nor_lower_its_token),
        LOCK_TEST(a_wait_ends_on_time_and_backs_off),
        LOCK_TEST(the_server_times_leases_up_to_29_days),
        LOCK_TEST(short_leases_last_and_then_end_at_any_point_in_a_second),
        LOCK_TEST(a_waiter_gets_a_short_lease_as_it_ends),
        LOCK_TEST(an_early_release_keeps_the_lock_for_the_least_time),
        LOCK_TEST(the_guard_waits_out_the_longest_lease_without_history),
        LOCK_TEST(users_who_disagree_on_the_guard_are_a_mismatch),
        LOCK_TEST(forgetting_a_recovering_lock_starts_the_guards_wait_again),
        LOCK_TEST(a_lock_in_steady_use_takes_one_round_trip_a_call),
        LOCK_TEST(a_new_name_takes_one_round_trip_a_call_when_pipelined),
        LOCK_TEST(a_name_that_is_in_use_after_all_costs_no_more),
        LOCK_TEST(a_held_lock_on_a_full_server_is_busy),
        LOCK_TEST(a_forked_child_does_not_hold_its_parents_lease),
        LOCK_TEST(bad_input_is_refused_and_stores_nothing),
        LOCK_TEST(a_foreign_value_is_refused_and_left),
    };
    return RUN_TESTS(tests, 1);
}
