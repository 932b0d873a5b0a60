#include "queue.h"

#include <caskit-private/checks.h>
#include <caskit-private/codec.h>

#include <stdlib.h>

enum {
    TICKET_FIELD_COUNT = 3
};

static bool comes_before(const lock_ticket *a, const lock_ticket *b) {
    return a->number != b->number ? a->number < b->number : a->waiter < b->waiter;
}

bool caskit__queue_decode(lock_queue *queue, caskit_bytes body) {
    ck_reader reader = caskit__reader(body);
    queue->count = caskit__read_array(&reader, CASKIT_LOCK_MAX_WAITERS);
    for (size_t i = 0; i < queue->count; i++) {
        lock_ticket *ticket = &queue->tickets[i];
        caskit__read_tuple(&reader, TICKET_FIELD_COUNT);
        ticket->number = caskit__read_uint(&reader, CK_MAX_STORED_NUMBER);
        ticket->waiter = caskit__read_uint(&reader, UINT64_MAX);
        ticket->heartbeat_ms = (int64_t)caskit__read_uint(&reader, CK_MAX_STORED_NUMBER);
        ticket->silent_us = 0;
        caskit__read_require(&reader, i == 0 || comes_before(ticket - 1, ticket));
    }
    return caskit__read_complete(&reader);
}

void caskit__queue_encode(ck_buffer *out, const lock_queue *queue) {
    caskit__pack_array(out, queue->count);
    for (size_t i = 0; i < queue->count; i++) {
        caskit__pack_array(out, TICKET_FIELD_COUNT);
        caskit__pack_uint(out, queue->tickets[i].number);
        caskit__pack_uint(out, queue->tickets[i].waiter);
        caskit__pack_int(out, queue->tickets[i].heartbeat_ms);
    }
}

size_t caskit__queue_find(const lock_queue *queue, uint64_t waiter) {
    size_t place = 0;
    while (place < queue->count && queue->tickets[place].waiter != waiter) {
        place++;
    }
    return place;
}

uint64_t caskit__queue_next_number(const lock_queue *queue, int64_t now_ms) {
    uint64_t last = queue->count > 0 ? queue->tickets[queue->count - 1].number : 0;
    uint64_t number = CK_MAX(last + 1, (uint64_t)now_ms * 1000);
    return CK_MIN(number, CK_MAX_STORED_NUMBER);
}

bool caskit__queue_insert(lock_queue *queue, lock_ticket ticket) {
    if (queue->count == CASKIT_LOCK_MAX_WAITERS) {
        return false;
    }
    size_t place = queue->count++;
    for (; place > 0 && comes_before(&ticket, &queue->tickets[place - 1]); place--) {
        queue->tickets[place] = queue->tickets[place - 1];
    }
    queue->tickets[place] = ticket;
    return true;
}

/* A long gap between two readings counts as a short one. If the server was out of reach meanwhile,
 * the others could not send a heartbeat. */
void caskit__queue_watch(lock_queue *queue, const lock_queue *before, int64_t elapsed_us) {
    int64_t watched_us = CK_MIN(elapsed_us, INT64_C(1000) * HEARTBEAT_MS);
    const lock_ticket *old = before->tickets;
    const lock_ticket *end = old + before->count;
    for (size_t i = 0; i < queue->count; i++) {
        lock_ticket *ticket = &queue->tickets[i];
        while (old < end && comes_before(old, ticket)) {
            old++;
        }
        bool unchanged =
            old < end && old->waiter == ticket->waiter && old->heartbeat_ms == ticket->heartbeat_ms;
        ticket->silent_us = unchanged ? old->silent_us + watched_us : 0;
    }
}

bool caskit__queue_drop_dead(lock_queue *queue, bool has_watched, int64_t now_ms) {
    size_t before = queue->count;
    for (size_t place = before; place-- > 0;) {
        const lock_ticket *ticket = &queue->tickets[place];
        if (has_watched ? ticket->silent_us >= INT64_C(1000) * SILENCE_MS
                        : llabs(now_ms - ticket->heartbeat_ms) >= STALE_MS) {
            CK_REMOVE(queue->tickets, queue->count, place);
        }
    }
    return queue->count < before;
}
