/* What a holder does with its lease. */
#include "handle.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#define ENDED INT64_MIN
#define NOT_HOLDER(error, why) CK_FAIL(error, CASKIT_STATE_LOST, "not the holder: %s", why)

static int64_t now_us(const caskit_lock_lease *lease) {
    return caskit__monotonic_us(lease->locks->client);
}

lease_ownership *caskit__lease_ownership(const caskit_lock_lease *lease) {
    return caskit__process_local_find((ck_process_local *)&lease->ownership, lease->locks->client);
}

static caskit_status find_ownership(lease_ownership **ownership, const caskit_lock_lease *lease,
                                    caskit_error *error) {
    if (!lease) {
        return CK_INVALID(error, "the lease is NULL");
    }
    *ownership = caskit__lease_ownership(lease);
    return *ownership ? CASKIT_OK : NOT_HOLDER(error, "the lease belongs to the parent process");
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

caskit_status caskit__lease_find_for_renewal(lease_ownership **ownership,
                                             const caskit_lock_lease *lease, caskit_error *error) {
    CK_TRY(find_ownership(ownership, lease, error));
    if (lease->given_up) {
        return NOT_HOLDER(error, "the lease was released");
    }
    return (*ownership)->renewer.is_running ? CK_INVALID(error, "the lease renews itself")
                                            : CASKIT_OK;
}

/* A release may come while the lease renews itself, and a late reply must not undo it. */
static void set_valid_until(const caskit_lock_lease *lease, lease_ownership *ownership,
                            int64_t until_us) {
    pthread_mutex_lock(&ownership->local.mutex);
    ownership->valid_until_us = lease->given_up ? ENDED : until_us;
    pthread_mutex_unlock(&ownership->local.mutex);
}

caskit_status caskit__lease_renew(caskit_lock_lease *lease, lease_ownership *ownership,
                                  int64_t patience_us, caskit_error *error) {
    int64_t began_us = now_us(lease);
    int64_t until_us = caskit__holding_valid_until_us(lease->lease_ms, began_us);
    /* A shorter lease counts from now, since it may be stored even if the call fails. */
    if (until_us < ownership->valid_until_us) {
        set_valid_until(lease, ownership, until_us);
    }
    ck_call call;
    caskit__call_begin(&call, lease->locks->client);
    if (patience_us < call.deadline_us - began_us) {
        call.deadline_us = began_us + patience_us;
    }
    ck_update update = caskit__lock_update(renew_step, lease);
    caskit_status status = caskit__update(&call, &lease->key, &update);
    if (status == CASKIT_OK || status == CASKIT_STATE_LOST) {
        set_valid_until(lease, ownership, status == CASKIT_OK ? until_us : ENDED);
    }
    ownership->in_doubt = status != CASKIT_OK;
    ownership->tried_at_us = status == CASKIT_OK ? began_us : now_us(lease);
    return caskit__call_end(&call, status, error);
}

caskit_status caskit_lock_renew(caskit_lock_lease *lease, uint64_t lease_ms, caskit_error *error) {
    if (lease) {
        CK_TRY(caskit__lock_check_lease(lease->locks, lease_ms, error));
    }
    lease_ownership *ownership;
    CK_TRY(caskit__lease_find_for_renewal(&ownership, lease, error));
    lease->lease_ms = lease_ms ? lease_ms : lease->lease_ms;
    return caskit__lease_renew(lease, ownership, INT64_MAX, error);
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
    lease_ownership *ownership;
    CK_TRY(find_ownership(&ownership, lease, error));
    lease->given_up = true;
    set_valid_until(lease, ownership, ENDED);
    return caskit__lock_call(lease->locks, &lease->key, release_step, lease, error);
}

uint64_t caskit_lock_lease_remaining_ms(const caskit_lock_lease *lease) {
    const lease_ownership *ownership = lease ? caskit__lease_ownership(lease) : NULL;
    if (!ownership) {
        return 0;
    }
    int64_t until_us = ownership->valid_until_us;
    int64_t from_us = now_us(lease);
    return until_us > from_us ? (uint64_t)(until_us - from_us) / 1000 : 0;
}

caskit_lock_lease_state caskit_lock_lease_check(const caskit_lock_lease *lease) {
    if (caskit_lock_lease_remaining_ms(lease) == 0) {
        return lease && lease->given_up ? CASKIT_LOCK_LEASE_RELEASED : CASKIT_LOCK_LEASE_LOST;
    }
    return caskit__lease_ownership(lease)->in_doubt ? CASKIT_LOCK_LEASE_IN_DOUBT
                                                    : CASKIT_LOCK_LEASE_VALID;
}

uint64_t caskit_lock_lease_fence(const caskit_lock_lease *lease) {
    return lease ? lease->fence : 0;
}

uint64_t caskit_lock_lease_incarnation(const caskit_lock_lease *lease) {
    return lease ? lease->incarnation : 0;
}
