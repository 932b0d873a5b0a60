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
    CK_TRY(ck_check_given(lease, "lease", error));
    *ownership = caskit__lease_ownership(lease);
    return *ownership ? CASKIT_OK : NOT_HOLDER(error, "the lease belongs to the parent process");
}

lock_holding caskit__lease_holding(const caskit_lock_lease *lease) {
    return (lock_holding){.state = CASKIT_LOCK_HELD,
                          .max_lease_ms = stored_max_lease_ms(lease->locks),
                          .fence = lease->fence,
                          .holder = lease->holder,
                          .lease_ms = lease->lease_ms,
                          .label = caskit_str(lease->label),
                          .is_padded = lease->locks->guard == CASKIT_LOCK_GUARD_DEFAULT};
}

/* A renewal or a release. */
typedef struct lease_change {
    const caskit_lock_lease *lease;
    int64_t valid_until_us; /* Before the change. */
    bool found_missing;
    uint64_t incarnation; /* Of what the last step wrote. */
} lease_change;

/* Whether nobody else can have been granted what is stored. A provisional holder is granted the
 * lock only if the server has lost nothing for its own lease. */
static bool is_unclaimed(const lock_holding *stored, const caskit_lock_lease *lease) {
    return stored->state == CASKIT_LOCK_ABSENT || stored->holder == lease->holder ||
           (stored->state == CASKIT_LOCK_RECOVERING && stored->is_padded) ||
           (stored->is_provisional && stored->lease_ms >= lease->lease_ms);
}

/* A late `add` can bring back the holder's number after others have held the lock, but never in
 * the same incarnation. In another, the lock is the holder's only while the guard keeps others out,
 * which is as long as its lease lasts. */
static caskit_status check_own(lease_change *self, const ck_step *step, caskit_error *error) {
    const caskit_lock_lease *lease = self->lease;
    lock_holding stored;
    CK_TRY(caskit__lock_load(&stored, step, error));
    self->found_missing = !step->current.exists;
    self->incarnation = step->next_incarnation;
    if (step->current.incarnation == lease->incarnation) {
        return stored.holder == lease->holder
                   ? CASKIT_OK
                   : NOT_HOLDER(error, "the lock was released or taken over");
    }
    bool may_take_back = lease->locks->guard == CASKIT_LOCK_GUARD_DEFAULT &&
                         now_us(lease) < self->valid_until_us && is_unclaimed(&stored, lease);
    return may_take_back ? CASKIT_OK
                         : NOT_HOLDER(error, "the lease ran out, or memcached lost the lock");
}

static caskit_status renew_step(void *context, ck_step *step, caskit_error *error) {
    lease_change *self = context;
    CK_TRY(check_own(self, step, error));
    lock_holding holding = caskit__lease_holding(self->lease);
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
    lease_change change = {.lease = lease, .valid_until_us = ownership->valid_until_us};
    ck_update update = caskit__lock_update(lease->locks, renew_step, &change);
    caskit_status status = caskit__update(&call, &lease->key, &update);
    if (status == CASKIT_OK && change.incarnation != lease->incarnation) {
        /* A write that came after the lease's end may have come after another holder too. */
        if (now_us(lease) < change.valid_until_us) {
            lease->incarnation = change.incarnation;
        } else {
            status = NOT_HOLDER(&call.error, "the lease ran out before the lock was taken back");
        }
    }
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

/* An `add` can land at any later time, and so must never say that the lock is free. A missing lock
 * is first made a recovering one, which a `cas` then frees. */
static caskit_status release_step(void *context, ck_step *step, caskit_error *error) {
    lease_change *self = context;
    const caskit_lock_lease *lease = self->lease;
    CK_TRY(check_own(self, step, error));
    int64_t keep_us = lease->hold_until_us - now_us(lease);
    lock_holding holding = {.state = CASKIT_LOCK_FREE,
                            .max_lease_ms = stored_max_lease_ms(lease->locks),
                            .fence = lease->fence};
    if (self->found_missing) {
        holding = caskit__holding_recovering(lease->lease_ms, (ck_server_moment){0});
    } else if (keep_us > 0) {
        holding.state = CASKIT_LOCK_KEPT;
        holding.lease_ms = (uint64_t)(keep_us + 999) / 1000;
        holding.label = caskit_str(lease->label);
    }
    caskit__lock_save(&holding, step);
    return CASKIT_OK;
}

caskit_status caskit_lock_release(caskit_lock_lease *lease, caskit_error *error) {
    lease_ownership *ownership;
    CK_TRY(find_ownership(&ownership, lease, error));
    lease_change change = {.lease = lease, .valid_until_us = ownership->valid_until_us};
    lease->given_up = true;
    set_valid_until(lease, ownership, ENDED);
    ck_call call;
    caskit__call_begin(&call, lease->locks->client);
    ck_update update = caskit__lock_update(lease->locks, release_step, &change);
    update.is_last = lease->is_one_off;
    caskit_status status = caskit__update(&call, &lease->key, &update);
    if (status == CASKIT_OK && change.found_missing) {
        status = caskit__update(&call, &lease->key, &update);
    }
    return caskit__call_end(&call, status, error);
}

void caskit_lock_lease_drop_hold(caskit_lock_lease *lease) {
    if (lease) {
        lease->hold_until_us = 0;
    }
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
