/*
 * Threads that want one key share one write. The first to come leads, and those that come
 * meanwhile queue. The first of them then leads a single write for all of them.
 */
#include "client/client.h"
#include "update/key_update.h"

#include <caskit-private/checks.h>
#include <caskit-private/hash.h>

#include <semaphore.h>
#include <time.h>

enum {
    BUCKET_COUNT = 64,
    MAX_GROUP_SIZE = 256,
    /* A leader that waits for a silent server ends just after its deadline. Those behind it stay
     * to learn that, or they would report contention. */
    QUEUE_GRACE_US = 25000,
};

/* Lives on its thread's stack. The mutex guards `next` and `queued`. */
typedef struct waiter {
    ck_member member;
    struct waiter *next;
    const ck_key *key;
    ck_call *call;
    bool queued;
    bool leads;
    sem_t called; /* Posted once, when it is to lead or its update has ended. */
} waiter;

/* A bucket lists the leaders and the queued waiters of its keys, in the order they came. */
typedef struct queues {
    ck_process_state local;
    waiter *buckets[BUCKET_COUNT];
} queues;

static void report(const ck_update_batch *run, ck_member *members, caskit_status status) {
    for (ck_member *member = members; member && status != CASKIT_OK; member = member->next) {
        /* One that changed nothing has no outcome to doubt, but its answer cannot be trusted. */
        bool untouched =
            status == CASKIT_OUTCOME_UNKNOWN && !member->wrote && member->status != status;
        member->status = untouched ? CASKIT_UNAVAILABLE : status;
        caskit__describe(member->error, member->status, "%s", run->failure.message);
    }
}

static void write_for(ck_call *call, const ck_key *key, ck_member *members) {
    ck_update_batch run = {.call = call, .members = members, .repeatable = true};
    for (ck_member *member = members; member; member = member->next) {
        run.repeatable &= member->update->repeatable;
    }
    /* The loop reports passing faults in the call's error, which would overwrite a step's. */
    caskit_error step_error = {0};
    members->error = &step_error;
    ck_key_update job = {.item.key = key};
    caskit__update_batch_run(&run, &job, 1);
    report(&run, members, job.status);
    members->error = &call->error;
    if (members->status != CASKIT_OK) {
        call->error = step_error;
    }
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
        last = last->next = &follower->member;
        deadline_us = CK_MIN(deadline_us, follower->call->deadline_us);
        place = find_key(place, leader->key);
    }
    return deadline_us;
}

static void lead(queues *all, waiter **bucket, waiter *self) {
    ck_call *call = self->call;
    int64_t own_deadline_us = call->deadline_us;
    pthread_mutex_lock(&all->local.mutex);
    call->deadline_us = gather(self);
    pthread_mutex_unlock(&all->local.mutex);

    bool was_contended = call->contended;
    call->contended = false;
    write_for(call, self->key, &self->member);
    bool contended = call->contended;
    call->contended |= was_contended;
    call->deadline_us = own_deadline_us;

    pthread_mutex_lock(&all->local.mutex);
    *find_waiter(bucket, self) = self->next;
    waiter *heir = *find_key(&self->next, self->key);
    if (heir) {
        heir->queued = false;
        heir->leads = true;
    }
    for (waiter *behind = heir; behind && contended; behind = *find_key(&behind->next, self->key)) {
        behind->call->contended = true;
    }
    pthread_mutex_unlock(&all->local.mutex);

    /* The heir is woken last, so that it finds the others back in the queue. */
    for (ck_member *member = self->member.next; member;) {
        waiter *follower = (waiter *)member;
        member = member->next;
        follower->call->contended |= call->contended;
        sem_post(&follower->called);
    }
    if (heir) {
        sem_post(&heir->called);
    }
}

/* Waits for one post, for about `timeout_us` at most. */
static bool wait_for_call(waiter *self, int64_t timeout_us) {
    const caskit_client *client = self->call->client;
    if (client->ops->yield) {
        client->ops->yield(client->store);
        return sem_trywait(&self->called) == 0;
    }
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    int64_t nanoseconds = until.tv_nsec + timeout_us * 1000;
    until.tv_sec += nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    return sem_timedwait(&self->called, &until) == 0;
}

/* Returns false if the deadline came while it was still in the queue. */
static bool await_turn(queues *all, waiter **bucket, waiter *self) {
    bool queued = true;
    for (;;) {
        /* Once taken from the queue it must stay, and the leader keeps to its deadline. */
        int64_t left_us = queued ? caskit__call_left_us(self->call) + QUEUE_GRACE_US : 1000000;
        if (left_us > 0 && wait_for_call(self, left_us)) {
            return true;
        }
        if (left_us <= 0) {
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
    if (update->unshared || call->client->down_until_us[caskit__server_of(call->client, key)]) {
        write_for(call, key, &self.member);
        return self.member.status;
    }
    queues *all = caskit__process_local_get(&call->client->queues, call->client, sizeof *all);
    if (!all) {
        return CK_NO_MEMORY(&call->error);
    }
    sem_init(&self.called, 0, 0);
    caskit_status status = update_shared(all, &self);
    sem_destroy(&self.called);
    return status;
}
