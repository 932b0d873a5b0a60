/* The handle and the lease, and what their calls share. */
#ifndef CASKIT_LOCK_HANDLE_H
#define CASKIT_LOCK_HANDLE_H

#include "holding.h"

#include <caskit-private/process_local.h>
#include <caskit-private/update.h>

#include <semaphore.h>

struct caskit_lock {
    caskit_client *client;
    caskit_lock_guard guard;
    uint64_t max_lease_ms; /* 0 if none was given. */
    ck_key family;
    ck_key queue_family;
    _Atomic bool last_was_new;
};

/* What renews a lease by itself: a thread, or a task of the program's loop. */
typedef struct lock_renewer {
    bool is_running;
    _Atomic bool stopping;
    caskit_lock_renewal_fn on_renewal;
    void *context;

    bool has_thread;
    pthread_t thread;
    sem_t stop; /* Ends the thread's sleep. */
} lock_renewer;

/* Only the process that acquired has this, so a forked child is not a second holder. */
typedef struct lease_ownership {
    ck_process_state local;
    _Atomic int64_t valid_until_us;
    _Atomic bool in_doubt; /* The last renewal failed. */
    int64_t tried_at_us;   /* When the last write that succeeded began, or the last failure came. */
    lock_renewer renewer;
} lease_ownership;

struct caskit_lock_lease {
    const caskit_lock *locks;
    ck_key key;
    ck_process_local ownership;
    uint64_t holder;
    _Atomic uint64_t incarnation; /* It changes when the lock is taken back. */
    uint64_t fence;
    uint64_t lease_ms;
    char label[CASKIT_LOCK_MAX_LABEL_SIZE + 1];
    int64_t hold_until_us;
    bool is_one_off; /* It had no history, like the one before it, so it may never be used again. */
    _Atomic bool given_up; /* A release was begun. */
};

/* What a lock's value says of its settings. */
static inline uint64_t stored_max_lease_ms(const caskit_lock *locks) {
    return locks->guard == CASKIT_LOCK_GUARD_STRICT ? locks->max_lease_ms : 0;
}

/* The lease as it is stored. */
lock_holding caskit__lease_holding(const caskit_lock_lease *lease);

caskit_status caskit__lock_key(ck_key *key, const caskit_lock *locks, caskit_bytes name,
                               caskit_error *error);
caskit_status caskit__lock_check_lease(const caskit_lock *locks, uint64_t lease_ms,
                                       caskit_error *error);

/* NULL in a forked child. */
lease_ownership *caskit__lease_ownership(const caskit_lock_lease *lease);

/* Fails unless this process may renew the lease. */
caskit_status caskit__lease_find_for_renewal(lease_ownership **ownership,
                                             const caskit_lock_lease *lease, caskit_error *error);

/* Takes `patience_us` at most, or the client's time-out if that is less. */
caskit_status caskit__lease_renew(caskit_lock_lease *lease, lease_ownership *ownership,
                                  int64_t patience_us, caskit_error *error);

/* For steps. A missing value is CASKIT_LOCK_ABSENT. */
caskit_status caskit__lock_load(lock_holding *holding, const ck_step *step, caskit_error *error);
void caskit__lock_save(const lock_holding *holding, ck_step *step);

/* The update that runs a step on a lock. */
ck_update caskit__lock_update(const caskit_lock *locks, ck_step_fn step, void *context);

/* A whole call that is one update. */
caskit_status caskit__lock_call(const caskit_lock *locks, const ck_key *key, ck_step_fn step,
                                void *context, caskit_error *error);

#endif
