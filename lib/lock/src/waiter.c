#include "waiter.h"

#include "queue.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/task.h>
#include <caskit-private/update.h>

#include <stdlib.h>

enum {
    /* A waiter with n others ahead of it pauses n + 1 times as long. */
    FIRST_PAUSE_US = 1000,
    SETTLED_PAUSE_US = 20000,
    LONGEST_PAUSE_US = HEARTBEAT_MS * 1000 / 2,
};

const ck_kind caskit__queue_kind = {.name = "lockwait", .format = 1};

struct lock_waiter {
    caskit_client *client;
    ck_key key;
    uint64_t id;
    bool waits;
    bool has_visited;
    bool may_be_listed; /* A write with its ticket was drafted, and so may have landed. */
    uint64_t number;    /* Its ticket's, or 0. With it, a waiter who was dropped gets back in. */
    size_t ahead;
    uint64_t pauses_since_moving;

    /* The queue as the last step left it, and room for the next step's. */
    lock_queue seen;
    int64_t seen_at_us;
    lock_queue fresh;
};

lock_waiter *caskit__waiter_new(caskit_client *client, const ck_key *queue_key, bool waits) {
    lock_waiter *self = calloc(1, sizeof *self);
    if (self) {
        self->client = client;
        self->key = *queue_key;
        self->id = caskit__random(client);
        self->waits = waits;
    }
    return self;
}

static caskit_status load(lock_queue *queue, const ck_step *step, caskit_error *error) {
    queue->count = 0;
    if (step->current.exists && !caskit__queue_decode(queue, step->current.body)) {
        return CK_FAIL(error, CASKIT_CORRUPT_VALUE, "the stored queue of waiters is damaged");
    }
    return CASKIT_OK;
}

static void save(const lock_queue *queue, ck_step *step) {
    caskit__queue_encode(step->out, queue);
    caskit__step_write(step, 0);
    step->ttl_ms = QUEUE_TTL_MS;
}

static caskit_status run_step(lock_waiter *self, ck_call *call, ck_step_fn step) {
    ck_update update = {
        .kind = &caskit__queue_kind, .step = step, .context = self, .repeatable = true};
    return caskit__update(call, &self->key, &update);
}

static bool drop_the_dead(lock_waiter *self, lock_queue *queue, int64_t now_ms) {
    int64_t now_us = caskit__monotonic_us(self->client);
    caskit__queue_watch(queue, &self->seen, now_us - self->seen_at_us);
    self->seen = *queue;
    self->seen_at_us = now_us;
    return caskit__queue_drop_dead(queue, self->has_visited, now_ms);
}

static caskit_status join(lock_waiter *self, lock_queue *queue, int64_t now_ms,
                          caskit_error *error) {
    lock_ticket ticket = {
        .number = self->number ? self->number : caskit__queue_next_number(queue, now_ms),
        .waiter = self->id,
        .heartbeat_ms = now_ms,
    };
    if (!caskit__queue_insert(queue, ticket)) {
        return CK_FAIL(error, CASKIT_OVER_LIMIT, "the lock has its most fair waiters, %d",
                       CASKIT_LOCK_MAX_WAITERS);
    }
    self->may_be_listed = true;
    return CASKIT_OK;
}

static caskit_status visit_step(void *context, ck_step *step, caskit_error *error) {
    lock_waiter *self = context;
    lock_queue *queue = &self->fresh;
    CK_TRY(load(queue, step, error));
    bool changed = drop_the_dead(self, queue, step->now_ms);
    size_t place = caskit__queue_find(queue, self->id);
    if (place < queue->count) {
        lock_ticket *own = &queue->tickets[place];
        if (llabs(step->now_ms - own->heartbeat_ms) >= HEARTBEAT_MS) {
            own->heartbeat_ms = step->now_ms;
            changed = true;
        }
    } else if (self->waits && (self->has_visited || queue->count > 0)) {
        CK_TRY(join(self, queue, step->now_ms, error));
        changed = true;
    }
    if (changed) {
        save(queue, step);
    }
    return CASKIT_OK;
}

caskit_status caskit__waiter_visit(lock_waiter *self, ck_call *call) {
    /* Only a ticket can be in doubt. The lock itself was certainly not taken. */
    CK_TRY(ck_without_doubt(run_step(self, call, visit_step)));
    size_t ahead = caskit__queue_find(&self->fresh, self->id);
    if (ahead < self->fresh.count) {
        self->number = self->fresh.tickets[ahead].number;
    }
    if (ahead != self->ahead) {
        self->pauses_since_moving = 0;
    }
    self->ahead = ahead;
    self->has_visited = true;
    return CASKIT_OK;
}

bool caskit__waiter_is_first(const lock_waiter *self) {
    return self->ahead == 0;
}

bool caskit__waiter_has_ticket(const lock_waiter *self) {
    return self->number != 0;
}

/* The lock stands idle until the first waiter looks, so those near the front look most often. */
int64_t caskit__waiter_pause_us(lock_waiter *self) {
    uint64_t pauses = self->pauses_since_moving++;
    if (pauses == 0 && !caskit__waiter_has_ticket(self)) {
        return 0;
    }
    int64_t scale = (int64_t)self->ahead + 1;
    return caskit__backoff_us(self->client, pauses, scale * FIRST_PAUSE_US,
                              CK_MIN(scale * SETTLED_PAUSE_US, LONGEST_PAUSE_US));
}

static caskit_status leave_step(void *context, ck_step *step, caskit_error *error) {
    lock_waiter *self = context;
    lock_queue *queue = &self->fresh;
    CK_TRY(load(queue, step, error));
    size_t place = caskit__queue_find(queue, self->id);
    if (place < queue->count) {
        CK_REMOVE(queue->tickets, queue->count, place);
        save(queue, step);
    }
    return CASKIT_OK;
}

static void leave_later(void *waiter) {
    lock_waiter *self = waiter;
    ck_call call;
    caskit__call_begin(&call, self->client);
    caskit__call_end(&call, run_step(self, &call, leave_step), NULL);
    free(self);
}

/* A program that cancels its waits after a short time would otherwise fill the queue with dead
 * tickets faster than they are dropped, and never get the lock. */
void caskit__waiter_leave(lock_waiter *self, ck_call *call) {
    if (self->may_be_listed && !caskit__cancelled()) {
        caskit_error cause = call->error;
        self->may_be_listed = run_step(self, call, leave_step) != CASKIT_OK;
        call->error = cause;
    }
    if (!self->may_be_listed || !caskit__cancelled() ||
        !caskit__cleanup_task_start(leave_later, self)) {
        free(self);
    }
}
