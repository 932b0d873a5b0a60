/*
 * A lease lock with fencing tokens.
 *
 * Promises. Two holders never have valid leases at once, whatever their wall clocks say. Only the
 * holder can renew or release. A crashed holder blocks others for its lease (1 s at least) plus 3 s
 * at most; under the strict guard, that counts from when another begins to wait. Each acquisition
 * has a fencing token above all earlier ones, for as long as the lock has a history: about 10 s
 * after a release. Later tokens come from the wall clock. A pause of the server shortens no lease,
 * within the limits in caskit/client.h.
 *
 * Eviction and restart. What happens when memcached loses a lock depends on the guard:
 * - By default, a missing lock is granted at once only if its server shows that it has lost nothing
 *   for a lease. Otherwise it is granted when that lease is over, and until then a holder takes it
 *   back by renewing. A proxy shows nothing, so behind one each missing lock takes a whole lease.
 *   This does not cover a hold, a lease longer than the caller's `max_lease_ms`, a holder that has
 *   the guard off, or what a server cannot show: see docs/formats/losses.md.
 * - The strict guard asks the server nothing. A lock with no history is taken only by a call that
 *   waits out `max_lease_ms`, and then keeps its history for good. Tokens rise if wall clocks agree
 *   within that time. A holder that finds its lock gone has lost it.
 * - With the guard off, a lost lock is free at once, although its holder's lease is still valid.
 *
 * Threads and fork. A handle serves any number of threads, and both sides of a fork. One thread at
 * a time may renew or release a lease, while any may read it. A forked child holds none of its
 * parent's leases. Locks are not re-entrant. Only caskit_lock_auto_renew starts a thread.
 *
 * Order. Waiters that ask for `fair` are served in the order that they came, and others in no
 * order. A fair waiter that dies keeps its place for about 2 s. One holder and rising tokens hold
 * for any mix of the two.
 *
 * Round trips. One each to acquire, renew and release a lock that this client keeps using, or one
 * with no history; otherwise two. A client's first missing lock on a server takes one or two more.
 * One to find a lock busy; a waiter looks again within 100 ms. `fair` adds one, for the queue, to
 * each look.
 */
#ifndef CASKIT_LOCK_H
#define CASKIT_LOCK_H

#include <caskit/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/* 29 days. The server times a lease, and cannot time one of 30 days. */
#define CASKIT_LOCK_MAX_LEASE_MS UINT64_C(2505600000)
#define CASKIT_LOCK_DEFAULT_LEASE_MS 30000
#define CASKIT_LOCK_MAX_LABEL_SIZE 255
/* Fair waiters for one lock. */
#define CASKIT_LOCK_MAX_WAITERS 256

/* A family of named locks. */
typedef struct caskit_lock caskit_lock;

/* One acquisition. */
typedef struct caskit_lock_lease caskit_lock_lease;

typedef enum caskit_lock_guard {
    CASKIT_LOCK_GUARD_DEFAULT = 0,
    /* All users of the lock must choose it, and the same `max_lease_ms`, or get CASKIT_MISMATCH. */
    CASKIT_LOCK_GUARD_STRICT = 1,
    /* For tests, and for a lock that only saves work. */
    CASKIT_LOCK_GUARD_OFF = 2,
} caskit_lock_guard;

typedef struct caskit_lock_options {
    size_t struct_size;
    uint64_t guard; /* A caskit_lock_guard. */
    /* The longest lease of any user of the lock, which is how long the guard waits after a loss.
     * The default is the caller's own lease, or 30,000 under the strict guard. */
    uint64_t max_lease_ms;
} caskit_lock_options;
#define CASKIT_LOCK_OPTIONS(...) CASKIT_STRUCT(caskit_lock_options, __VA_ARGS__)

/* `message` is lent. It says why the guard waits and for how long, and how to turn it off. */
typedef void (*caskit_lock_wait_fn)(void *context, uint64_t wait_ms, const char *message);

typedef struct caskit_lock_request {
    size_t struct_size;
    const char *label; /* Tells others who holds the lock. Default "". */
    uint64_t lease_ms; /* Default 30,000, or `max_lease_ms` if that is less. */
    /* How long to wait for a busy lock, beyond the client's time-out. A waiter takes over from a
     * holder that it has seen go a whole lease without renewing. The default is a single try,
     * which never takes over. */
    uint64_t wait_ms;
    /* The least time for which the lock stays taken. A release before then ends the lease, and
     * keeps everybody out for the rest of this time. It may be longer than the lease. */
    uint64_t hold_ms;
    /* 1 goes on waiting after `wait_ms` for as long as a take-over needs, unless a live holder
     * shows itself. It is what a single try should be under the strict guard. A lock that is
     * released in that extra time is taken, but with `hold_ms` it counts as busy. */
    uint64_t take_over;
    /* 1 waits in a queue, behind the fair waiters that came earlier. A single try finds the lock
     * busy while any of them waits. A full queue is CASKIT_OVER_LIMIT. */
    uint64_t fair;
    /* 1 goes on waiting after `wait_ms` while the default guard waits out a loss, as `take_over`
     * does too, but not for a holder. A job that must not be skipped wants this. */
    uint64_t wait_out_loss;
    /* Is called once, when the call begins to wait because of the guard. May be NULL. */
    caskit_lock_wait_fn on_guard_wait;
    void *context;
} caskit_lock_request;
#define CASKIT_LOCK_REQUEST(...) CASKIT_STRUCT(caskit_lock_request, __VA_ARGS__)

typedef enum caskit_lock_state {
    CASKIT_LOCK_ABSENT = 0, /* No history: never used, long idle, or lost. */
    CASKIT_LOCK_FREE = 1,
    CASKIT_LOCK_HELD = 2,       /* Not released. The holder may have died. */
    CASKIT_LOCK_KEPT = 3,       /* Released before the end of `hold_ms`. */
    CASKIT_LOCK_RECOVERING = 4, /* The guard found no history, and a lease may still be valid. */
} caskit_lock_state;

typedef struct caskit_lock_info {
    size_t struct_size;
    uint64_t state;        /* A caskit_lock_state. */
    uint64_t fence;        /* The latest token; 0 if none is known. */
    uint64_t lease_ms;     /* How long the state lasts, from when it was written. */
    uint64_t max_lease_ms; /* 0 without the strict guard. */
    uint64_t incarnation;
    char label[CASKIT_LOCK_MAX_LABEL_SIZE + 1];
} caskit_lock_info;
#define CASKIT_LOCK_INFO() CASKIT_STRUCT(caskit_lock_info, )

typedef enum caskit_lock_lease_state {
    CASKIT_LOCK_LEASE_VALID = 0,
    CASKIT_LOCK_LEASE_IN_DOUBT = 1, /* Its time is not over, but the last renewal failed. */
    CASKIT_LOCK_LEASE_LOST = 2,     /* It has run out, or a renewal found the lock gone. */
    CASKIT_LOCK_LEASE_RELEASED = 3,
} caskit_lock_lease_state;

/* Says how a renewal went: valid, in doubt or lost. "Lost" is the last report. `cause` is lent, and
 * NULL for "valid". The function holds up the next renewal, and must not stop or free the lease. */
typedef void (*caskit_lock_renewal_fn)(void *context, caskit_lock_lease_state state,
                                       const caskit_error *cause);

/* Makes no round trip. Free its leases before you close it. */
CASKIT_API caskit_status caskit_lock_open(caskit_lock **locks, caskit_client *client,
                                          const char *family, const caskit_lock_options *options,
                                          caskit_error *error);
CASKIT_API void caskit_lock_close(caskit_lock *locks);

/* "Busy" is CASKIT_OK with a NULL lease. After any failure you do not hold the lock; after
 * CASKIT_OUTCOME_UNKNOWN it may stay taken as if you had crashed. A wait that has reached the
 * server once outlasts its failures. If it ends while the default guard cannot yet rule out a
 * holder, the status is CASKIT_UNAVAILABLE, with the cause and the time left. */
CASKIT_API caskit_status caskit_lock_acquire(caskit_lock *locks, caskit_bytes name,
                                             const caskit_lock_request *request,
                                             caskit_lock_lease **lease, caskit_error *error);

/* Makes the lease last `lease_ms` from now; 0 repeats its length. The token stays. It works after
 * the lease has run out too, if the lock is still as the holder left it. Under the default guard, a
 * lease that is still valid takes back a lock that memcached has lost. CASKIT_STATE_LOST means
 * "not the holder", and ends the lease. After another failure the lease runs on, and you can try
 * again. */
CASKIT_API caskit_status caskit_lock_renew(caskit_lock_lease *lease, uint64_t lease_ms,
                                           caskit_error *error);

/* Starts a thread that renews the lease after each quarter of it, or 10 s, until it is released,
 * lost or freed. The thread calls `on_renewal`, which may be NULL, after each attempt. If renewals
 * fail or hang, "in doubt" comes while a quarter of the lease is left, whatever the client's
 * time-out. Until a stop, other calls that renew get CASKIT_INVALID_ARGUMENT. */
CASKIT_API caskit_status caskit_lock_auto_renew(caskit_lock_lease *lease,
                                                caskit_lock_renewal_fn on_renewal, void *context,
                                                caskit_error *error);

/* Ends that thread, after any renewal that is under way. No report comes afterwards, and the lease
 * runs on. */
CASKIT_API void caskit_lock_auto_renew_stop(caskit_lock_lease *lease);

/* One step of the same, for a program with a timer of its own: call it again after `next_in_ms`.
 * It makes a round trip only if a renewal is due. CASKIT_STATE_LOST means that the lease is lost or
 * released; any other failure, that it is in doubt. */
CASKIT_API caskit_status caskit_lock_renew_if_due(caskit_lock_lease *lease, uint64_t *next_in_ms,
                                                  caskit_error *error);

/* Ends the lease, whatever it returns. CASKIT_STATE_LOST means "not the holder". */
CASKIT_API caskit_status caskit_lock_release(caskit_lock_lease *lease, caskit_error *error);

/* Makes the release free the lock at once, whatever `hold_ms` was: for a job that has failed. It
 * makes no round trip, and accepts NULL. */
CASKIT_API void caskit_lock_lease_drop_hold(caskit_lock_lease *lease);

/* Stops its thread, but does not release: the lock then stays taken as after a crash. */
CASKIT_API void caskit_lock_lease_free(caskit_lock_lease *lease);

/* Makes no round trip, and gives "lost" for NULL. */
CASKIT_API caskit_lock_lease_state caskit_lock_lease_check(const caskit_lock_lease *lease);

/* How long the lease is still valid, by this host's monotonic clock; 0 once it has ended. These
 * three make no round trip, and give 0 for NULL. */
CASKIT_API uint64_t caskit_lock_lease_remaining_ms(const caskit_lock_lease *lease);
/* Pass it to the resource, which should refuse a token below the highest that it has seen. */
CASKIT_API uint64_t caskit_lock_lease_fence(const caskit_lock_lease *lease);
CASKIT_API uint64_t caskit_lock_lease_incarnation(const caskit_lock_lease *lease);

/* Who holds the lock, and with which settings. They need not be the handle's. */
CASKIT_API caskit_status caskit_lock_inspect(caskit_lock *locks, caskit_bytes name,
                                             caskit_lock_info *info, caskit_error *error);

/* Drops a lock's history and settings, so that it can be used with other settings. `forgotten`,
 * which may be NULL, gets 1, or 0 if the lock is held or kept and was left as it is. */
CASKIT_API caskit_status caskit_lock_forget(caskit_lock *locks, caskit_bytes name,
                                            uint32_t *forgotten, caskit_error *error);

#ifdef __cplusplus
}
#endif

#endif
