#include "lock_case.h"

static caskit_lock *handles[64];
static size_t handle_count;
static caskit_lock_lease *leases[256];
static size_t lease_count;

int lock_tear_down(void **state) {
    while (lease_count > 0) {
        caskit_lock_lease_free(leases[--lease_count]);
    }
    while (handle_count > 0) {
        caskit_lock_close(handles[--handle_count]);
    }
    return fixture_tear_down(state);
}

caskit_lock *open_locks_with(caskit_client *client, caskit_lock_guard guard,
                             uint64_t max_lease_ms) {
    require(handle_count < COUNT(handles));
    caskit_lock_options options = CASKIT_LOCK_OPTIONS(.guard = guard, .max_lease_ms = max_lease_ms);
    assert_ok(caskit_lock_open(&handles[handle_count], client, "jobs", &options, &fixture.error));
    return handles[handle_count++];
}

caskit_lock *open_locks(caskit_client *client, uint64_t max_lease_ms) {
    return open_locks_with(client, max_lease_ms ? CASKIT_LOCK_GUARD_STRICT : CASKIT_LOCK_GUARD_OFF,
                           max_lease_ms);
}

caskit_lock_lease *acquire_job(caskit_lock *locks, const caskit_lock_request *request) {
    caskit_lock_lease *lease = NULL;
    assert_ok(caskit_lock_acquire(locks, JOB, request, &lease, &fixture.error));
    require(lease_count < COUNT(leases));
    return leases[lease_count++] = lease;
}

caskit_status refusal_of_job(caskit_lock *locks, const caskit_lock_request *request) {
    caskit_lock_lease *lease = NULL;
    caskit_status status = caskit_lock_acquire(locks, JOB, request, &lease, &fixture.error);
    assert_null(lease);
    return status;
}

caskit_lock_info inspect_job(caskit_lock *locks) {
    caskit_lock_info info = CASKIT_LOCK_INFO();
    assert_ok(caskit_lock_inspect(locks, JOB, &info, &fixture.error));
    return info;
}
