#include "lock_case.h"

#include <harness/tap.h>

#include <caskit/lock_async.h>

#define CHECK caskit_lock_lease_check
#define REMAINING caskit_lock_lease_remaining_ms

enum {
    LEASE_MS = 2000,
    PATIENCE_US = 30000000,
};

static struct reports {
    caskit_lock_lease *lease;
    _Atomic size_t counts[CASKIT_LOCK_LEASE_RELEASED];
    /* As of the first report that is not "valid". */
    caskit_error cause;
    uint64_t remaining_ms;
} reports;

static void note_report(void *context, caskit_lock_lease_state state, const caskit_error *cause) {
    struct reports *seen = context;
    if (cause && seen->cause.status == CASKIT_OK) {
        seen->cause = *cause;
        seen->remaining_ms = REMAINING(seen->lease);
    }
    seen->counts[state]++;
}

static void await_reports(caskit_lock_lease_state state, size_t count, caskit_loop *loop) {
    for (int64_t until_us = monotonic_us() + PATIENCE_US; reports.counts[state] < count;) {
        require(monotonic_us() < until_us);
        caskit_loop_wait(loop, 5);
        sleep_ms(1);
    }
}

static caskit_lock_lease *renewed_by_a_thread(caskit_client *client, uint64_t lease_ms) {
    reports = (struct reports){.lease = ACQUIRE(open_locks(client, 0), .lease_ms = lease_ms)};
    assert_ok(caskit_lock_auto_renew(reports.lease, note_report, &reports, &fixture.error));
    return reports.lease;
}

static void a_lease_that_renews_itself_outlasts_a_waiter(void **state) {
    caskit_lock_lease *lease = renewed_by_a_thread(fixture.client, LEASE_MS);
    caskit_lock *rivals = open_locks(test_client(NULL, NULL), 0);
    assert_null(ACQUIRE(rivals, .wait_ms = LEASE_MS + 500));
    assert_int_equal(CHECK(lease), CASKIT_LOCK_LEASE_VALID);
    assert_fails(caskit_lock_renew(lease, 0, &fixture.error), CASKIT_INVALID_ARGUMENT,
                 "renews itself");
    assert_fails(caskit_lock_auto_renew(lease, NULL, NULL, &fixture.error), CASKIT_INVALID_ARGUMENT,
                 "renews itself");

    assert_ok(caskit_lock_release(lease, &fixture.error));
    require(ACQUIRE(rivals, ));
    caskit_lock_auto_renew_stop(lease);
    assert_int_equal(CHECK(lease), CASKIT_LOCK_LEASE_RELEASED);
    assert_status(reports.cause.status, CASKIT_OK);
}

static void a_loss_is_reported_at_the_next_renewal(void **state) {
    caskit_lock_lease *lease = renewed_by_a_thread(fixture.client, LEASE_MS);
    server_flush(&fixture.servers[0]);
    await_reports(CASKIT_LOCK_LEASE_LOST, 1, NULL);
    assert_int_equal(CHECK(lease), CASKIT_LOCK_LEASE_LOST);
    assert_contains(reports.cause.message, "lost the lock");
}

static void a_silent_server_is_reported_before_the_lease_ends(void **state) {
    caskit_client *patient = test_client(&CASKIT_CLIENT_OPTIONS(.timeout_ms = 3600000), NULL);
    caskit_lock_lease *lease = renewed_by_a_thread(patient, LEASE_MS);
    server_pause(&fixture.servers[0]);
    await_reports(CASKIT_LOCK_LEASE_LOST, 1, NULL);
    require(reports.counts[CASKIT_LOCK_LEASE_IN_DOUBT] > 0 && reports.remaining_ms > 0);
    assert_int_equal(REMAINING(lease), 0);
}

static void after_a_stop_the_lease_runs_on_and_can_be_renewed(void **state) {
    caskit_lock_lease *lease = renewed_by_a_thread(fixture.client, 600000);
    caskit_lock_auto_renew_stop(lease);
    assert_ok(caskit_lock_renew(lease, LEASE_MS, &fixture.error));
    assert_ok(caskit_lock_auto_renew(lease, note_report, &reports, &fixture.error));
    await_reports(CASKIT_LOCK_LEASE_VALID, 1, NULL);
}

static bool has_no_lease_and_no_thread(void *lease, size_t index) {
    bool right = CHECK(lease) == CASKIT_LOCK_LEASE_LOST &&
                 caskit_lock_auto_renew(lease, NULL, NULL, NULL) == CASKIT_STATE_LOST;
    caskit_lock_auto_renew_stop(lease);
    return right;
}

static void a_forked_child_neither_renews_nor_stops_its_parents_lease(void **state) {
    caskit_lock_lease *lease = renewed_by_a_thread(fixture.client, LEASE_MS);
    assert_int_equal(race_processes(1, has_no_lease_and_no_thread, lease), 0);
    await_reports(CASKIT_LOCK_LEASE_VALID, reports.counts[CASKIT_LOCK_LEASE_VALID] + 1, NULL);
}

/* Takes a step after each pause that the last one named, until one fails or the time is over. */
static caskit_status renew_for(caskit_lock_lease *lease, test_clock *clock, uint64_t duration_ms) {
    for (uint64_t passed_ms = 0, next_in_ms = 0; passed_ms < duration_ms; passed_ms += next_in_ms) {
        caskit_status status = caskit_lock_renew_if_due(lease, &next_in_ms, &fixture.error);
        if (status != CASKIT_OK) {
            return status;
        }
        test_clock_advance_ms(clock, (int64_t)next_in_ms);
    }
    return CASKIT_OK;
}

static void a_programs_own_timer_renews_each_quarter_or_ten_seconds(void **state) {
    static test_clock clock;
    const uint64_t leases_ms[] = {4000, 3600000};
    const uint64_t renewals_in_a_minute[] = {60, 6};
    for (size_t i = 0; i < COUNT(leases_ms); i++) {
        server_flush(&fixture.servers[0]);
        clock = TEST_CLOCK();
        caskit_client *client = test_client(NULL, &clock);
        caskit_lock_lease *lease = ACQUIRE(open_locks(client, 0), .lease_ms = leases_ms[i]);
        uint64_t before = server_stat(&fixture.servers[0], "cas_hits");
        assert_ok(renew_for(lease, &clock, 60500));
        assert_int_equal(server_stat(&fixture.servers[0], "cas_hits") - before,
                         renewals_in_a_minute[i]);
    }
}

static tap_action refuse_while(void *is_cut, const tap_step *step) {
    return *(bool *)is_cut ? TAP_REFUSE : TAP_PASS;
}

static void doubt_ends_with_the_next_renewal_or_with_the_lease(void **state) {
    static test_clock clock;
    clock = TEST_CLOCK();
    caskit_client *client = test_client(NULL, &clock);
    bool is_cut = false;
    caskit_lock_lease *lease =
        ACQUIRE(open_locks(tap_client(client, refuse_while, &is_cut), 0), .lease_ms = 60000);
    is_cut = true;
    assert_status(renew_for(lease, &clock, 11000), CASKIT_UNAVAILABLE);
    assert_int_equal(CHECK(lease), CASKIT_LOCK_LEASE_IN_DOUBT);
    is_cut = false;
    assert_ok(renew_for(lease, &clock, 2500));
    assert_int_equal(CHECK(lease), CASKIT_LOCK_LEASE_VALID);

    test_clock_advance_ms(&clock, 60000);
    assert_fails(renew_for(lease, &clock, 1), CASKIT_STATE_LOST, "not renewed in time");
    assert_int_equal(CHECK(lease), CASKIT_LOCK_LEASE_LOST);
}

static caskit_call *start_renewals(caskit_loop *loop, caskit_lock *locks) {
    reports = (struct reports){.lease = ACQUIRE(locks, .lease_ms = LEASE_MS)};
    caskit_call *call = NULL;
    assert_ok(caskit_lock_auto_renew_start(&call, loop, reports.lease, note_report, &reports,
                                           &fixture.error));
    await_reports(CASKIT_LOCK_LEASE_VALID, 1, loop);
    return call;
}

static void a_loop_renews_until_a_release_a_loss_or_a_cancel(void **state) {
    caskit_lock *locks = open_locks(fixture.client, 0);
    caskit_loop *loop = NULL;
    assert_ok(caskit_loop_new(&loop, fixture.client, NULL, &fixture.error));

    caskit_call *call = start_renewals(loop, locks);
    assert_ok(caskit_lock_release(reports.lease, &fixture.error));
    caskit_loop_wait(loop, -1);
    assert_ok(caskit_call_finish(call, &fixture.error));

    call = start_renewals(loop, locks);
    server_flush(&fixture.servers[0]);
    caskit_loop_wait(loop, -1);
    assert_fails(caskit_call_finish(call, &fixture.error), CASKIT_STATE_LOST, "lost the lock");
    assert_int_equal(reports.counts[CASKIT_LOCK_LEASE_LOST], 1);

    assert_status(caskit_call_cancel(start_renewals(loop, locks), NULL), CASKIT_CANCELLED);
    assert_ok(caskit_lock_renew(reports.lease, 0, &fixture.error));
    caskit_loop_free(loop);
}

static void a_missing_or_released_lease_is_refused(void **state) {
    assert_int_equal(CHECK(NULL), CASKIT_LOCK_LEASE_LOST);
    assert_fails(caskit_lock_auto_renew(NULL, NULL, NULL, &fixture.error), CASKIT_INVALID_ARGUMENT,
                 "lease is NULL");
    caskit_lock_lease *lease = ACQUIRE(open_locks(fixture.client, 0), );
    assert_fails(caskit_lock_renew_if_due(lease, NULL, &fixture.error), CASKIT_INVALID_ARGUMENT,
                 "time is NULL");
    assert_ok(caskit_lock_release(lease, &fixture.error));
    assert_fails(caskit_lock_auto_renew(lease, NULL, NULL, &fixture.error), CASKIT_STATE_LOST,
                 "was released");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOCK_TEST(a_lease_that_renews_itself_outlasts_a_waiter),
        LOCK_TEST(a_loss_is_reported_at_the_next_renewal),
        LOCK_TEST(a_silent_server_is_reported_before_the_lease_ends),
        LOCK_TEST(after_a_stop_the_lease_runs_on_and_can_be_renewed),
        LOCK_TEST(a_forked_child_neither_renews_nor_stops_its_parents_lease),
        LOCK_TEST(a_programs_own_timer_renews_each_quarter_or_ten_seconds),
        LOCK_TEST(doubt_ends_with_the_next_renewal_or_with_the_lease),
        LOCK_TEST(a_loop_renews_until_a_release_a_loss_or_a_cancel),
        LOCK_TEST(a_missing_or_released_lease_is_refused),
    };
    return RUN_TESTS(tests, 1);
}
