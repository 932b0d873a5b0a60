/* One look at a lock, which takes it if the rules allow: docs/formats/lock.md. */
#ifndef CASKIT_LOCK_LOOK_H
#define CASKIT_LOCK_LOOK_H

#include "guard.h"
#include "handle.h"
#include "waiter.h"

/* One version of a lock that keeps the caller out. */
typedef struct obstacle {
    uint64_t incarnation;
    uint64_t version;
    caskit_lock_state state;
    uint64_t lease_ms;
    bool is_provisional;
    bool is_unproven; /* It stands for a miss, which the default guard has yet to believe. */
} obstacle;

typedef struct acquisition {
    caskit_lock_request request;
    caskit_lock_lease *lease;
    ck_key queue_key;
    lock_waiter *waiter; /* NULL unless the request is fair. */
    lock_guard guard;

    obstacle watched; /* Zeros until the first look. */
    int64_t watched_since_us;
    int64_t watched_over_at_us;
    size_t obstacles_seen;
    bool has_looked;
    bool has_announced;
    bool in_doubt; /* A holding of ours may be stored. */
    bool overtime; /* The wait is over, and only a take-over keeps the call going. */

    /* What the last step found. */
    bool acquired;
    bool created;
    bool is_own; /* The obstacle is our own provisional holding. */
    ck_server_moment stored_by;
    int64_t sent_at_us;
    obstacle found;
} acquisition;

static inline bool is_watched(const acquisition *self, const obstacle *found) {
    return found->incarnation == self->watched.incarnation &&
           found->version == self->watched.version;
}

static inline bool is_in_turn(const acquisition *self) {
    return !self->waiter || caskit__waiter_is_first(self->waiter);
}

/* After CASKIT_OK, the lock is `acquired`, or `found` says what is in the way. */
caskit_status caskit__lock_look(acquisition *self, ck_call *call);

/* For a task that was cancelled during a look. */
void caskit__lock_abandon_later(const caskit_lock_lease *lease);

#endif
