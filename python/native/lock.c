#include "native.h"

#include <caskit/lock_async.h>

static void free_locks(void *locks) {
    caskit_lock_close(locks);
}

static void free_lease(void *lease) {
    caskit_lock_lease_free(lease);
}

static const converter as_locks = HANDLE(free_locks);
static const converter as_lease = HANDLE(free_lease);

#define F(name) FIELD(caskit_lock_options, name)
static const converter as_options = STRUCT(caskit_lock_options, F(guard), F(max_lease_ms));
#undef F

#define F(name) FIELD(caskit_lock_request, name)
static const converter as_request = STRUCT(caskit_lock_request, F(label), F(lease_ms), F(wait_ms),
                                           F(hold_ms), F(take_over), F(fair));
#undef F

#define F(name) FIELD(caskit_lock_info, name)
static const converter as_info = STRUCT(caskit_lock_info, F(state), F(fence), F(lease_ms),
                                        F(max_lease_ms), F(incarnation), F(label));
#undef F

static caskit_status lock_open(call_object *call) {
    caskit_client *client = take_pointer(call, &as_client, "client");
    const char *family = take_pointer(call, &as_text, "family");
    const caskit_lock_options *options = take_struct(call, &as_options, "options");
    return RUN(call, caskit_lock_open, result(call, &as_locks), client, family, options);
}

static caskit_status lock_acquire(call_object *call) {
    caskit_lock *locks = take_pointer(call, &as_locks, "locks");
    caskit_bytes name = take_bytes(call, "name");
    const caskit_lock_request *request = take_struct(call, &as_request, "request");
    return START(call, caskit_lock_acquire_start, locks, name, request, result(call, &as_lease));
}

static caskit_status lock_inspect(call_object *call) {
    caskit_lock *locks = take_pointer(call, &as_locks, "locks");
    caskit_bytes name = take_bytes(call, "name");
    return START(call, caskit_lock_inspect_start, locks, name, result(call, &as_info));
}

static caskit_status lock_forget(call_object *call) {
    caskit_lock *locks = take_pointer(call, &as_locks, "locks");
    caskit_bytes name = take_bytes(call, "name");
    return START(call, caskit_lock_forget_start, locks, name, result(call, &as_uint32));
}

static caskit_status lease_renew(call_object *call) {
    caskit_lock_lease *lease = take_pointer(call, &as_lease, "lease");
    uint64_t lease_ms = take_uint64(call, "duration");
    return START(call, caskit_lock_renew_start, lease, lease_ms);
}

static caskit_status lease_renew_if_due(call_object *call) {
    caskit_lock_lease *lease = take_pointer(call, &as_lease, "lease");
    return START(call, caskit_lock_renew_if_due_start, lease, result(call, &as_uint64));
}

static caskit_status lease_release(call_object *call) {
    caskit_lock_lease *lease = take_pointer(call, &as_lease, "lease");
    return START(call, caskit_lock_release_start, lease);
}

static caskit_status read_lease(call_object *call, uint64_t (*read)(const caskit_lock_lease *)) {
    const caskit_lock_lease *lease = take_pointer(call, &as_lease, "lease");
    return return_object(call, PyLong_FromUnsignedLongLong(read(lease)));
}

static caskit_status lease_remaining_ms(call_object *call) {
    return read_lease(call, caskit_lock_lease_remaining_ms);
}

static caskit_status lease_check(call_object *call) {
    const caskit_lock_lease *lease = take_pointer(call, &as_lease, "lease");
    return return_object(call, PyLong_FromLong(caskit_lock_lease_check(lease)));
}

static caskit_status lease_fence(call_object *call) {
    return read_lease(call, caskit_lock_lease_fence);
}

static caskit_status lease_incarnation(call_object *call) {
    return read_lease(call, caskit_lock_lease_incarnation);
}

const operation lock_operations[] = {
    OPERATION(lock_open),          OPERATION(lock_acquire),       OPERATION(lock_inspect),
    OPERATION(lock_forget),        OPERATION(lease_renew),        OPERATION(lease_release),
    OPERATION(lease_remaining_ms), OPERATION(lease_fence),        OPERATION(lease_incarnation),
    OPERATION(lease_check),        OPERATION(lease_renew_if_due), {0},
};
