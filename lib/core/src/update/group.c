#include "exchange/session.h"
#include "runtime/sleeper.h"
#include "servers/server_health.h"

#include <caskit-private/checks.h>
#include <caskit-private/group.h>
#include <caskit-private/hash.h>

#include <stdlib.h>

enum {
    BUCKET_COUNT = 512,
    MAX_GROUP_SIZE = 256,
    /* memcached sends its replies after 20 commands, and the next write is made meanwhile. */
    MAX_KEYS = 16,
};

/* Lives on its caller's stack. The mutex guards `next` and `queued`. */
typedef struct waiter {
    struct waiter *next; /* In its bucket, and then among its leader's followers. */
    struct waiter **bucket;
    ck_call *call;
    ck_group_fn write;
    const ck_key *key;
    ck_group *group; /* Its own member and its followers', once it leads. */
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
    struct leader_task *open; /* Those that have not begun, and have room for more keys. */
    waiter *buckets[BUCKET_COUNT];
} queues;

/* The first waiter from `place` on that can share a write with `wanted`. */
static waiter **find_peer(waiter **place, const waiter *wanted) {
    while (*place &&
           ((*place)->write != wanted->write || !caskit__key_equal((*place)->key, wanted->key))) {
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
    ck_group_member **next_member =
        leader->member ? &leader->member->next : &leader->group->members;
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
 * tasks is led by one more task, which changes nothing itself and which no program can cancel. It
 * runs after the tasks that are ready now, so it can lead the queues of several keys of one server.
 */
typedef struct leader_task {
    struct leader_task *next_open;
    queues *all;
    size_t server; /* CK_ANY_SERVER if it is not open. */
    size_t count;
    ck_call call;
    waiter waiters[MAX_KEYS];
    ck_key keys[MAX_KEYS];
} leader_task;

static void lead(queues *all, waiter *leaders, size_t count);

/* Only the tasks of one loop use that list, so it needs no mutex. */
static void close_task(leader_task *self) {
    leader_task **place = &self->all->open;
    while (*place && *place != self) {
        place = &(*place)->next_open;
    }
    if (*place) {
        *place = self->next_open;
    }
}

static void run_leader_task(void *argument) {
    leader_task *self = argument;
    close_task(self);
    /* The server works on a full write while this loop makes the next. */
    caskit__scheduler_of(caskit__task_current())->wants_flush = self->count == MAX_KEYS;
    lead(self->all, self->waiters, self->count);
    caskit__session_return(&self->call);
    free(self);
}

/* An open one if `first` may join that, or else a new one. NULL when out of memory. */
static leader_task *leader_task_for(queues *all, const waiter *first) {
    bool joins = first->member->joins_other_keys;
    size_t server = joins ? caskit__server_of(first->call->client, first->key) : CK_ANY_SERVER;
    for (leader_task *open = all->open; open; open = open->next_open) {
        if (open->server == server && open->waiters->write == first->write) {
            return open;
        }
    }
    leader_task *self = malloc(sizeof *self);
    if (!self ||
        !caskit__task_start(caskit__scheduler_of(first->called.task), run_leader_task, self)) {
        free(self);
        return NULL;
    }
    self->all = all;
    self->server = server;
    self->count = 0;
    self->call = *first->call;
    self->call.session = NULL;
    if (joins) {
        self->next_open = all->open;
        all->open = self;
    }
    return self;
}

/* Puts a leader task before the first in a queue of tasks. Returns false when out of memory. */
static bool appoint_leader_task(queues *all, waiter *first) {
    leader_task *self = leader_task_for(all, first);
    if (!self) {
        return false;
    }
    self->keys[self->count] = *first->key;
    self->waiters[self->count] = (waiter){.next = first,
                                          .bucket = first->bucket,
                                          .call = &self->call,
                                          .write = first->write,
                                          .key = &self->keys[self->count]};
    *find_waiter(first->bucket, first) = &self->waiters[self->count];
    if (++self->count == MAX_KEYS) {
        close_task(self);
    }
    return true;
}

/* Returns whom to wake. */
static waiter *pass_the_lead(queues *all, waiter *self) {
    *find_waiter(self->bucket, self) = self->next;
    waiter *first = *find_peer(&self->next, self);
    if (!first || (first->called.task && appoint_leader_task(all, first))) {
        return NULL;
    }
    first->queued = false;
    first->leads = true;
    return first;
}

static void end_write(queues *all, waiter *self) {
    pthread_mutex_lock(&all->local.mutex);
    waiter *next_leader = pass_the_lead(all, self);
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

/* The leaders have different keys, and one call. */
static void lead(queues *all, waiter *leaders, size_t count) {
    ck_call *call = leaders->call;
    int64_t own_deadline_us = call->deadline_us;
    ck_group groups[MAX_KEYS];
    ck_group *end = groups;
    pthread_mutex_lock(&all->local.mutex);
    for (waiter *each = leaders; each < leaders + count; each++) {
        *end = (ck_group){each->key, each->member};
        each->group = end;
        call->deadline_us = gather(each);
        end += end->members != NULL;
    }
    pthread_mutex_unlock(&all->local.mutex);

    if (end > groups) {
        leaders->write(call, groups, (size_t)(end - groups));
    }
    call->deadline_us = own_deadline_us;
    for (size_t i = 0; i < count; i++) {
        end_write(all, &leaders[i]);
    }
}

/* Its leader is another task of its loop, which is not running. */
static void leave_the_write(waiter *self) {
    ck_group_member *member = self->member;
    ck_group_member **place = &self->leader->group->members;
    while (*place != member) {
        place = &(*place)->next;
    }
    *place = member->next;
    *find_waiter(&self->leader->followers, self) = self->next;
    member->status = member->wrote ? CASKIT_OUTCOME_UNKNOWN : CASKIT_CANCELLED;
    caskit__describe(member->error, member->status, "the call was cancelled");
}

/* Returns false if the deadline came while it was still in the queue. */
static bool await_turn(queues *all, waiter *self) {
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
                *find_waiter(self->bucket, self) = self->next;
            }
            pthread_mutex_unlock(&all->local.mutex);
            if (queued) {
                return false;
            }
        }
    }
}

/* A task that is alone on its loop has nobody to wait for. */
static bool expects_company(const waiter *self) {
    return self->called.task && self->member->joins_other_keys &&
           !TAILQ_EMPTY(&caskit__scheduler_of(self->called.task)->ready);
}

static void join_or_lead(queues *all, waiter *self) {
    self->bucket = &all->buckets[caskit__hash(caskit__key_bytes(self->key)).low % BUCKET_COUNT];
    pthread_mutex_lock(&all->local.mutex);
    bool first = *find_peer(self->bucket, self) == NULL;
    *find_waiter(self->bucket, NULL) = self;
    bool leads = first && !(expects_company(self) && appoint_leader_task(all, self));
    self->queued = !leads;
    pthread_mutex_unlock(&all->local.mutex);

    if (!leads && !await_turn(all, self)) {
        self->member->status = CK_FAIL(self->member->error, CASKIT_CONTENTION,
                                       "timed out behind other threads' writes");
        caskit__blame_key(self->call->client, self->key, self->member->error);
    } else if (leads || self->leads) {
        lead(all, self, 1);
    }
}

caskit_status caskit__share_write(ck_call *call, const ck_key *key, ck_group_member *member,
                                  ck_group_fn write) {
    waiter self = {.call = call, .write = write, .key = key, .member = member};
    member->next = NULL;
    /* A server that has yet to answer is read first, so its writes take more than one round. */
    member->joins_other_keys = member->joins_other_keys && caskit__task_current() &&
                               caskit__key_is_answering(call->client, key);
    /* Nobody should queue behind the one call that is trying a silent server again. */
    if (caskit__key_is_down(call->client, key) || caskit__cancelled()) {
        write(call, &(ck_group){key, member}, 1);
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
