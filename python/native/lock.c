#include "declare.h"

#include <caskit/lock.h>

HANDLE_TYPE(locks, caskit_lock_close);
HANDLE_TYPE(lease, caskit_lock_lease_free);

static const converter as_options = STRUCT_OF(caskit_lock_options, F(guard), F(max_lease_ms));
static const converter as_request = STRUCT_OF(caskit_lock_request, F(label), F(lease_ms),
                                              F(wait_ms), F(hold_ms), F(take_over), F(fair));
static const converter as_info = STRUCT_OF(caskit_lock_info, F(state), F(fence), DURATION(lease),
                                           OPTIONAL_DURATION(max_lease), F(incarnation), F(label));

/* `context` is what `call_back` wants. */
static void pass_on_wait(void *context, uint64_t wait_ms, const char *message) {
    (void)wait_ms;
    PyGILState_STATE gil = PyGILState_Ensure();
    Py_XDECREF(call_back(context, Py_BuildValue("(y)", message)));
    end_callback(context, gil);
}

static caskit_status lock_acquire(caskit_lock *locks, caskit_bytes name,
                                  caskit_lock_request *request, void *on_wait,
                                  caskit_lock_lease **lease, caskit_error *error) {
    request->on_guard_wait = on_wait ? pass_on_wait : NULL;
    request->context = on_wait;
    return caskit_lock_acquire(locks, name, request, lease, error);
}

static caskit_status lock_drop_hold(caskit_lock_lease *lease, caskit_error *error) {
    (void)error;
    caskit_lock_lease_drop_hold(lease);
    return CASKIT_OK;
}

OPERATION(lock_open, RESULT(locks), HANDLE(client), TEXT(family), STRUCT(options));
OWN_OPERATION(lock_acquire, HANDLE(locks), BYTES(name), STRUCT(request), FUNCTION(on_wait),
              RESULT(lease));
OWN_OPERATION(lock_drop_hold, HANDLE(lease));
OPERATION(lock_inspect, HANDLE(locks), BYTES(name), RESULT(info));
OPERATION(lock_forget, HANDLE(locks), BYTES(name), RESULT(uint32));
OPERATION(lock_renew, HANDLE(lease), UINT64(duration));
OPERATION(lock_renew_if_due, HANDLE(lease), RESULT(uint64));
OPERATION(lock_release, HANDLE(lease));
GETTER(lock_lease_remaining_ms, lease);
GETTER(lock_lease_check, lease);
GETTER(lock_lease_fence, lease);
GETTER(lock_lease_incarnation, lease);
