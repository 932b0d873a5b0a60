/*
 * One fair acquisition's place in the queue. The queue only says whose turn it is to try: the
 * lock's own value decides who holds it. So no fault of the queue can give a second holder.
 */
#ifndef CASKIT_LOCK_WAITER_H
#define CASKIT_LOCK_WAITER_H

#include <caskit-private/commands.h>

typedef struct lock_waiter lock_waiter;

extern const ck_kind caskit__queue_kind;

/* `waits` is false for a single try, which takes no ticket. NULL when out of memory. */
lock_waiter *caskit__waiter_new(caskit_client *client, const ck_key *queue_key, bool waits);

/* Reads the queue, and joins it or sends a heartbeat as needed. The first visit leaves an empty
 * queue alone, since the lock is probably free. */
caskit_status caskit__waiter_visit(lock_waiter *self, ck_call *call);

/* As of the last visit that succeeded. */
bool caskit__waiter_is_first(const lock_waiter *self);
bool caskit__waiter_has_ticket(const lock_waiter *self);

/* How long to sleep before the next visit. */
int64_t caskit__waiter_pause_us(lock_waiter *self);

/* Leaves the queue and frees the waiter. If leaving fails, the others drop its ticket in time. */
void caskit__waiter_leave(lock_waiter *self, ck_call *call);

#endif
