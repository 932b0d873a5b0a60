#include "golden.h"

#include <harness/tap.h>

#include "servers/loss_note.h"

#include <caskit/lock.h>
#include <caskit/once.h>

#include <string.h>

#define JOB CASKIT_STR("backup")
#define KEY "ck::lock:jobs:backup"
#define QUEUE_KEY "ck::lockwait:jobs:backup"
#define FENCE (TEST_CLOCK_START_MS * 1000 + 2001000)

static test_clock clock;

static caskit_client *fresh_client(void) {
    clock = TEST_CLOCK();
    return golden_client(&clock);
}

static caskit_lock *open_locks(caskit_client *client) {
    caskit_lock *locks = NULL;
    assert_ok(caskit_lock_open(&locks, client, "jobs",
                               &CASKIT_LOCK_OPTIONS(.guard = 1, .max_lease_ms = 2000),
                               &fixture.error));
    return locks;
}

static void hold_and_release(caskit_lock *locks, uint64_t hold_ms, const char *held) {
    caskit_lock_lease *lease = NULL;
    caskit_lock_request request =
        CASKIT_LOCK_REQUEST(.label = "web-1", .lease_ms = 3, .wait_ms = 9000, .hold_ms = hold_ms);
    assert_ok(caskit_lock_acquire(locks, JOB, &request, &lease, &fixture.error));
    if (held) {
        assert_golden_value(held, KEY);
    }
    assert_ok(caskit_lock_release(lease, &fixture.error));
    caskit_lock_lease_free(lease);
}

static void each_state_of_a_lock_is_written_as_released(void **state) {
    caskit_lock *locks = open_locks(fresh_client());
    caskit_lock_lease *none = NULL;
    assert_ok(caskit_lock_acquire(locks, JOB, NULL, &none, &fixture.error));
    assert_golden_value("lock-recovering", KEY);
    hold_and_release(locks, 0, "lock-held");
    assert_golden_value("lock-free", KEY);
    hold_and_release(locks, 60000, NULL);
    assert_golden_value("lock-kept", KEY);
    caskit_lock_close(locks);
}

static void each_released_state_of_a_lock_is_read(void **state) {
    const struct {
        const char *name;
        caskit_lock_info info;
    } cases[] = {
        {"lock-recovering", {.state = CASKIT_LOCK_RECOVERING, .lease_ms = 2000}},
        {"lock-held", {.state = CASKIT_LOCK_HELD, .fence = FENCE, .lease_ms = 3, .label = "web-1"}},
        {"lock-free", {.state = CASKIT_LOCK_FREE, .fence = FENCE}},
        {"lock-kept",
         {.state = CASKIT_LOCK_KEPT, .fence = FENCE + 1, .lease_ms = 60000, .label = "web-1"}},
    };
    caskit_lock *locks = open_locks(fresh_client());
    for (size_t i = 0; i < COUNT(cases); i++) {
        golden_plant(cases[i].name, KEY);
        caskit_lock_info info = CASKIT_LOCK_INFO();
        assert_ok(caskit_lock_inspect(locks, JOB, &info, &fixture.error));
        assert_int_equal(info.state, cases[i].info.state);
        assert_int_equal(info.fence, cases[i].info.fence);
        assert_int_equal(info.lease_ms, cases[i].info.lease_ms);
        assert_int_equal(info.max_lease_ms, 2000);
        assert_string_equal(info.label, cases[i].info.label);
    }
    caskit_lock_close(locks);
}

/* The server's clock is in a recovering value, so that one is only read. */
static void a_default_lock_is_written_and_read_as_released(void **state) {
    caskit_lock *locks = NULL;
    assert_ok(caskit_lock_open(&locks, fresh_client(), "jobs", NULL, &fixture.error));
    golden_plant("lock-padded-recovering", KEY);
    caskit_lock_info info = CASKIT_LOCK_INFO();
    assert_ok(caskit_lock_inspect(locks, JOB, &info, &fixture.error));
    assert_int_equal(info.state, CASKIT_LOCK_RECOVERING);
    assert_int_equal(info.lease_ms, 30000);

    golden_plant("lock-free-unguarded", KEY);
    hold_and_release(locks, 0, "lock-padded-held");
    golden_plant("lock-padded-held", KEY);
    assert_ok(caskit_lock_inspect(locks, JOB, &info, &fixture.error));
    assert_int_equal(info.state, CASKIT_LOCK_HELD);
    assert_string_equal(info.label, "web-1");
    caskit_lock_close(locks);
}

static void a_claim_and_its_mark_are_written_and_read_as_released(void **state) {
    const char *key = "ck::once:jobs:backup";
    caskit_once *once = NULL;
    caskit_once_answer answer;
    assert_ok(caskit_once_open(&once, fresh_client(), "jobs", NULL, &fixture.error));
    assert_ok(caskit_once_claim(once, JOB, &answer, NULL, &fixture.error));
    assert_golden_value("once-claimed", key);
    assert_ok(caskit_once_done(once, JOB, &fixture.error));
    assert_golden_value("once-done", key);
    golden_plant("once-claimed", key);
    assert_ok(caskit_once_claim(once, JOB, &answer, NULL, &fixture.error));
    assert_int_equal(answer, CASKIT_ONCE_BUSY);
    golden_plant("once-done", key);
    assert_ok(caskit_once_claim(once, JOB, &answer, NULL, &fixture.error));
    assert_int_equal(answer, CASKIT_ONCE_DONE);
    caskit_once_close(once);
}

static void a_note_of_losses_is_written_and_read_as_released(void **state) {
    static const ck_server_report report = {.now = {1800000000, 200}, .items_ever = 1000};
    ck_loss_note note;
    caskit__loss_note_decode(&note, golden_load("loss-note"), &report);
    assert_int_equal(note.count, 2);
    assert_memory_equal(note.samples, ((ck_sample[]){{1, 7, 50}, {72, 500, 90}}),
                        2 * sizeof(ck_sample));
    ck_buffer out = {0};
    caskit__loss_note_encode(&out, &note);
    assert_golden("loss-note", caskit__buffer_bytes(&out));
    caskit__buffer_free(&out);
}

/* The first write to the queue joins it, and the second leaves it. */
static tap_action check_queue_before_leaving(void *writes, const tap_step *step) {
    if (step->command && strcmp(step->key->text, QUEUE_KEY) == 0 && ++*(int *)writes == 2) {
        assert_golden_value("lock-queue", QUEUE_KEY);
    }
    return TAP_PASS;
}

static void a_fair_waiters_ticket_is_written_as_released(void **state) {
    int writes = 0;
    caskit_lock *locks =
        open_locks(tap_client(fresh_client(), check_queue_before_leaving, &writes));
    caskit_lock_lease *none = NULL;
    assert_ok(caskit_lock_acquire(locks, JOB, &CASKIT_LOCK_REQUEST(.fair = 1, .wait_ms = 1), &none,
                                  &fixture.error));
    assert_int_equal(writes, 2);
    caskit_lock_close(locks);
}

static void a_released_ticket_holds_its_place_until_it_is_stale(void **state) {
    /* The golden client would draw the same random bits, and take the ticket for its own. */
    clock = TEST_CLOCK();
    caskit_lock *locks = open_locks(test_client(NULL, &clock));
    golden_plant("lock-free", KEY);
    golden_plant("lock-queue", QUEUE_KEY);
    caskit_lock_lease *lease = NULL;
    caskit_lock_request request = CASKIT_LOCK_REQUEST(.fair = 1);
    test_clock_advance_ms(&clock, 4999);
    assert_ok(caskit_lock_acquire(locks, JOB, &request, &lease, &fixture.error));
    assert_null(lease);
    test_clock_advance_ms(&clock, 1);
    assert_ok(caskit_lock_acquire(locks, JOB, &request, &lease, &fixture.error));
    assert_non_null(lease);
    caskit_lock_lease_free(lease);
    caskit_lock_close(locks);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(each_state_of_a_lock_is_written_as_released),
        TEST(each_released_state_of_a_lock_is_read),
        TEST(a_default_lock_is_written_and_read_as_released),
        TEST(a_claim_and_its_mark_are_written_and_read_as_released),
        TEST(a_note_of_losses_is_written_and_read_as_released),
        TEST(a_fair_waiters_ticket_is_written_as_released),
        TEST(a_released_ticket_holds_its_place_until_it_is_stale),
    };
    return RUN_TESTS(tests, 1);
}
