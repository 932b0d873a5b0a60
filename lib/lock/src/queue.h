/* The queue of a lock's fair waiters, and the rules that need no server: docs/formats/lock.md. */
#ifndef CASKIT_LOCK_QUEUE_H
#define CASKIT_LOCK_QUEUE_H

#include <caskit-private/buffer.h>
#include <caskit/lock.h>

enum {
    /* A waiter shows this often that it is alive. */
    HEARTBEAT_MS = 500,
    /* One who is watched for this long without a heartbeat counts as dead. */
    SILENCE_MS = 2000,
    /* So does one whose heartbeat is this far from a newcomer's wall clock. Without that, calls
     * that wait only briefly would never get past a dead waiter. */
    STALE_MS = 5000,
    /* The server's clock can take 3 s off. */
    QUEUE_TTL_MS = SILENCE_MS + 3000,
};

typedef struct lock_ticket {
    uint64_t number; /* Lower ones are served first. */
    uint64_t waiter; /* Drawn for each acquisition. It decides between equal numbers. */
    int64_t heartbeat_ms;
    int64_t silent_us; /* Not stored: for how long the reader has seen this heartbeat. */
} lock_ticket;

/* The tickets are in the order of service. */
typedef struct lock_queue {
    size_t count;
    lock_ticket tickets[CASKIT_LOCK_MAX_WAITERS];
} lock_queue;

bool caskit__queue_decode(lock_queue *queue, caskit_bytes body);
void caskit__queue_encode(ck_buffer *out, const lock_queue *queue);

/* How many are ahead of the waiter; all of them if it has no ticket. */
size_t caskit__queue_find(const lock_queue *queue, uint64_t waiter);

/* A number behind all others. It follows the clock, so that it is also behind those who have yet to
 * put their tickets back into a queue that was lost. */
uint64_t caskit__queue_next_number(const lock_queue *queue, int64_t now_ms);

/* False if the queue is full. */
bool caskit__queue_insert(lock_queue *queue, lock_ticket ticket);

/* Sets each ticket's `silent_us` from a reading that is `elapsed_us` older. */
void caskit__queue_watch(lock_queue *queue, const lock_queue *before, int64_t elapsed_us);

/* Goes by silence if the caller has watched the queue, and else by the clock. Returns whether it
 * dropped a ticket. */
bool caskit__queue_drop_dead(lock_queue *queue, bool has_watched, int64_t now_ms);

#endif
