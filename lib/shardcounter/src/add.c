/* An add: one `incr`, and a reconciliation only if that finds no number. */
#include "reconcile.h"

#include <caskit-private/clock.h>

#include <stdlib.h>

typedef struct addition {
    caskit_shardcounter *counters;
    ck_call *call;
    caskit_bytes name;
    int64_t delta;
    counter_route route;
    uint32_t shard; /* The one that was tried last. */
    ck_answer answer;
} addition;

static caskit_status move_shard(ck_call *call, const ck_key *key, int64_t delta,
                                ck_answer *answer) {
    ck_command command = {
        .verb = delta < 0 ? CK_DECR : CK_INCR, .key = key, .delta = (uint64_t)llabs(delta)};
    return caskit__execute(call, &command, answer);
}

/* `incr` knows no limit, so an add that went past ours is followed by its opposite. */
static caskit_status enforce_limit(addition *self, const ck_key *key) {
    int64_t value = caskit__shard_value(self->answer.number);
    bool outward = (value < 0) == (self->delta < 0);
    if (llabs(value) <= (outward ? SHARD_ADD_LIMIT : SHARD_READ_LIMIT)) {
        return CASKIT_OK;
    }
    /* Only another program's number lets `decr` stop at 0, or `incr` wrap. */
    if (self->answer.number < (self->delta < 0 ? 1 : (uint64_t)self->delta)) {
        return caskit__key_fault(self->call, key, CASKIT_OUTCOME_UNKNOWN, FOREIGN_SHARD);
    }
    ck_answer answer;
    bool undone = move_shard(self->call, key, -self->delta, &answer) == CASKIT_OK;
    return caskit__key_fault(self->call, key, undone ? CASKIT_OVER_LIMIT : CASKIT_OUTCOME_UNKNOWN,
                             FULL_SHARD);
}

/* Any shard will do, so one whose server is certainly down is passed over. */
static caskit_status send_to_a_shard(addition *self) {
    caskit_status status = CASKIT_UNAVAILABLE;
    ck_key key;
    for (uint32_t tries = 0; tries < self->route.shards && status == CASKIT_UNAVAILABLE; tries++) {
        self->shard = (self->route.turn + tries) % self->route.shards;
        caskit__counter_key(&key, self->counters, self->name);
        caskit__key_add_number(&key, self->shard);
        status = move_shard(self->call, &key, self->delta, &self->answer);
    }
    return status == CASKIT_OK && self->answer.reply == CK_DONE ? enforce_limit(self, &key)
                                                                : status;
}

static caskit_status prepare(addition *self, uint32_t shards) {
    reconcile_request request = {.goal = GOAL_PREPARE, .shards = shards};
    caskit_shardcounter_total found;
    caskit_status status =
        caskit__reconcile(self->counters, self->call, &request, &self->name, 1, &found);
    if (!has_total(&found)) {
        return status;
    }
    self->route.shards = (uint32_t)found.shards;
    return CASKIT_OK;
}

/* Only an `incr` that met no number, and so changed nothing, is followed by another. */
static caskit_status apply(addition *self) {
    for (uint64_t attempt = 0;; attempt++) {
        CK_TRY(send_to_a_shard(self));
        if (self->answer.reply == CK_DONE) {
            return CASKIT_OK;
        }
        if (attempt > 0) {
            CK_TRY(caskit__call_back_off(self->call, attempt));
        }
        CK_TRY(prepare(self, self->route.shards));
    }
}

/* A shard outlasts its counter's deadline, and would take the add without a word. */
static bool may_have_expired(const addition *self) {
    if (self->route.shards == 0) {
        return self->counters->options.lifetime_ms != 0;
    }
    return self->route.expires_at_ms != 0 &&
           caskit__wall_ms(self->counters->client) >= self->route.expires_at_ms;
}

static void watch_heat(addition *self, route_table *routes, ck_hash name) {
    const caskit_shardcounter *counters = self->counters;
    if (self->shard != 0 || counters->options.shards == counters->options.max_shards) {
        return;
    }
    heat_sample sample = {caskit__monotonic_us(counters->client), self->delta,
                          caskit__shard_value(self->answer.number), self->route.shards};
    uint32_t wanted = caskit__route_sample(routes, name, &sample, &counters->options);
    if (wanted > 0) {
        /* The add has been applied whatever comes of this. */
        (void)prepare(self, wanted);
    }
}

static caskit_status route_and_apply(addition *self, const caskit_shardcounter_total *ready) {
    caskit_shardcounter *counters = self->counters;
    route_table *routes =
        caskit__process_local_get(&counters->routes, counters->client, sizeof *routes);
    if (!routes) {
        return CK_NO_MEMORY(&self->call->error);
    }
    ck_hash name = caskit__hash(self->name);
    self->route = caskit__route_next(routes, counters->client, name);
    if (ready) {
        self->route.shards = (uint32_t)ready->shards;
        return apply(self);
    }
    bool must_look = may_have_expired(self);
    self->route.shards = CK_MAX(self->route.shards, (uint32_t)counters->options.shards);
    if (must_look) {
        CK_TRY(prepare(self, (uint32_t)counters->options.shards));
    }
    CK_TRY(apply(self));
    watch_heat(self, routes, name);
    return CASKIT_OK;
}

/* Takes the room before the add, so that no counter that has changed goes unlisted. */
static caskit_status hold_touch(addition *self, amount_table **touched) {
    *touched = caskit__amounts_lock(&self->counters->touched);
    if (!*touched) {
        return CK_NO_MEMORY(&self->call->error);
    }
    amount_entry *entry = caskit__amounts_entry(*touched, self->name);
    if (entry) {
        entry->holds++;
    }
    pthread_mutex_unlock(&(*touched)->local.mutex);
    return entry ? CASKIT_OK
                 : CK_FAIL(&self->call->error, CASKIT_OVER_LIMIT,
                           "there is no room for another touched counter; merge them, or raise "
                           "max_touched");
}

/* Marks it after the add, so that a merge which takes the mark sees the add. */
static void release_touch(amount_table *touched, caskit_bytes name, bool changed) {
    pthread_mutex_lock(&touched->local.mutex);
    amount_entry *entry = caskit__amounts_entry(touched, name);
    entry->holds--;
    entry->amount += changed;
    pthread_mutex_unlock(&touched->local.mutex);
}

caskit_status caskit__counter_add(caskit_shardcounter *counters, ck_call *call, caskit_bytes name,
                                  int64_t delta, const caskit_shardcounter_total *ready) {
    addition self = {.counters = counters, .call = call, .name = name, .delta = delta};
    if (counters->options.max_touched == 0) {
        return route_and_apply(&self, ready);
    }
    amount_table *touched;
    CK_TRY(hold_touch(&self, &touched));
    caskit_status status = route_and_apply(&self, ready);
    release_touch(touched, name, status == CASKIT_OK || status == CASKIT_OUTCOME_UNKNOWN);
    return status;
}

caskit_status caskit_shardcounter_add(caskit_shardcounter *counters, caskit_bytes name,
                                      int64_t delta, caskit_error *error) {
    CK_TRY(check_add(counters, name, delta, error));
    ck_call call;
    caskit__call_begin(&call, counters->client);
    return caskit__call_end(&call, caskit__counter_add(counters, &call, name, delta, NULL), error);
}

caskit_status caskit_shardcounter_grow(caskit_shardcounter *counters, caskit_bytes name,
                                       uint64_t shards, caskit_error *error) {
    CK_TRY(check_counter(counters, name, error));
    if (shards == 0 || shards > counters->options.max_shards) {
        return CK_INVALID(error, "the number of shards must be from 1 to max_shards, %" PRIu64,
                          counters->options.max_shards);
    }
    ck_call call;
    caskit__call_begin(&call, counters->client);
    addition self = {.counters = counters, .call = &call, .name = name};
    return caskit__call_end(&call, prepare(&self, (uint32_t)shards), error);
}
