/*
 * The calls of lock.h in the form that does not block. Each takes the place for the call and a
 * loop, and then the arguments of its blocking form. loop.h says how to go on.
 */
#ifndef CASKIT_LOCK_ASYNC_H
#define CASKIT_LOCK_ASYNC_H

#include <caskit/lock.h>
#include <caskit/loop.h>

#ifdef __cplusplus
extern "C" {
#endif

CASKIT_API caskit_status caskit_lock_acquire_start(caskit_call **call, caskit_loop *loop,
                                                   caskit_lock *locks, caskit_bytes name,
                                                   const caskit_lock_request *request,
                                                   caskit_lock_lease **lease, caskit_error *error);
CASKIT_API caskit_status caskit_lock_renew_start(caskit_call **call, caskit_loop *loop,
                                                 caskit_lock_lease *lease, uint64_t lease_ms,
                                                 caskit_error *error);
CASKIT_API caskit_status caskit_lock_renew_if_due_start(caskit_call **call, caskit_loop *loop,
                                                        caskit_lock_lease *lease,
                                                        uint64_t *next_in_ms, caskit_error *error);
/* Starts no thread: the call itself renews, and `on_renewal` runs inside the loop's progress. The
 * call ends with CASKIT_STATE_LOST if the lease is lost, and with CASKIT_OK soon after a release.
 * To stop the renewals, cancel it. Finish or cancel it before you free the lease. */
CASKIT_API caskit_status caskit_lock_auto_renew_start(caskit_call **call, caskit_loop *loop,
                                                      caskit_lock_lease *lease,
                                                      caskit_lock_renewal_fn on_renewal,
                                                      void *context, caskit_error *error);
CASKIT_API caskit_status caskit_lock_release_start(caskit_call **call, caskit_loop *loop,
                                                   caskit_lock_lease *lease, caskit_error *error);
CASKIT_API caskit_status caskit_lock_inspect_start(caskit_call **call, caskit_loop *loop,
                                                   caskit_lock *locks, caskit_bytes name,
                                                   caskit_lock_info *info, caskit_error *error);
CASKIT_API caskit_status caskit_lock_forget_start(caskit_call **call, caskit_loop *loop,
                                                  caskit_lock *locks, caskit_bytes name,
                                                  uint32_t *forgotten, caskit_error *error);

#ifdef __cplusplus
}
#endif

#endif
