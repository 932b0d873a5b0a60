/* The handle, and the calls that need no lease. */
#include "handle.h"
#include "waiter.h"

#include <caskit-private/checks.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const ck_kind lock_kind = {.name = "lock", .format = 1};

static caskit_status read_options(caskit_lock *locks, const caskit_lock_options *given,
                                  caskit_error *error) {
    caskit_lock_options options;
    CK_TRY(caskit__struct_in(&options, sizeof options, given, error));
    if (options.guard > CASKIT_LOCK_GUARD_OFF) {
        return CK_INVALID(error, "guard must be 0 (the default), 1 (strict) or 2 (off)");
    }
    CK_TRY(caskit__lock_check_lease(locks, options.max_lease_ms, error));
    locks->guard = (caskit_lock_guard)options.guard;
    locks->max_lease_ms = options.max_lease_ms;
    if (locks->guard == CASKIT_LOCK_GUARD_STRICT && locks->max_lease_ms == 0) {
        locks->max_lease_ms = CASKIT_LOCK_DEFAULT_LEASE_MS;
    }
    return CASKIT_OK;
}

caskit_status caskit_lock_open(caskit_lock **locks, caskit_client *client, const char *family,
                               const caskit_lock_options *options, caskit_error *error) {
    CK_TRY(ck_check_given(locks, "place for the handle", error));
    *locks = NULL;
    caskit_lock opened = {.client = client};
    CK_TRY(read_options(&opened, options, error));
    CK_TRY(caskit__key_family(&opened.family, client, &lock_kind, caskit_str(family), error));
    CK_TRY(caskit__key_family(&opened.queue_family, client, &caskit__queue_kind, caskit_str(family),
                              error));
    *locks = caskit__duplicate(&opened, sizeof opened);
    return *locks ? CASKIT_OK : CK_NO_MEMORY(error);
}

void caskit_lock_close(caskit_lock *locks) {
    free(locks);
}

caskit_status caskit__lock_key(ck_key *key, const caskit_lock *locks, caskit_bytes name,
                               caskit_error *error) {
    CK_TRY(ck_check_given(locks, "handle", error));
    return caskit__key_member(key, &locks->family, name, "lock's name", error);
}

caskit_status caskit__lock_check_lease(const caskit_lock *locks, uint64_t lease_ms,
                                       caskit_error *error) {
    if (lease_ms > CASKIT_LOCK_MAX_LEASE_MS) {
        return CK_INVALID(error, "the lease is over 29 days; take a shorter one and renew it");
    }
    if (locks->max_lease_ms != 0 && lease_ms > locks->max_lease_ms) {
        return CK_INVALID(error,
                          "the lease of %" PRIu64 " ms is over the guard's longest, %" PRIu64 " ms",
                          lease_ms, locks->max_lease_ms);
    }
    return CASKIT_OK;
}

caskit_status caskit__lock_load(lock_holding *holding, const ck_step *step, caskit_error *error) {
    *holding = (lock_holding){.label = {"", 0}};
    if (step->current.exists && !caskit__holding_decode(holding, step->current.body)) {
        return CK_FAIL(error, CASKIT_CORRUPT_VALUE, "the stored lock is damaged");
    }
    return CASKIT_OK;
}

/* A deadline in the value would be judged by wall clocks, so it has none. */
void caskit__lock_save(const lock_holding *holding, ck_step *step) {
    caskit__holding_encode(step->out, holding);
    caskit__step_write(step, 0);
    step->ttl_ms = caskit__holding_ttl_ms(holding);
}

/* A holding that was lost before its writer heard of it was never used, so a step may run again. */
ck_update caskit__lock_update(const caskit_lock *locks, ck_step_fn step, void *context) {
    return (ck_update){.kind = &lock_kind,
                       .step = step,
                       .context = context,
                       .repeatable = true,
                       .max_writers =
                           locks->guard == CASKIT_LOCK_GUARD_DEFAULT ? PADDED_WRITERS : 0};
}

caskit_status caskit__lock_call(const caskit_lock *locks, const ck_key *key, ck_step_fn step,
                                void *context, caskit_error *error) {
    ck_call call;
    caskit__call_begin(&call, locks->client);
    ck_update update = caskit__lock_update(locks, step, context);
    return caskit__call_end(&call, caskit__update(&call, key, &update), error);
}

static caskit_status inspect_step(void *context, ck_step *step, caskit_error *error) {
    caskit_lock_info *info = context;
    lock_holding holding;
    CK_TRY(caskit__lock_load(&holding, step, error));
    *info = (caskit_lock_info){
        .state = holding.state,
        .fence = holding.fence,
        .lease_ms = holding.lease_ms,
        .max_lease_ms = holding.max_lease_ms,
        .incarnation = step->current.incarnation,
    };
    memcpy(info->label, holding.label.data, holding.label.size);
    return CASKIT_OK;
}

caskit_status caskit_lock_inspect(caskit_lock *locks, caskit_bytes name, caskit_lock_info *info,
                                  caskit_error *error) {
    CK_TRY(ck_check_given(info, "place for the info", error));
    CK_TRY(caskit__struct_check(info, error));
    ck_key key;
    CK_TRY(caskit__lock_key(&key, locks, name, error));
    caskit_lock_info found;
    CK_TRY(caskit__lock_call(locks, &key, inspect_step, &found, error));
    caskit__struct_out(info, &found, sizeof found);
    return CASKIT_OK;
}

static caskit_status forget_step(void *context, ck_step *step, caskit_error *error) {
    bool *unused = context;
    lock_holding holding;
    CK_TRY(caskit__lock_load(&holding, step, error));
    /* A recovering lock knows no more than an absent one, and its successor waits afresh. */
    *unused = holding.state != CASKIT_LOCK_HELD && holding.state != CASKIT_LOCK_KEPT;
    step->action = *unused ? CK_ERASE : CK_KEEP;
    return CASKIT_OK;
}

caskit_status caskit_lock_forget(caskit_lock *locks, caskit_bytes name, uint32_t *forgotten,
                                 caskit_error *error) {
    ck_key key;
    CK_TRY(caskit__lock_key(&key, locks, name, error));
    bool unused = false;
    CK_TRY(caskit__lock_call(locks, &key, forget_step, &unused, error));
    if (forgotten) {
        *forgotten = unused;
    }
    return CASKIT_OK;
}
