/* What a holder does with its lease. */
#include "handle.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#include <stdlib.h>

#define ENDED INT64_MIN
#define NOT_HOLDER(error, why) CK_FAIL(error, CASKIT_STATE_LOST, "not the holder: %s", why)

static int64_t now_us(const caskit_lock_lease *lease) {
    return caskit__monotonic_us(lease->locks->client);
}

static lock_tenure *tenure_of(const caskit_lock_lease *lease) {
    return caskit__process_local_find((ck_process_local *)&lease->tenure, lease->locks->client);
}

static caskit_status find_tenure(lock_tenure **tenure, const caskit_lock_lease *lease,
                                 caskit_error *error) {
    if (!lease) {
        return CK_INVALID(error, "the lease is NULL");
    }
    *tenure = tenure_of(lease);
    return *tenure ? CASKIT_OK : NOT_HOLDER(error, "the lease belongs to the parent process");
}

/* A late `add` can bring back the holder's number after others have held the lock, but never in
 * the same incarnation. */
static caskit_status load_own(lock_holding *holding, const caskit_lock_lease *lease,
                              const ck_step *step, caskit_error *error) {
    CK_TRY(caskit__lock_load(holding, step, error));
    if (step->current.incarnation != lease->incarnation) {
        return NOT_HOLDER(error, "the lease ran out, or memcached lost the lock");
    }
    if (holding->holder != lease->holder) {
        return NOT_HOLDER(error, "the lock was released or taken over");
    }
    return CASKIT_OK;
}

static caskit_status renew_step(void *context, ck_step *step, caskit_error *error) {
    const caskit_lock_lease *lease = context;
    lock_holding holding;
    CK_TRY(load_own(&holding, lease, step, error));
    holding.lease_ms = lease->lease_ms;
    caskit__lock_save(&holding, step);
    return CASKIT_OK;
}

caskit_status caskit_lock_renew(caskit_lock_lease *lease, uint64_t lease_ms, caskit_error *error) {
    lock_tenure *tenure;
    CK_TRY(find_tenure(&tenure, lease, error));
    CK_TRY(caskit__lock_check_lease(lease->locks, lease_ms, error));
    if (lease->given_up) {
        return NOT_HOLDER(error, "the lease was released");
    }
    lease->lease_ms = lease_ms ? lease_ms : lease->lease_ms;
    int64_t until_us = caskit__holding_valid_until_us(lease->lease_ms, now_us(lease));
    /* A shorter lease counts from now, since it may be stored even if the call fails. */
    if (until_us < tenure->valid_until_us) {
        tenure->valid_until_us = until_us;
    }
    caskit_status status = caskit__lock_call(lease->locks, &lease->key, renew_step, lease, error);
    if (status == CASKIT_OK) {
        tenure->valid_until_us = until_us;
    } else if (status == CASKIT_STATE_LOST) {
        tenure->valid_until_us = ENDED;
    }
    return status;
}

static caskit_status release_step(void *context, ck_step *step, caskit_error *error) {
    const caskit_lock_lease *lease = context;
    lock_holding holding;
    CK_TRY(load_own(&holding, lease, step, error));
    int64_t keep_us = lease->hold_until_us - now_us(lease);
    holding.holder = 0;
    if (keep_us > 0) {
        holding.state = CASKIT_LOCK_KEPT;
        holding.lease_ms = (uint64_t)(keep_us + 999) / 1000;
    } else {
        holding.state = CASKIT_LOCK_FREE;
        holding.lease_ms = 0;
        holding.label.size = 0;
    }
    caskit__lock_save(&holding, step);
    return CASKIT_OK;
}

caskit_status caskit_lock_release(caskit_lock_lease *lease, caskit_error *error) {
    lock_tenure *tenure;
    CK_TRY(find_tenure(&tenure, lease, error));
    tenure->valid_until_us = ENDED;
    lease->given_up = true;
    return caskit__lock_call(lease->locks, &lease->key, release_step, lease, error);
}

void caskit_lock_lease_free(caskit_lock_lease *lease) {
    if (lease) {
        caskit__process_local_free(&lease->tenure, lease->locks->client);
        free(lease);
    }
}

uint64_t caskit_lock_lease_remaining_ms(const caskit_lock_lease *lease) {
    const lock_tenure *tenure = lease ? tenure_of(lease) : NULL;
    if (!tenure) {
        return 0;
    }
    int64_t until_us = tenure->valid_until_us;
    int64_t from_us = now_us(lease);
    return until_us > from_us ? (uint64_t)(until_us - from_us) / 1000 : 0;
}

uint64_t caskit_lock_lease_fence(const caskit_lock_lease *lease) {
    return lease ? lease->fence : 0;
}

uint64_t caskit_lock_lease_incarnation(const caskit_lock_lease *lease) {
    return lease ? lease->incarnation : 0;
}
