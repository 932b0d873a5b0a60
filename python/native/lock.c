#include "declare.h"

#include <caskit/lock.h>

HANDLE_TYPE(locks, caskit_lock_close);
HANDLE_TYPE(lease, caskit_lock_lease_free);

static const converter as_options = STRUCT_OF(caskit_lock_options, F(guard), F(max_lease_ms));
static const converter as_request = STRUCT_OF(caskit_lock_request, F(label), F(lease_ms),
                                              F(wait_ms), F(hold_ms), F(take_over), F(fair));
static const converter as_info = STRUCT_OF(caskit_lock_info, F(state), F(fence), DURATION(lease),
                                           OPTIONAL_DURATION(max_lease), F(incarnation), F(label));

OPERATION(lock_open, RESULT(locks), HANDLE(client), TEXT(family), STRUCT(options));
OPERATION(lock_acquire, HANDLE(locks), BYTES(name), STRUCT(request), RESULT(lease));
OPERATION(lock_inspect, HANDLE(locks), BYTES(name), RESULT(info));
OPERATION(lock_forget, HANDLE(locks), BYTES(name), RESULT(uint32));
OPERATION(lock_renew, HANDLE(lease), UINT64(duration));
OPERATION(lock_renew_if_due, HANDLE(lease), RESULT(uint64));
OPERATION(lock_release, HANDLE(lease));
GETTER(lock_lease_remaining_ms, lease);
GETTER(lock_lease_check, lease);
GETTER(lock_lease_fence, lease);
GETTER(lock_lease_incarnation, lease);
