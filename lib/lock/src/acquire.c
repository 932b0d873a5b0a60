/* Making and freeing a lease. To take a lock is to look at it, and a wait is a series of looks. */
#include "look.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/task.h>

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_PAUSE_US = 1000,
    LONGEST_PAUSE_US = 100000,
    /* A lock that is lost during a take-over is waited for again, but not without end. */
    MAX_TAKE_OVERS = 3,
    /* A flush that was delayed takes each new value for a second or two. */
    FLUSHING_MS = 3000,
    /* A provisional holding that lasts this long was granted, or its writer has died. */
    PROVISIONAL_US = 1000000,
};

/* A fair waiter watches the lock from any place in the queue, so that its turn does not begin with
 * another wait for a dead holder's lease. */
static caskit_status look_in_turn(acquisition *self, ck_call *call) {
    if (self->waiter) {
        CK_TRY(caskit__waiter_visit(self->waiter, call));
    }
    return caskit__lock_look(self, call);
}

/* The clock is read after the reply, when the holding has certainly been written. */
static void watch(acquisition *self, int64_t now_us) {
    if (!is_watched(self, &self->found)) {
        self->watched = self->found;
        self->watched_since_us = now_us;
        self->watched_over_at_us = caskit__holding_over_at_us(self->found.lease_ms, now_us);
        self->obstacles_seen++;
    }
    if (self->found.is_unproven) {
        self->watched_over_at_us = self->guard.believes_at_us;
    }
}

/* Whether it is a loss that keeps the caller out, and perhaps no holder. A rival's provisional
 * holding may be about to become a recovering one. */
static bool is_held_up_by_loss(acquisition *self, ck_call *call, int64_t now_us) {
    const obstacle *watched = &self->watched;
    if (watched->is_unproven) {
        return is_in_turn(self) || now_us < self->watched_over_at_us;
    }
    return watched->is_provisional && now_us - self->watched_since_us < PROVISIONAL_US &&
           self->lease->locks->guard == CASKIT_LOCK_GUARD_DEFAULT &&
           caskit__guard_doubts_rival(&self->guard, call, watched->lease_ms);
}

static bool waits_out_losses(const acquisition *self, int64_t overtime_us) {
    uint64_t longest_ms = MAX_TAKE_OVERS * self->guard.span_ms + FLUSHING_MS;
    return (self->request.wait_out_loss || self->request.take_over) &&
           overtime_us < (int64_t)longest_ms * 1000;
}

static void announce_wait(acquisition *self, const caskit_client *client, int64_t now_us) {
    if (self->request.on_guard_wait && !self->has_announced && self->watched.is_unproven &&
        now_us < self->watched_over_at_us) {
        self->has_announced = true;
        caskit__guard_announce(&self->guard, client, self->watched_over_at_us - now_us,
                               &self->request);
    }
}

/* A holding that was written while we watched has a live holder. */
static bool take_over_is_near(const acquisition *self) {
    caskit_lock_state state = self->watched.state;
    return self->request.take_over && !self->watched.is_unproven &&
           ((state == CASKIT_LOCK_HELD && self->obstacles_seen == 1) ||
            (state == CASKIT_LOCK_RECOVERING && self->obstacles_seen <= MAX_TAKE_OVERS));
}

static bool may_pass(const acquisition *self, caskit_status status) {
    bool server_failed = status == CASKIT_UNAVAILABLE || status == CASKIT_OUTCOME_UNKNOWN;
    bool is_queued = self->waiter && caskit__waiter_has_ticket(self->waiter);
    return status == CASKIT_CONTENTION ||
           (server_failed && (self->obstacles_seen > 0 || is_queued));
}

static int64_t next_pause_us(const acquisition *self, uint64_t attempt) {
    return self->waiter ? caskit__waiter_pause_us(self->waiter)
                        : caskit__backoff_us(self->lease->locks->client, attempt, FIRST_PAUSE_US,
                                             LONGEST_PAUSE_US);
}

static caskit_status wait_for_lock(acquisition *self, ck_call *call) {
    const caskit_client *client = call->client;
    int64_t until_us = caskit__monotonic_us(client) + (int64_t)self->request.wait_ms * 1000;
    for (uint64_t attempt = 0;; attempt++) {
        int64_t asked_at_us = caskit__monotonic_us(client);
        caskit_status status = look_in_turn(self, call);
        if (status == CASKIT_OK ? self->acquired : !may_pass(self, status)) {
            return status;
        }
        int64_t now_us = caskit__monotonic_us(client);
        if (status == CASKIT_OK) {
            watch(self, now_us);
        }
        /* A take-over outlasts a failing server only until it is due. */
        bool take_over_pending = status == CASKIT_OK || asked_at_us < self->watched_over_at_us;
        self->overtime = now_us >= until_us;
        if (self->overtime) {
            bool is_lost = is_held_up_by_loss(self, call, now_us);
            bool extended =
                take_over_is_near(self) || (is_lost && waits_out_losses(self, now_us - until_us));
            if (!extended || !take_over_pending) {
                return status == CASKIT_OK && is_lost
                           ? caskit__guard_refuse(&self->guard, call,
                                                  self->watched_over_at_us - now_us)
                           : status;
            }
        }
        announce_wait(self, client, now_us);
        int64_t pause_us = next_pause_us(self, attempt);
        if (!self->overtime) {
            pause_us = CK_MIN(pause_us, until_us - now_us);
        }
        if (now_us < self->watched_over_at_us) {
            pause_us = CK_MIN(pause_us, self->watched_over_at_us - now_us);
        }
        caskit__sleep_us(client, pause_us);
        if (caskit__cancelled()) {
            return CK_FAIL(&call->error, CASKIT_CANCELLED, "the wait was cancelled");
        }
        caskit__call_renew(call);
    }
}

static caskit_status read_request(caskit_lock_request *request, const caskit_lock *locks,
                                  const caskit_lock_request *given, caskit_error *error) {
    CK_TRY(caskit__struct_in(request, sizeof *request, given, error));
    CK_TRY(caskit__lock_check_lease(locks, request->lease_ms, error));
    CK_TRY(caskit__check_duration(request->wait_ms, "wait", error));
    if (request->hold_ms > CASKIT_LOCK_MAX_LEASE_MS) {
        return CK_INVALID(error, "the least holding time is over 29 days");
    }
    if (request->take_over > 1 || request->fair > 1 || request->wait_out_loss > 1) {
        return CK_INVALID(error, "take_over, wait_out_loss and fair must be 0 or 1");
    }
    request->label = request->label ? request->label : "";
    if (strnlen(request->label, CASKIT_LOCK_MAX_LABEL_SIZE + 1) > CASKIT_LOCK_MAX_LABEL_SIZE) {
        return CK_INVALID(error, "the label is over %d bytes", CASKIT_LOCK_MAX_LABEL_SIZE);
    }
    if (request->lease_ms == 0) {
        uint64_t longest_ms = locks->max_lease_ms ? locks->max_lease_ms : UINT64_MAX;
        request->lease_ms = CK_MIN(longest_ms, CASKIT_LOCK_DEFAULT_LEASE_MS);
    }
    return CASKIT_OK;
}

static caskit_status acquire(acquisition *self, caskit_error *error) {
    caskit_lock_lease *lease = self->lease;
    caskit_client *client = lease->locks->client;
    lease_ownership *ownership =
        caskit__process_local_get(&lease->ownership, client, sizeof *ownership);
    if (!ownership) {
        return CK_NO_MEMORY(error);
    }
    if (self->request.fair) {
        bool waits = self->request.wait_ms > 0 || self->request.take_over;
        self->waiter = caskit__waiter_new(client, &self->queue_key, waits);
        if (!self->waiter) {
            return CK_NO_MEMORY(error);
        }
    }
    ck_call call;
    caskit__call_begin(&call, client);
    caskit_status status = wait_for_lock(self, &call);
    if (self->waiter) {
        caskit__waiter_leave(self->waiter, &call);
    }
    if (self->in_doubt && caskit__cancelled()) {
        caskit__lock_abandon_later(lease);
    }
    CK_TRY(caskit__call_end(&call, self->in_doubt ? CASKIT_OUTCOME_UNKNOWN : status, error));
    ownership->valid_until_us = caskit__holding_valid_until_us(lease->lease_ms, self->sent_at_us);
    ownership->tried_at_us = self->sent_at_us;
    lease->hold_until_us = caskit__monotonic_us(client) + (int64_t)self->request.hold_ms * 1000;
    return CASKIT_OK;
}

caskit_status caskit_lock_acquire(caskit_lock *locks, caskit_bytes name,
                                  const caskit_lock_request *request, caskit_lock_lease **lease,
                                  caskit_error *error) {
    CK_TRY(ck_check_given(lease, "place for the lease", error));
    *lease = NULL;
    ck_key key;
    CK_TRY(caskit__lock_key(&key, locks, name, error));
    acquisition self = {0};
    CK_TRY(read_request(&self.request, locks, request, error));
    if (self.request.fair) {
        CK_TRY(
            caskit__key_member(&self.queue_key, &locks->queue_family, name, "lock's name", error));
    }
    self.lease = malloc(sizeof *self.lease);
    if (!self.lease) {
        return CK_NO_MEMORY(error);
    }
    *self.lease = (caskit_lock_lease){
        .locks = locks,
        .key = key,
        .holder = caskit__random(locks->client),
        .lease_ms = self.request.lease_ms,
    };
    memcpy(self.lease->label, self.request.label, strlen(self.request.label));
    self.guard = (lock_guard){.key = &self.lease->key,
                              .span_ms = CK_MAX(locks->max_lease_ms, self.request.lease_ms)};
    caskit_status status = acquire(&self, error);
    if (status == CASKIT_OK && self.acquired) {
        self.lease->is_one_off =
            atomic_exchange(&locks->last_was_new, self.created) && self.created;
        *lease = self.lease;
    } else {
        caskit_lock_lease_free(self.lease);
    }
    return status;
}

void caskit_lock_lease_free(caskit_lock_lease *lease) {
    if (lease) {
        caskit_lock_auto_renew_stop(lease);
        caskit__process_local_free(&lease->ownership, lease->locks->client);
        free(lease);
    }
}
