#include "exchange/session.h"
#include "runtime/sleeper.h"

#include <caskit-private/checks.h>
#include <caskit-private/group.h>
#include <caskit-private/hash.h>

#include <stdlib.h>

enum {
    BUCKET_COUNT = 64,
    MAX_GROUP_SIZE = 256,
};

/* Lives on its caller's stack. The mutex guards `next` and `queued`. */
typedef struct waiter {
    struct waiter *next; /* In its bucket, and then among its leader's followers. */
    ck_call *call;
    ck_group_fn write;
    ck_group group; /* Its own member, and its followers' once it leads. */
    struct waiter *followers;
    struct waiter *leader;   /* Whose write it is part of, once it has left the queue. */
    ck_group_member *member; /* NULL for a leader task. */
    bool queued;
    bool leads;
    ck_sleeper called; /* Woken once, when it is to lead or its write has ended. */
} waiter;

/* A bucket lists the leaders and the queued waiters of its keys, in the order they came. */
typedef struct queues {
    ck_process_state local;
    waiter *buckets[BUCKET_COUNT];
} queues;

/* The first waiter from `place` on that can share a write with `wanted`. */
static waiter **find_peer(waiter **place, const waiter *wanted) {
    while (*place && ((*place)->write != wanted->write ||
                      !caskit__key_equal((*place)->group.key, wanted->group.key))) {
        place = &(*place)->next;
    }
    return place;
}

static waiter **find_waiter(waiter **place, const waiter *wanted) {
    while (*place != wanted) {
        place = &(*place)->next;
    }
    return place;
}

/* Takes those queued behind the leader into its write, and returns their earliest deadline. */
static int64_t gather(waiter *leader) {
    int64_t deadline_us = leader->call->deadline_us;
    ck_group_member **next_member = leader->member ? &leader->member->next : &leader->group.members;
    waiter **next_follower = &leader->followers;
    waiter **place = find_peer(&leader->next, leader);
    for (size_t size = leader->member != NULL; *place && size < MAX_GROUP_SIZE; size++) {
        waiter *follower = *next_follower = *place;
        *place = follower->next;
        follower->next = NULL;
        follower->queued = false;
        follower->leader = leader;
        *next_member = follower->member;
        next_member = &follower->member->next;
        next_follower = &follower->next;
        deadline_us = CK_MIN(deadline_us, follower->call->deadline_us);
        place = find_peer(place, leader);
    }
    return deadline_us;
}

/*
 * A task can be cancelled at any moment, and its followers must not fail with it. So a queue of
 * tasks is led by one more task, which changes nothing itself and which no program can cancel.
 */
typedef struct leader_task {
    waiter waiter;
    queues *all;
    waiter **bucket;
    ck_key key;
    ck_call call;
} leader_task;

static void lead(queues *all, waiter **bucket, waiter *self);

static void run_leader_task(void *argument) {
    leader_task *self = argument;
    lead(self->all, self->bucket, &self->waiter);
    caskit__session_return(&self->call);
    free(self);
}

/* Puts a leader task before the first in the queue. NULL when out of memory. */
static waiter *start_leader_task(queues *all, waiter **bucket, waiter *first) {
    leader_task *self = malloc(sizeof *self);
    if (!self ||
        !caskit__task_start(caskit__scheduler_of(first->called.task), run_leader_task, self)) {
        free(self);
        return NULL;
    }
    self->all = all;
    self->bucket = bucket;
    self->key = *first->group.key;
    self->call = *first->call;
    self->call.session = NULL;
    self->waiter = (waiter){
        .next = first, .call = &self->call, .write = first->write, .group.key = &self->key};
    *find_waiter(bucket, first) = &self->waiter;
    return &self->waiter;
}

/* Returns whom to wake. */
static waiter *pass_the_lead(queues *all, waiter **bucket, waiter *self) {
    *find_waiter(bucket, self) = self->next;
    waiter *first = *find_peer(&self->next, self);
    if (!first) {
        return NULL;
    }
    waiter *leading_task = first->called.task ? start_leader_task(all, bucket, first) : NULL;
    waiter *next_leader = leading_task ? leading_task : first;
    next_leader->queued = false;
    next_leader->leads = true;
    return leading_task ? NULL : next_leader;
}

static void lead(queues *all, waiter **bucket, waiter *self) {
    ck_call *call = self->call;
    int64_t own_deadline_us = call->deadline_us;
    pthread_mutex_lock(&all->local.mutex);
    call->deadline_us = gather(self);
    pthread_mutex_unlock(&all->local.mutex);

    if (self->group.members) {
        self->write(call, &self->group);
    }
    call->deadline_us = own_deadline_us;

    pthread_mutex_lock(&all->local.mutex);
    waiter *next_leader = pass_the_lead(all, bucket, self);
    pthread_mutex_unlock(&all->local.mutex);

    /* The next leader is woken last, so that it finds the others back in the queue. */
    for (waiter *follower = self->followers, *next; follower; follower = next) {
        next = follower->next;
        caskit__sleeper_wake(&follower->called);
    }
    if (next_leader) {
        caskit__sleeper_wake(&next_leader->called);
    }
}

/* Its leader is another task of its loop, which is not running. */
static void leave_the_write(waiter *self) {
    ck_group_member *member = self->member;
    ck_group_member **place = &self->leader->group.members;
    while (*place != member) {
        place = &(*place)->next;
    }
    *place = member->next;
    *find_waiter(&self->leader->followers, self) = self->next;
    member->status = member->wrote ? CASKIT_OUTCOME_UNKNOWN : CASKIT_CANCELLED;
    caskit__describe(member->error, member->status, "the call was cancelled");
}

/* Returns false if the deadline came while it was still in the queue. */
static bool await_turn(queues *all, waiter **bucket, waiter *self) {
    bool queued = true;
    for (;;) {
        /* Once taken from the queue it must stay, and the leader keeps to its deadline. */
        int64_t left_us = queued ? caskit__call_left_us(self->call) + CK_QUEUE_GRACE_US : 1000000;
        if (left_us > 0 &&
            caskit__sleeper_wait(&self->called, &runtime_of(self->call->client)->system, left_us)) {
            return true;
        }
        if (caskit__cancelled() && self->leader) {
            leave_the_write(self);
            return true;
        }
        if (left_us <= 0 || caskit__cancelled()) {
            pthread_mutex_lock(&all->local.mutex);
            queued = self->queued;
            if (queued) {
                *find_waiter(bucket, self) = self->next;
            }
            pthread_mutex_unlock(&all->local.mutex);
            if (queued) {
                return false;
            }
        }
    }
}

static void join_or_lead(queues *all, waiter *self) {
    const ck_key *key = self->group.key;
    waiter **bucket = &all->buckets[caskit__hash(caskit__key_bytes(key)).low % BUCKET_COUNT];
    pthread_mutex_lock(&all->local.mutex);
    bool first = *find_peer(bucket, self) == NULL;
    self->queued = !first;
    *find_waiter(bucket, NULL) = self;
    pthread_mutex_unlock(&all->local.mutex);

    if (!first && !await_turn(all, bucket, self)) {
        self->member->status = CK_FAIL(self->member->error, CASKIT_CONTENTION,
                                       "timed out behind other threads' writes");
        caskit__blame_key(self->call->client, key, self->member->error);
    } else if (first || self->leads) {
        lead(all, bucket, self);
    }
}

caskit_status caskit__share_write(ck_call *call, const ck_key *key, ck_group_member *member,
                                  ck_group_fn write) {
    waiter self = {.call = call, .write = write, .group = {key, member}, .member = member};
    member->next = NULL;
    /* Nobody should queue behind the one call that is trying a silent server again. */
    if (caskit__key_is_down(call->client, key) || caskit__cancelled()) {
        write(call, &self.group);
        return member->status;
    }
    queues *all = caskit__process_local_get(&call->scope->queues, call->client, sizeof *all);
    if (!all) {
        return member->status = CK_NO_MEMORY(member->error);
    }
    caskit__sleeper_begin(&self.called);
    join_or_lead(all, &self);
    caskit__sleeper_end(&self.called);
    return member->status;
}
