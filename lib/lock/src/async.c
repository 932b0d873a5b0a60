/* Each `_start` keeps its arguments, with which a task then makes the blocking call. */
#include <caskit/lock_async.h>

#include "auto_renew.h"
#include "handle.h"

#include <caskit-private/start.h>

/* The arguments of all calls. Each sets its own. */
typedef struct given {
    caskit_lock *locks;
    caskit_bytes name;
    const caskit_lock_request *request;
    caskit_lock_lease **lease_place;
    caskit_lock_lease *lease;
    uint64_t lease_ms;
    uint64_t *next_in_ms;
    caskit_lock_renewal_fn on_renewal;
    void *context;
    caskit_lock_info *info;
    uint32_t *forgotten;
} given;

static caskit_status start(caskit_call **call, caskit_loop *loop, const caskit_client *client,
                           ck_run_fn run, const given *it, caskit_error *error) {
    return caskit__start(call, loop, (ck_start){client, run, it, sizeof *it}, error);
}

static caskit_status run_acquire(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_lock_acquire(it->locks, it->name, it->request, it->lease_place, error);
}

caskit_status caskit_lock_acquire_start(caskit_call **call, caskit_loop *loop, caskit_lock *locks,
                                        caskit_bytes name, const caskit_lock_request *request,
                                        caskit_lock_lease **lease, caskit_error *error) {
    given it = {.locks = locks, .name = name, .request = request, .lease_place = lease};
    return start(call, loop, locks ? locks->client : NULL, run_acquire, &it, error);
}

static caskit_status run_renew(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_lock_renew(it->lease, it->lease_ms, error);
}

caskit_status caskit_lock_renew_start(caskit_call **call, caskit_loop *loop,
                                      caskit_lock_lease *lease, uint64_t lease_ms,
                                      caskit_error *error) {
    given it = {.lease = lease, .lease_ms = lease_ms};
    return start(call, loop, lease ? lease->locks->client : NULL, run_renew, &it, error);
}

static caskit_status run_renew_if_due(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_lock_renew_if_due(it->lease, it->next_in_ms, error);
}

caskit_status caskit_lock_renew_if_due_start(caskit_call **call, caskit_loop *loop,
                                             caskit_lock_lease *lease, uint64_t *next_in_ms,
                                             caskit_error *error) {
    given it = {.lease = lease, .next_in_ms = next_in_ms};
    return start(call, loop, lease ? lease->locks->client : NULL, run_renew_if_due, &it, error);
}

static caskit_status run_auto_renew(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit__lease_auto_renew_here(it->lease, it->on_renewal, it->context, error);
}

caskit_status caskit_lock_auto_renew_start(caskit_call **call, caskit_loop *loop,
                                           caskit_lock_lease *lease,
                                           caskit_lock_renewal_fn on_renewal, void *context,
                                           caskit_error *error) {
    given it = {.lease = lease, .on_renewal = on_renewal, .context = context};
    return start(call, loop, lease ? lease->locks->client : NULL, run_auto_renew, &it, error);
}

static caskit_status run_release(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_lock_release(it->lease, error);
}

caskit_status caskit_lock_release_start(caskit_call **call, caskit_loop *loop,
                                        caskit_lock_lease *lease, caskit_error *error) {
    given it = {.lease = lease};
    return start(call, loop, lease ? lease->locks->client : NULL, run_release, &it, error);
}

static caskit_status run_inspect(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_lock_inspect(it->locks, it->name, it->info, error);
}

caskit_status caskit_lock_inspect_start(caskit_call **call, caskit_loop *loop, caskit_lock *locks,
                                        caskit_bytes name, caskit_lock_info *info,
                                        caskit_error *error) {
    given it = {.locks = locks, .name = name, .info = info};
    return start(call, loop, locks ? locks->client : NULL, run_inspect, &it, error);
}

static caskit_status run_forget(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_lock_forget(it->locks, it->name, it->forgotten, error);
}

caskit_status caskit_lock_forget_start(caskit_call **call, caskit_loop *loop, caskit_lock *locks,
                                       caskit_bytes name, uint32_t *forgotten,
                                       caskit_error *error) {
    given it = {.locks = locks, .name = name, .forgotten = forgotten};
    return start(call, loop, locks ? locks->client : NULL, run_forget, &it, error);
}
