#include "sweep.h"

#include <caskit/lock.h>
#include <caskit/once.h>

#include <caskit-private/checks.h>

#define JOB CASKIT_STR("job")
#define GUARD (&CASKIT_LOCK_OPTIONS(.guard = guard, .max_lease_ms = 3))

static caskit_lock_guard guard;
static uint64_t fair;
static uint64_t last_fence;

static caskit_status hold_once(caskit_lock *locks) {
    caskit_error *error = &fixture.error;
    caskit_lock_lease *lease = NULL;
    /* A fair waiter that could not leave the queue is waited out like a dead one. */
    caskit_lock_request request =
        CASKIT_LOCK_REQUEST(.take_over = 1, .fair = fair, .wait_ms = fair * 60000);
    caskit_status status = caskit_lock_acquire(locks, JOB, &request, &lease, error);
    require((status == CASKIT_OK) == (lease != NULL));
    if (lease) {
        last_fence = caskit_lock_lease_fence(lease);
        status = caskit_lock_renew(lease, 0, error);
    }
    status = status == CASKIT_OK ? caskit_lock_release(lease, error) : status;
    caskit_lock_lease_free(lease);
    return status;
}

static caskit_status hold_twice(caskit_lock *locks) {
    CK_TRY(hold_once(locks));
    CK_TRY(caskit_lock_inspect(locks, JOB, &CASKIT_LOCK_INFO(), &fixture.error));
    CK_TRY(caskit_lock_forget(locks, JOB, NULL, &fixture.error));
    return hold_once(locks);
}

static caskit_status use_lock(caskit_client *client) {
    caskit_lock *locks;
    last_fence = 0;
    CK_TRY(caskit_lock_open(&locks, client, "jobs", GUARD, &fixture.error));
    caskit_status status = hold_twice(locks);
    caskit_lock_close(locks);
    return status;
}

static void check_tokens_go_on_rising(caskit_client *client, caskit_status status) {
    caskit_lock *locks;
    uint64_t before = last_fence;
    assert_ok(caskit_lock_open(&locks, client, "jobs", GUARD, &fixture.error));
    assert_ok(hold_once(locks));
    require(last_fence > before);
    caskit_lock_close(locks);
}

static void the_lock_survives_each_failed_allocation(void **state) {
    guard = CASKIT_LOCK_GUARD_STRICT;
    for (fair = 0; fair <= 1; fair++) {
        sweep_allocations(use_lock, check_tokens_go_on_rising);
    }
    guard = CASKIT_LOCK_GUARD_DEFAULT;
    fair = 0;
    sweep_allocations(use_lock, check_tokens_go_on_rising);
}

static const caskit_bytes events[] = {{"a", 1}, {"b", 1}};

static caskit_status use_once(caskit_client *client) {
    caskit_once *once;
    caskit_once_answer answers[COUNT(events)];
    CK_TRY(caskit_once_open(&once, client, "events", NULL, &fixture.error));
    caskit_status status =
        caskit_once_claim_many(once, events, COUNT(events), answers, NULL, &fixture.error);
    status = status == CASKIT_OK ? caskit_once_done(once, events[0], &fixture.error) : status;
    caskit_once_close(once);
    return status;
}

static void check_only_the_marked_is_done(caskit_client *client, caskit_status status) {
    caskit_once *once;
    uint32_t done;
    assert_ok(caskit_once_open(&once, client, "events", NULL, &fixture.error));
    assert_ok(caskit_once_is_done(once, events[0], &done, &fixture.error));
    require(done || status != CASKIT_OK);
    assert_ok(caskit_once_is_done(once, events[1], &done, &fixture.error));
    require(!done);
    caskit_once_close(once);
}

static void once_survives_each_failed_allocation(void **state) {
    sweep_allocations(use_once, check_only_the_marked_is_done);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_lock_survives_each_failed_allocation),
        TEST(once_survives_each_failed_allocation),
    };
    return RUN_TESTS(tests, 1);
}
