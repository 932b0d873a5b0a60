/* Short forms for tests of the lock "job" in the family "jobs". */
#ifndef TESTS_LOCK_CASE_H
#define TESTS_LOCK_CASE_H

#include <caskit/lock.h>

#include <harness/harness.h>

#define JOB CASKIT_STR("job")
#define JOB_KEY "ck::lock:jobs:job"
#define QUEUE_KEY "ck::lockwait:jobs:job"

/* Frees the handles and leases that the functions below gave. */
#define LOCK_TEST(function)                                                                        \
    cmocka_unit_test_setup_teardown(function, fixture_set_up, lock_tear_down)
int lock_tear_down(void **state);

caskit_lock *open_locks_with(caskit_client *client, caskit_lock_guard guard, uint64_t max_lease_ms);
/* With the strict guard, or with none if `max_lease_ms` is 0. */
caskit_lock *open_locks(caskit_client *client, uint64_t max_lease_ms);

/* NULL if the lock is busy. */
#define ACQUIRE(locks, ...) acquire_job(locks, &CASKIT_LOCK_REQUEST(__VA_ARGS__))
caskit_lock_lease *acquire_job(caskit_lock *locks, const caskit_lock_request *request);

/* The status of an acquisition that must give no lease. */
#define REFUSAL(locks, ...) refusal_of_job(locks, &CASKIT_LOCK_REQUEST(__VA_ARGS__))
caskit_status refusal_of_job(caskit_lock *locks, const caskit_lock_request *request);

caskit_lock_info inspect_job(caskit_lock *locks);

#endif
