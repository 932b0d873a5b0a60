#include "exchange/session.h"
#include "runtime/sleeper.h"

#include <caskit-private/checks.h>
#include <caskit-private/hash.h>
#include <caskit-private/task.h>
#include <caskit-private/turns.h>

#include <stdlib.h>
#include <sys/queue.h>

enum {
    TURNSTILE_COUNT = 1024
};

typedef struct turn_waiter {
    TAILQ_ENTRY(turn_waiter) place;
    bool has_turn;
    ck_sleeper called;
} turn_waiter;

/* Keys whose hashes meet share one. */
typedef struct ck_turnstile {
    size_t inside;
    TAILQ_HEAD(, turn_waiter) waiters;
} ck_turnstile;

typedef struct ck_turnstiles {
    ck_process_state local;
    ck_turnstile at[TURNSTILE_COUNT];
} ck_turnstiles;

/* Holds the mutex, but not while it waits. Returns false if the deadline came first. */
static bool pass(ck_call *call, ck_turnstiles *all, ck_turnstile *self) {
    if (self->inside < CK_TURNS_AT_ONCE) {
        self->inside++;
        return true;
    }
    turn_waiter waiter = {0};
    caskit__sleeper_begin(&waiter.called);
    if (TAILQ_EMPTY(&self->waiters)) {
        TAILQ_INIT(&self->waiters); /* It begins as zeros. */
    }
    TAILQ_INSERT_TAIL(&self->waiters, &waiter, place);
    for (int64_t left_us; !waiter.has_turn && !caskit__cancelled() &&
                          (left_us = caskit__call_left_us(call) + CK_QUEUE_GRACE_US) > 0;) {
        pthread_mutex_unlock(&all->local.mutex);
        caskit__sleeper_wait(&waiter.called, &runtime_of(call->client)->system, left_us);
        pthread_mutex_lock(&all->local.mutex);
    }
    if (!waiter.has_turn) {
        TAILQ_REMOVE(&self->waiters, &waiter, place);
    }
    caskit__sleeper_end(&waiter.called);
    return waiter.has_turn;
}

static int compare_places(const void *a, const void *b) {
    return (int)*(const uint16_t *)a - (int)*(const uint16_t *)b;
}

caskit_status caskit__turns_take(ck_call *call, ck_turns *turns, const ck_key *const *keys,
                                 size_t count) {
    turns->count = 0;
    ck_turnstiles *all = turns->all =
        caskit__process_local_get(&call->scope->turnstiles, call->client, sizeof *all);
    if (!all) {
        return CK_NO_MEMORY(&call->error);
    }
    uint16_t places[CK_MAX_TURN_KEYS];
    size_t needed = 0;
    for (size_t i = 0; i < count; i++) {
        /* Nobody should queue behind the one call that is trying a silent server again. */
        if (!caskit__key_is_down(call->client, keys[i])) {
            places[needed++] =
                (uint16_t)(caskit__hash(caskit__key_bytes(keys[i])).low % TURNSTILE_COUNT);
        }
    }
    /* All callers pass in one order, so that no two wait for each other. */
    qsort(places, needed, sizeof *places, compare_places);
    bool in_time = true;
    pthread_mutex_lock(&all->local.mutex);
    for (size_t i = 0; i < needed && in_time; i++) {
        if (i == 0 || places[i] != places[i - 1]) {
            in_time = pass(call, all, &all->at[places[i]]);
            turns->held[turns->count] = &all->at[places[i]];
            turns->count += in_time;
        }
    }
    pthread_mutex_unlock(&all->local.mutex);
    return in_time ? CASKIT_OK
                   : CK_FAIL(&call->error, CASKIT_CONTENTION,
                             "timed out behind other calls on one key");
}

void caskit__turns_give_back(ck_turns *turns) {
    if (turns->count > 0) {
        pthread_mutex_lock(&turns->all->local.mutex);
        for (size_t i = 0; i < turns->count; i++) {
            ck_turnstile *self = turns->held[i];
            turn_waiter *next = TAILQ_FIRST(&self->waiters);
            self->inside -= next == NULL;
            if (next) {
                TAILQ_REMOVE(&self->waiters, next, place);
                next->has_turn = true;
                caskit__sleeper_wake(&next->called);
            }
        }
        pthread_mutex_unlock(&turns->all->local.mutex);
    }
}
