/* The rounds of a reconciliation. Each stage waits once or twice for all its counters. */
#include "reconcile.h"

#include "counter_keys.h"
#include "glance.h"

#include <caskit-private/clock.h>
#include <caskit-private/envelope.h>
#include <caskit-private/retry.h>

#include <stdlib.h>
#include <string.h>

enum {
    /* Few, to keep a base small. A write that they cannot settle is made again by a new round. */
    MAX_WRITERS = 2,
    /* An expired base outlasts its shards, or they would pass for the survivors of a loss. */
    BASE_GRACE_MS = 60000,
};

typedef struct reconciliation {
    caskit_shardcounter *counters;
    ck_call *call;
    const reconcile_request *request;
    int64_t now_ms; /* Read once, so that the shortest lifetime lasts through the call. */
    caskit_error worst;
    caskit_error fault; /* What got in this round's way, if it was no rival. */
    size_t count;
    ck_key *keys;
    /* For the counters that a stage works on. */
    counter_work *chosen[CK_CHUNK_KEYS];
    shard_run *runs[CK_CHUNK_KEYS];
    caskit_status statuses[CK_CHUNK_KEYS];
    counter_work works[];
} reconciliation;

static bool builds(const reconciliation *self) {
    return self->request->goal == GOAL_PREPARE || self->request->goal == GOAL_RESTORE;
}

static uint32_t ttl_ms(const reconciliation *self, const counter_base *base, int64_t grace_ms) {
    bool collected = base->expires_at_ms != 0 && !base->kept;
    return collected ? caskit__ttl_ms(base->expires_at_ms + grace_ms, self->now_ms) : 0;
}

static void fail(reconciliation *self, counter_work *work, caskit_status status,
                 const char *message) {
    reconcile_goal goal = self->request->goal;
    bool in_doubt = work->may_have_written && goal != GOAL_PREPARE && goal != GOAL_SEED &&
                    status != CASKIT_NOT_FOUND;
    work->stage = FAILED;
    work->status = in_doubt ? CASKIT_OUTCOME_UNKNOWN : status;
    caskit__note_status(&self->worst, work->status, message);
}

static void write_base(const reconciliation *self, const counter_work *work, ck_step *step) {
    caskit__base_encode(step->out, &work->base, work->stored_name);
    caskit__step_write(step, 0);
    step->ttl_ms = ttl_ms(self, &work->base, BASE_GRACE_MS);
}

static caskit_status open_step(void *context, ck_step *step, caskit_error *error) {
    const reconciliation *self = context;
    counter_work *work = self->chosen[step->index];
    counter_base *base = &work->base;
    work->incarnation = step->current.incarnation;
    work->version = step->current.version;
    if (!step->current.exists) {
        *base = (counter_base){.blank = true};
    } else if (!caskit__base_decode(base, step->current.body, &(caskit_bytes){0})) {
        return CK_FAIL(error, CASKIT_CORRUPT_VALUE, DAMAGED_BASE);
    }
    if (step->current.exists ? builds(self) && caskit__base_expired(base, self->now_ms)
                             : work->creates) {
        caskit__base_begin(base, self->now_ms, self->counters->options.lifetime_ms);
        write_base(self, work, step);
        work->incarnation = step->next_incarnation;
        work->version = step->next_version;
    }
    return CASKIT_OK;
}

static caskit_status commit_step(void *context, ck_step *step, caskit_error *error) {
    (void)error;
    const reconciliation *self = context;
    counter_work *work = self->chosen[step->index];
    work->matched =
        step->current.incarnation == work->incarnation && step->current.version == work->version;
    if (work->matched && work->stage == TO_COMMIT) {
        write_base(self, work, step);
        step->begins_incarnation = work->renews;
    } else if (work->matched && work->stage == TO_ERASE) {
        step->action = CK_ERASE;
    }
    return CASKIT_OK;
}

static size_t choose(reconciliation *self, counter_stage stage) {
    size_t count = 0;
    for (size_t i = 0; i < self->count; i++) {
        if (self->works[i].stage == stage) {
            self->chosen[count] = &self->works[i];
            self->runs[count++] = &self->works[i].shards;
        }
    }
    return count;
}

/* Runs the step on the base of each counter at `stage`, and moves it on to `next`. */
static void update_bases(reconciliation *self, counter_stage stage, ck_step_fn step,
                         counter_stage next) {
    size_t count = choose(self, stage);
    for (size_t i = 0; i < count; i++) {
        self->keys[i] = self->chosen[i]->key;
        self->chosen[i]->matched = true;
    }
    ck_update update = {.kind = &caskit__counter_kind,
                        .step = step,
                        .context = self,
                        .repeatable = true,
                        .max_writers = MAX_WRITERS};
    caskit__update_many(self->call, self->keys, count, &update, self->statuses);
    for (size_t i = 0; i < count; i++) {
        counter_work *work = self->chosen[i];
        caskit_status status = self->statuses[i];
        if (status == CASKIT_OK || status == CASKIT_OUTCOME_UNKNOWN) {
            work->may_have_written |= stage == TO_COMMIT && work->matched;
            bool is_done = status == CASKIT_OK && work->matched;
            bool has_renewed = is_done && stage == TO_COMMIT && work->renews;
            work->has_deleted |= has_renewed;
            work->stage = has_renewed ? TO_READ_BASE : is_done ? next : TO_RETRY;
        } else {
            fail(self, work, status, self->call->error.message);
        }
        if (status == CASKIT_OUTCOME_UNKNOWN) {
            self->fault = self->call->error;
        }
    }
}

static void aim_at_shards(reconciliation *self, counter_work *work) {
    const counter_base *base = &work->base;
    const reconcile_request *request = self->request;
    size_t sought = shards_sought(self->counters);
    size_t in_use = base->blank ? 1 : caskit__base_shards_in_use(base);
    size_t wanted = builds(self) ? CK_MAX(request->shards, in_use) : 0;
    work->shards = (shard_run){
        .base_key = &work->key,
        .base = base,
        .count = CK_MAX(CK_MAX(base->shard_count, wanted), base->blank ? sought : 0),
        .wanted = wanted,
        .partial = request->partial,
        .rewrites = request->rewrites,
        .ttl_ms = ttl_ms(self, base, 0),
    };
    if (caskit__base_expired(base, self->now_ms)) {
        fail(self, work, CASKIT_NOT_FOUND, "");
    } else if (request->goal == GOAL_RESTORE && base->epoch > request->seed.epoch) {
        caskit_error error;
        caskit__describe(&error, CASKIT_MISMATCH, "key %s: the epoch is %" PRIu64 " already",
                         work->key.text, base->epoch);
        fail(self, work, CASKIT_MISMATCH, error.message);
    }
}

static void plan(reconciliation *self, counter_work *work) {
    caskit_error error = {0};
    caskit_status status = work->shards.status;
    if (status != CASKIT_OK) {
        fail(self, work, status, self->worst.message);
    } else if ((status = caskit__counter_plan(work, self->request, &error)) != CASKIT_OK) {
        fail(self, work, status, error.message);
    }
}

static void check_activation(reconciliation *self, counter_work *work) {
    const shard_run *run = &work->shards;
    if (run->status != CASKIT_OK) {
        fail(self, work, run->status, self->worst.message);
    } else if (caskit__shards_any(run, run->wanted, SHARD_PLACEHOLDER)) {
        work->stage = TO_RETRY;
    } else {
        work->stage = work->must_recheck ? TO_READ_BASE : ANSWERED;
        work->shards_in_reach = caskit__shards_in_reach(run);
    }
}

/* A shard that is still there has taken an add, or its removal was lost. */
static void remove_keys(reconciliation *self, shard_set *set) {
    set->run_count = choose(self, TO_REMOVE_SHARDS);
    caskit__shards_remove(set);
    for (size_t i = 0; i < set->run_count; i++) {
        counter_work *work = self->chosen[i];
        const shard_run *run = &work->shards;
        bool any_left = caskit__shards_any(run, run->count, SHARD_NUMBER) ||
                        caskit__shards_any(run, run->count, SHARD_PLACEHOLDER);
        work->stage = any_left ? TO_RETRY : TO_ERASE;
        work->status = CASKIT_NOT_FOUND;
        if (run->status != CASKIT_OK) {
            fail(self, work, run->status, self->worst.message);
        }
    }
    update_bases(self, TO_ERASE, commit_step, FAILED);
}

static ck_round_end run_round(void *context, bool after_back_off) {
    reconciliation *self = context;
    for (size_t i = 0, count = after_back_off ? choose(self, TO_RETRY) : 0; i < count; i++) {
        self->chosen[i]->stage = TO_READ_BASE;
    }
    self->fault.status = CASKIT_OK;
    update_bases(self, TO_READ_BASE, open_step, TO_READ_SHARDS);
    for (size_t i = 0, count = choose(self, TO_READ_SHARDS); i < count; i++) {
        aim_at_shards(self, self->chosen[i]);
    }
    shard_set set = {.call = self->call,
                     .worst = &self->worst,
                     .runs = self->runs,
                     .run_count = choose(self, TO_READ_SHARDS)};
    caskit__shards_read(&set);
    for (size_t i = 0; i < set.run_count; i++) {
        plan(self, self->chosen[i]);
    }
    update_bases(self, TO_CONFIRM, commit_step, ANSWERED);
    update_bases(self, TO_COMMIT, commit_step, builds(self) ? TO_ACTIVATE : ANSWERED);
    set.run_count = choose(self, TO_ACTIVATE);
    caskit__shards_activate(&set);
    for (size_t i = 0; i < set.run_count; i++) {
        check_activation(self, self->chosen[i]);
    }
    remove_keys(self, &set);
    caskit__shards_free(&set);
    return choose(self, TO_RETRY) > 0       ? CK_LOST_RACE
           : choose(self, TO_READ_BASE) > 0 ? CK_NEXT_ROUND
                                            : CK_ALL_DONE;
}

static void run_rounds(reconciliation *self) {
    caskit_status status = caskit__retry(self->call, run_round, self);
    bool has_fault = self->fault.status != CASKIT_OK;
    for (counter_work *work = self->works; work < self->works + self->count; work++) {
        if (work->stage == TO_RETRY || work->stage == TO_READ_BASE) {
            fail(self, work, has_fault ? CASKIT_UNAVAILABLE : status,
                 has_fault ? self->fault.message : self->call->error.message);
        }
    }
}

/* Its stage and base may be those that a glance has found. */
static void begin_work(reconciliation *self, counter_work *work, caskit_bytes name) {
    counter_key(&work->key, self->counters, name);
    work->name = caskit__hash(name);
    work->stored_name = name_for_base(&work->key, &self->counters->family, name);
    work->creates = builds(self);
    work->order = self->request->orders ? &self->request->orders[work->index] : NULL;
    const counter_work *original = self->works;
    while (original->name.low != work->name.low || !caskit__key_equal(&original->key, &work->key)) {
        original++;
    }
    work->original = (size_t)(original - self->works);
    work->stage = original == work ? work->stage : ANSWERED;
    self->count++;
}

static caskit_shardcounter_total conclude(reconciliation *self, const counter_work *work) {
    if (work->stage == FAILED) {
        return (caskit_shardcounter_total){.status = work->status};
    }
    const counter_base *base = &work->base;
    caskit_shardcounter_total total = caskit__merged_total(base, work->incarnation);
    total.total += work->unmerged;
    route_table *routes =
        caskit__process_local_get(&self->counters->routes, self->counters->client, sizeof *routes);
    if (routes && work->incarnation != 0) {
        caskit__route_learn(routes, work->name, (uint32_t)total.shards, base->expires_at_ms);
    }
    caskit__note_loss(&self->worst, &work->key, base->lost);
    total.shards = self->request->partial ? work->shards_in_reach : total.shards;
    return total;
}

/* Answers what a glance shows, if there is one, and begins work on the rest. */
static void begin_all(reconciliation *self, glance *seen, const caskit_bytes *names, size_t first,
                      size_t end, caskit_shardcounter_total *totals) {
    const reconcile_request *request = self->request;
    for (size_t i = first; i < end; i++) {
        if (!is_wanted(request, i)) {
            continue;
        }
        counter_work *work = &self->works[self->count];
        memset(work, 0, offsetof(counter_work, key));
        work->index = i;
        if (seen) {
            caskit__glance_take(seen, i, work);
        }
        if (work->stage == FAILED) {
            totals[i] = (caskit_shardcounter_total){.status = CASKIT_NOT_FOUND};
        } else if (work->stage == ANSWERED && work->base.lost == 0) {
            totals[i] = caskit__merged_total(&work->base, work->incarnation);
            if (request->bases) {
                request->bases[i] = work->base;
            }
        } else {
            work->shards_in_reach = work->stage == ANSWERED ? work->base.shard_count : 0;
            begin_work(self, work, names[i]);
        }
    }
}

static void glance_at_all(reconciliation *self, const caskit_bytes *names, size_t count,
                          caskit_shardcounter_total *totals) {
    for (size_t first = 0; first < count; first += GLANCE_NAMES) {
        size_t end = CK_MIN(first + GLANCE_NAMES, count);
        if (first > 0) {
            caskit__call_renew(self->call);
        }
        glance seen;
        if (caskit__glance_read(&seen, self->counters, self->call, self->request, names, first,
                                end)) {
            begin_all(self, &seen, names, first, end, totals);
        } else {
            self->worst.status = CK_NO_MEMORY(&self->worst);
        }
        caskit__glance_free(&seen);
    }
}

caskit_status caskit__reconcile(caskit_shardcounter *counters, ck_call *call,
                                const reconcile_request *request, const caskit_bytes *names,
                                size_t count, caskit_shardcounter_total *totals) {
    size_t wanted = 0;
    for (size_t i = 0; i < count; i++) {
        if (is_wanted(request, i)) {
            totals[i] = (caskit_shardcounter_total){.status = CASKIT_NO_MEMORY};
            wanted++;
        }
    }
    if (wanted == 0) {
        return CASKIT_OK;
    }
    reconciliation *self = malloc(sizeof *self + wanted * (sizeof(counter_work) + sizeof(ck_key)));
    if (!self) {
        return CK_NO_MEMORY(&call->error);
    }
    memset(self, 0, offsetof(reconciliation, chosen));
    self->counters = counters;
    self->call = call;
    self->request = request;
    self->now_ms = caskit__wall_ms(counters->client);
    self->keys = (ck_key *)(self->works + wanted);
    if (request->glances || request->goal == GOAL_GET || request->goal == GOAL_MERGED) {
        glance_at_all(self, names, count, totals);
    } else {
        begin_all(self, NULL, names, 0, count, totals);
    }
    if (self->count > 0) {
        run_rounds(self);
    }
    for (const counter_work *work = self->works; work < self->works + self->count; work++) {
        totals[work->index] = conclude(self, &self->works[work->original]);
        if (request->bases) {
            request->bases[work->index] = self->works[work->original].base;
        }
    }
    call->error = self->worst;
    free(self);
    return call->error.status;
}
