#include "look.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/task.h>

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_UPDATES_IN_A_LOOK = 4
};

static caskit_status check_settings(const lock_holding *stored, uint64_t max_lease_ms,
                                    caskit_error *error) {
    if (stored->state == CASKIT_LOCK_ABSENT || stored->max_lease_ms == max_lease_ms) {
        return CASKIT_OK;
    }
    if (stored->max_lease_ms == 0) {
        return CK_FAIL(error, CASKIT_MISMATCH,
                       "the lock is in use without the guard that you chose, the strict one");
    }
    return CK_FAIL(error, CASKIT_MISMATCH,
                   "the lock is in use with the guard and a longest lease of %" PRIu64
                   " ms; use the same settings, or forget the lock while nobody has it",
                   stored->max_lease_ms);
}

static bool may_take(const acquisition *self, const lock_holding *stored) {
    if (self->found.is_unproven) {
        return (self->is_own || is_in_turn(self)) &&
               caskit__guard_believes(&self->guard, self->found.incarnation, self->sent_at_us);
    }
    if (stored->holder == self->lease->holder) {
        return true;
    }
    if (!is_in_turn(self)) {
        return false;
    }
    if (stored->state == CASKIT_LOCK_FREE) {
        /* The holder was alive after all, and has done the job that is to run once. */
        return !self->overtime || self->request.hold_ms == 0;
    }
    /* A lock that another user's guard is recovering is missing, to one who has the guard off. */
    return stored->state == CASKIT_LOCK_ABSENT ||
           (stored->state == CASKIT_LOCK_RECOVERING && stored->is_padded) ||
           (is_watched(self, &self->found) && self->sent_at_us >= self->watched_over_at_us);
}

static void note_obstacle(acquisition *self, const lock_holding *holding, uint64_t incarnation,
                          uint64_t version) {
    bool is_recovering = holding->state == CASKIT_LOCK_RECOVERING && holding->is_padded;
    self->is_own = holding->is_provisional && holding->holder == self->lease->holder;
    self->found = (obstacle){
        .incarnation = incarnation,
        .version = version,
        .state = holding->state,
        .lease_ms = holding->lease_ms,
        .is_provisional = holding->is_provisional,
        .is_unproven = self->is_own ||
                       (is_recovering && self->lease->locks->guard == CASKIT_LOCK_GUARD_DEFAULT),
    };
    self->stored_by = holding->stored_by;
}

static void save_obstacle(acquisition *self, const lock_holding *holding, ck_step *step) {
    caskit__lock_save(holding, step);
    note_obstacle(self, holding, step->next_incarnation, step->next_version);
}

static caskit_status take(acquisition *self, const lock_holding *stored, ck_step *step,
                          caskit_error *error) {
    caskit_lock_lease *lease = self->lease;
    lease->fence = CK_MAX(stored->fence + 1, (uint64_t)caskit__wall_us(lease->locks->client));
    if (lease->fence > MAX_FENCE) {
        return CK_FAIL(error, CASKIT_OVER_LIMIT, "the lock's fencing tokens are used up");
    }
    lease->incarnation = step->next_incarnation;
    lock_holding holding = caskit__lease_holding(lease);
    holding.is_provisional = self->created && holding.is_padded;
    save_obstacle(self, &holding, step);
    self->acquired = !holding.is_provisional;
    return CASKIT_OK;
}

/* A provisional holding keeps others out only for its own lease, which may not be the longest. */
static bool begins_as_recovering(const acquisition *self) {
    caskit_lock_guard guard = self->lease->locks->guard;
    return guard == CASKIT_LOCK_GUARD_STRICT ||
           (guard == CASKIT_LOCK_GUARD_DEFAULT && self->guard.span_ms > self->lease->lease_ms);
}

/* Whether the unproven value should become one that tells later callers since when it is there. */
static bool should_date(const acquisition *self) {
    return self->found.is_unproven && self->found.incarnation == self->guard.incarnation &&
           (self->is_own || (self->guard.first_read_at.started_s != 0 &&
                             self->guard.first_read_at.started_s != self->stored_by.started_s));
}

static caskit_status acquire_step(void *context, ck_step *step, caskit_error *error) {
    acquisition *self = context;
    const caskit_lock *locks = self->lease->locks;
    self->acquired = false;
    self->created = !step->current.exists;
    self->sent_at_us = caskit__monotonic_us(locks->client);
    lock_holding holding;
    CK_TRY(caskit__lock_load(&holding, step, error));
    CK_TRY(check_settings(&holding, stored_max_lease_ms(locks), error));
    note_obstacle(self, &holding, step->current.incarnation, step->current.version);
    if (self->created && begins_as_recovering(self)) {
        holding = caskit__holding_recovering(self->guard.span_ms, (ck_server_moment){0});
        holding.max_lease_ms = stored_max_lease_ms(locks);
        holding.is_padded = locks->guard == CASKIT_LOCK_GUARD_DEFAULT;
        save_obstacle(self, &holding, step);
    } else if (may_take(self, &holding)) {
        return take(self, &holding, step, error);
    } else if (should_date(self)) {
        holding = caskit__holding_recovering(self->guard.span_ms, self->guard.first_read_at);
        save_obstacle(self, &holding, step);
    }
    return CASKIT_OK;
}

/* Returns whether another update should follow at once. */
static bool consult_guard(acquisition *self, ck_call *call, const ck_loss_probe *probe) {
    caskit__guard_consult(&self->guard, call, self->found.incarnation, self->stored_by,
                          self->created && probe->is_answered ? &probe->intact : NULL);
    bool believes = caskit__guard_believes(&self->guard, self->found.incarnation,
                                           caskit__monotonic_us(call->client));
    self->acquired = believes && self->created && self->is_own;
    return !self->acquired && (believes ? self->is_own || is_in_turn(self) : should_date(self));
}

/* A write in doubt is settled by the next, which knows the holder's number and takes the lock
 * afresh. So is a slow `add`: other holders, with higher tokens, may have come and gone before it
 * landed. */
caskit_status caskit__lock_look(acquisition *self, ck_call *call) {
    const caskit_lock *locks = self->lease->locks;
    caskit_status status = CASKIT_OK;
    bool goes_on = true;
    for (int i = 0; i < MAX_UPDATES_IN_A_LOOK && goes_on; i++) {
        ck_update update = caskit__lock_update(locks, acquire_step, self);
        ck_loss_probe probe = {.query = caskit__guard_query(&self->guard, call->client)};
        /* Unless the guard is strict, a lock that has been free for 10 s has no value. */
        update.likely_missing = !self->has_looked && locks->guard != CASKIT_LOCK_GUARD_STRICT;
        update.probe = locks->guard == CASKIT_LOCK_GUARD_DEFAULT ? &probe : NULL;
        self->has_looked = true;
        status = caskit__update(call, &self->lease->key, &update);
        goes_on =
            status == CASKIT_OK && self->found.is_unproven && consult_guard(self, call, &probe);
        if (status == CASKIT_OK && self->acquired && self->created &&
            caskit__monotonic_us(call->client) - self->sent_at_us >= SHORTEST_STAY_US) {
            status = CK_FAIL(&call->error, CASKIT_OUTCOME_UNKNOWN,
                             "the server stored the lock too late for its token to be trusted");
        }
        self->in_doubt = status == CASKIT_OUTCOME_UNKNOWN ||
                         (status == CASKIT_OK ? self->is_own && !self->acquired : self->in_doubt);
        goes_on = (goes_on || status == CASKIT_OUTCOME_UNKNOWN) && caskit__call_left_us(call) > 0;
    }
    return status;
}

/* What is left of an acquisition that was cancelled. It may outlive the handle. */
typedef struct leftover {
    caskit_lock locks;
    ck_key key;
    uint64_t holder;
} leftover;

static caskit_status abandon_step(void *context, ck_step *step, caskit_error *error) {
    const leftover *self = context;
    lock_holding holding;
    CK_TRY(caskit__lock_load(&holding, step, error));
    if (holding.holder == self->holder) {
        holding =
            holding.is_provisional
                ? caskit__holding_recovering(holding.lease_ms, (ck_server_moment){0})
                : (lock_holding){CASKIT_LOCK_FREE, holding.max_lease_ms, .fence = holding.fence};
        caskit__lock_save(&holding, step);
    }
    return CASKIT_OK;
}

static void abandon(void *context) {
    leftover *self = context;
    caskit__lock_call(&self->locks, &self->key, abandon_step, self, NULL);
    free(self);
}

/* A write that is on its way would otherwise keep the lock for a lease, with nobody to release it.
 */
void caskit__lock_abandon_later(const caskit_lock_lease *lease) {
    leftover *left = caskit__duplicate(
        &(leftover){{.client = lease->locks->client, .guard = lease->locks->guard},
                    lease->key,
                    lease->holder},
        sizeof *left);
    if (left && !caskit__cleanup_task_start(abandon, left)) {
        free(left);
    }
}
