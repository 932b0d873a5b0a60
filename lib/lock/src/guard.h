/*
 * The default guard: from when one caller may believe that a lock which was missing has no holder.
 * Whoever finds it missing stores a value in its place, which a holder would replace. So the miss
 * is proven once the server has lost nothing for a lease, or that value has lasted as long.
 */
#ifndef CASKIT_LOCK_GUARD_H
#define CASKIT_LOCK_GUARD_H

#include <caskit-private/losses.h>
#include <caskit/lock.h>

/* Set the first two fields, and zero the rest. */
typedef struct lock_guard {
    const ck_key *key;
    uint64_t span_ms; /* The longest lease that a forgotten holder may have. */

    uint64_t incarnation; /* Of the value that the next three are about. */
    int64_t believes_at_us;
    int64_t asked_at_us;
    ck_server_moment first_read_at; /* The value was there by then. */
    ck_loss_cause cause;
    bool knows_nothing; /* The last answer vouched for no time at all. */
} lock_guard;

ck_loss_query caskit__guard_query(const lock_guard *guard, const caskit_client *client);

/* For a value that the call has just seen or stored. It asks the server, unless `answer` is one
 * that came after that, or it has asked about this value within the last second. */
void caskit__guard_consult(lock_guard *guard, ck_call *call, uint64_t incarnation,
                           ck_server_moment stored_by, const ck_intact *answer);

bool caskit__guard_believes(const lock_guard *guard, uint64_t incarnation, int64_t now_us);

/* Whether a rival with such a lease is unlikely to have been granted a missing lock. */
bool caskit__guard_doubts_rival(lock_guard *guard, ck_call *call, uint64_t lease_ms);

/* These two give the cause, the time that is left, and the way to turn the guard off. */
caskit_status caskit__guard_refuse(const lock_guard *guard, ck_call *call, int64_t left_us);
void caskit__guard_announce(const lock_guard *guard, const caskit_client *client, int64_t left_us,
                            const caskit_lock_request *request);

#endif
