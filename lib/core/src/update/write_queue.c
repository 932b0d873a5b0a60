/*
 * Callers that want one key share one write. The first to come leads, and those that come
 * meanwhile queue. The first of them then leads a single write for all of them.
 */
#include "client/session.h"
#include "client/sleeper.h"
#include "update/key_update.h"

#include <caskit-private/checks.h>
#include <caskit-private/hash.h>

#include <stdlib.h>

enum {
    BUCKET_COUNT = 64,
    MAX_GROUP_SIZE = 256,
};

/* Lives on its caller's stack. The mutex guards `next` and `queued`. */
typedef struct waiter {
    ck_member member;
    struct waiter *next;
    const ck_key *key;
    ck_call *call;
    struct waiter *leader; /* Whose write it is part of, once it has left the queue. */
    bool queued;
    bool leads;
    bool steps_aside;  /* It leads those who have waited, and lets a newcomer begin afresh. */
    ck_sleeper called; /* Woken once, when it is to lead or its update has ended. */
} waiter;

/* A bucket lists the leaders and the queued waiters of its keys, in the order they came. */
typedef struct queues {
    ck_process_state local;
    waiter *buckets[BUCKET_COUNT];
} queues;

static void report(const ck_update_batch *batch, ck_member *members, caskit_status status) {
    for (ck_member *member = members; member && status != CASKIT_OK; member = member->next) {
        /* One that changed nothing has no outcome to doubt, but its answer cannot be trusted. */
        bool untouched =
            status == CASKIT_OUTCOME_UNKNOWN && !member->wrote && member->status != status;
        member->status = untouched ? CASKIT_UNAVAILABLE : status;
        caskit__describe(member->error, member->status, "%s", batch->failure.message);
    }
}

/* Returns the status of the write itself. Each member gets its own. */
static caskit_status write_for(ck_call *call, const ck_key *key, ck_member *members) {
    ck_update_batch batch = {.call = call, .members = members, .repeatable = true};
    for (ck_member *member = members; member; member = member->next) {
        batch.repeatable &= member->update->repeatable;
    }
    /* The loop reports passing faults in the call's error, which would overwrite a step's. */
    caskit_error step_error = {0};
    members->error = &step_error;
    ck_key_update update = {.item.key = key};
    caskit__update_batch_run(&batch, &update, 1);
    report(&batch, members, update.status);
    members->error = &call->error;
    if (members->status != CASKIT_OK) {
        call->error = step_error;
    }
    return update.status;
}

static waiter **find_key(waiter **place, const ck_key *key) {
    while (*place && !caskit__key_equal((*place)->key, key)) {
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
    ck_member *last = &leader->member;
    waiter **place = find_key(&leader->next, leader->key);
    for (size_t size = 1; *place && size < MAX_GROUP_SIZE; size++) {
        waiter *follower = *place;
        *place = follower->next;
        follower->queued = false;
        follower->leader = leader;
        last = last->next = &follower->member;
        deadline_us = CK_MIN(deadline_us, follower->call->deadline_us);
        place = find_key(place, leader->key);
    }
    return deadline_us;
}

/* With more time the write might have succeeded, so the callers ahead are to blame. */
static void blame_the_queue(waiter *leader) {
    leader->call->contended = true;
    for (ck_member *member = &leader->member; member; member = member->next) {
        if (member->status == CASKIT_UNAVAILABLE) {
            member->status =
                CK_FAIL(member->error, CASKIT_CONTENTION,
                        "%s, after waiting behind other threads' writes", member->error->message);
        }
    }
}

/*
 * A task can be cancelled at any moment, and its followers must not fail with it. So a queue of
 * tasks is led by one more task, which changes nothing itself and which no program can cancel.
 */
typedef struct carrier {
    waiter waiter;
    queues *all;
    waiter **bucket;
    ck_key key;
    ck_update update;
    ck_call call;
} carrier;

static void lead(queues *all, waiter **bucket, waiter *self);

static caskit_status change_nothing(void *context, ck_step *step, caskit_error *error) {
    (void)context, (void)step, (void)error;
    return CASKIT_OK;
}

static void carry(void *argument) {
    carrier *self = argument;
    lead(self->all, self->bucket, &self->waiter);
    caskit__session_return(&self->call);
    free(self);
}

/* Puts a carrier before the first in the queue. NULL when out of memory. */
static waiter *start_carrier(queues *all, waiter **bucket, waiter *first) {
    carrier *self = malloc(sizeof *self);
    if (!self || !caskit__task_start(caskit__task_loop_of(first->called.task), carry, self)) {
        free(self);
        return NULL;
    }
    self->all = all;
    self->bucket = bucket;
    self->key = *first->key;
    self->update = *first->member.update;
    self->update.step = change_nothing;
    self->call = *first->call;
    self->call.session = NULL;
    self->call.contended = false;
    self->waiter = (waiter){.member = {.update = &self->update, .error = &self->call.error},
                            .next = first,
                            .key = &self->key,
                            .call = &self->call};
    *find_waiter(bucket, first) = &self->waiter;
    return &self->waiter;
}

/*
 * Only a call with its whole time-out can show that a server is silent, and in a steady crowd no
 * leader has that. So after a write that was cut short, the next leader steps aside. Returns whom
 * to wake.
 */
static waiter *pass_the_lead(queues *all, waiter **bucket, waiter *self, bool contended,
                             bool cut_short) {
    *find_waiter(bucket, self) = self->next;
    waiter *first = *find_key(&self->next, self->key);
    if (!first) {
        return NULL;
    }
    for (waiter *behind = first; behind && contended;
         behind = *find_key(&behind->next, self->key)) {
        behind->call->contended = true;
    }
    waiter *carried_by = first->called.task ? start_carrier(all, bucket, first) : NULL;
    waiter *heir = carried_by ? carried_by : first;
    heir->queued = false;
    heir->leads = true;
    heir->steps_aside = cut_short;
    return carried_by ? NULL : heir;
}

static void lead(queues *all, waiter **bucket, waiter *self) {
    ck_call *call = self->call;
    int64_t own_deadline_us = call->deadline_us;
    pthread_mutex_lock(&all->local.mutex);
    call->deadline_us = gather(self);
    waiter *heir = self->steps_aside ? pass_the_lead(all, bucket, self, false, true) : NULL;
    pthread_mutex_unlock(&all->local.mutex);
    if (heir) {
        caskit__sleeper_wake(&heir->called);
    }

    bool was_contended = call->contended;
    call->contended = call->timed_out = false;
    call->queued = self->leads;
    caskit_status status = write_for(call, self->key, &self->member);
    bool contended = call->contended;
    bool cut_short =
        call->queued && call->timed_out && !caskit__key_is_down(call->client, self->key);
    if (cut_short && status != CASKIT_OK) {
        blame_the_queue(self);
    }
    call->queued = false;
    call->contended |= was_contended;
    call->deadline_us = own_deadline_us;

    pthread_mutex_lock(&all->local.mutex);
    heir = self->steps_aside ? NULL : pass_the_lead(all, bucket, self, contended, cut_short);
    pthread_mutex_unlock(&all->local.mutex);

    /* The heir is woken last, so that it finds the others back in the queue. */
    for (ck_member *member = self->member.next; member;) {
        waiter *follower = (waiter *)member;
        member = member->next;
        follower->call->contended |= call->contended;
        caskit__sleeper_wake(&follower->called);
    }
    if (heir) {
        caskit__sleeper_wake(&heir->called);
    }
}

/* Its leader is another task of its loop, which is not running. */
static caskit_status leave_the_write(waiter *self) {
    ck_member *before = &self->leader->member;
    while (before->next != &self->member) {
        before = before->next;
    }
    before->next = self->member.next;
    return CK_FAIL(&self->call->error,
                   self->member.wrote ? CASKIT_OUTCOME_UNKNOWN : CASKIT_CANCELLED,
                   "the call was cancelled");
}

/* Returns false if the deadline came while it was still in the queue. */
static bool await_turn(queues *all, waiter **bucket, waiter *self) {
    bool queued = true;
    for (;;) {
        /* Once taken from the queue it must stay, and the leader keeps to its deadline. */
        int64_t left_us = queued ? caskit__call_left_us(self->call) + CK_QUEUE_GRACE_US : 1000000;
        if (left_us > 0 &&
            caskit__sleeper_wait(&self->called, &self->call->client->system, left_us)) {
            return true;
        }
        if (caskit__cancelled() && self->leader) {
            self->member.status = leave_the_write(self);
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

static caskit_status update_shared(queues *all, waiter *self) {
    waiter **bucket = &all->buckets[caskit__hash(caskit__key_bytes(self->key)).low % BUCKET_COUNT];
    pthread_mutex_lock(&all->local.mutex);
    bool first = *find_key(bucket, self->key) == NULL;
    self->queued = !first;
    *find_waiter(bucket, NULL) = self;
    pthread_mutex_unlock(&all->local.mutex);

    if (!first && !await_turn(all, bucket, self)) {
        self->call->contended = true;
        caskit__describe(&self->call->error, CASKIT_CONTENTION,
                         "timed out behind other threads' writes");
        caskit__blame_key(self->call->client, self->key, &self->call->error);
        return CASKIT_CONTENTION;
    }
    if (first || self->leads) {
        lead(all, bucket, self);
    }
    return self->member.status;
}

caskit_status caskit__update(ck_call *call, const ck_key *key, const ck_update *update) {
    waiter self = {.member = {.update = update, .error = &call->error}, .key = key, .call = call};
    /* Nobody should queue behind the one call that is trying a silent server again. */
    if (update->unshared || caskit__key_is_down(call->client, key)) {
        write_for(call, key, &self.member);
        return self.member.status;
    }
    queues *all = caskit__process_local_get(&call->scope->queues, call->client, sizeof *all);
    if (!all) {
        return CK_NO_MEMORY(&call->error);
    }
    caskit__sleeper_begin(&self.called);
    caskit_status status = update_shared(all, &self);
    caskit__sleeper_end(&self.called);
    return status;
}
