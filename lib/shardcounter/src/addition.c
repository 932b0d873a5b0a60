#include "addition.h"

#include "reconcile.h"

#include <caskit-private/retry.h>

#include <stdlib.h>

/* It fills a zeroed command in place, since copying a new one stalls the processor. */
static void move_by(ck_command *command, const ck_key *key, int64_t delta) {
    command->verb = delta < 0 ? CK_DECR : CK_INCR;
    command->key = key;
    command->delta = (uint64_t)llabs(delta);
}

/* `incr` knows no limit, so an add that went past ours is followed by its opposite. */
static caskit_status enforce_limit(const addition *self) {
    uint64_t number = self->request.number;
    int64_t value = caskit__shard_value(number);
    bool outward = (value < 0) == (self->delta < 0);
    if (llabs(value) <= (outward ? SHARD_ADD_LIMIT : SHARD_READ_LIMIT)) {
        return CASKIT_OK;
    }
    /* Only another program's number lets `decr` stop at 0, or `incr` wrap. */
    if (number < (self->delta < 0 ? 1 : (uint64_t)self->delta)) {
        return caskit__key_fault(self->call, &self->key, CASKIT_OUTCOME_UNKNOWN, FOREIGN_SHARD);
    }
    ck_command opposite = {0};
    move_by(&opposite, &self->key, -self->delta);
    bool undone = caskit__execute(self->call, &opposite, &(ck_answer){0}) == CASKIT_OK;
    return caskit__key_fault(self->call, &self->key,
                             undone ? CASKIT_OVER_LIMIT : CASKIT_OUTCOME_UNKNOWN, FULL_SHARD);
}

ck_request *caskit__addition_request(addition *self, uint32_t later) {
    self->shard = (self->route.turn + later) % self->route.shards;
    counter_key(&self->key, self->counters, self->name);
    caskit__key_add_number(&self->key, self->shard);
    self->request = (ck_request){0};
    move_by(&self->request.command, &self->key, self->delta);
    return &self->request;
}

caskit_status caskit__addition_send(addition *self, uint32_t later) {
    ck_request *request = caskit__addition_request(self, later);
    caskit__execute_heralded(self->call, self->herald, (ck_request_list){request, request});
    return caskit__request_status(self->call, &self->request, &self->call->error);
}

static caskit_status prepare(addition *self, uint32_t shards, bool partial, bool rewrites) {
    reconcile_request request = {
        .goal = GOAL_PREPARE, .shards = shards, .partial = partial, .rewrites = rewrites};
    caskit_shardcounter_total found;
    caskit_status status =
        caskit__reconcile(self->counters, self->call, &request, &self->name, 1, &found);
    if (!has_total(&found)) {
        return status;
    }
    self->route.shards = (uint32_t)found.shards;
    return CASKIT_OK;
}

caskit_status caskit__addition_prepare(addition *self, uint32_t shards, bool partial) {
    return prepare(self, shards, partial, false);
}

caskit_status caskit__addition_finish(addition *self, caskit_status status) {
    for (uint64_t attempt = 0;; attempt++) {
        /* Any shard will do, so one whose server is certainly down is passed over. */
        for (uint32_t later = 1; later < self->route.shards && status == CASKIT_UNAVAILABLE;
             later++) {
            status = caskit__addition_send(self, later);
        }
        CK_TRY(status);
        if (self->request.reply == CK_DONE) {
            return enforce_limit(self);
        }
        /* Only an `incr` that met no number, and so changed nothing, is followed by another. */
        if (attempt > 0) {
            CK_TRY(caskit__call_back_off(self->call, attempt));
        }
        /* The first time, it has most likely met a placeholder, which needs no rewrite. */
        bool rewrites = attempt > 0 && self->request.reply == CK_NOT_NUMERIC;
        CK_TRY(prepare(self, self->route.shards, true, rewrites));
        status = caskit__addition_send(self, 0);
    }
}

/* Takes the room before the add, so that no counter that has changed goes unlisted. */
static caskit_status hold_touch(addition *self) {
    amount_table *touched = caskit__amounts_lock(&self->counters->touched);
    if (!touched) {
        return CK_NO_MEMORY(&self->call->error);
    }
    amount_entry *entry = caskit__amounts_entry(touched, self->name);
    if (entry) {
        entry->holds++;
        self->touched = touched;
    }
    pthread_mutex_unlock(&touched->local.mutex);
    return entry ? CASKIT_OK
                 : CK_FAIL(&self->call->error, CASKIT_OVER_LIMIT,
                           "there is no room for another touched counter; merge them, or raise "
                           "max_touched");
}

caskit_status caskit__addition_begin(addition *self) {
    caskit_shardcounter *counters = self->counters;
    self->routes =
        caskit__process_local_get(&counters->routes, counters->client, sizeof *self->routes);
    if (!self->routes) {
        return CK_NO_MEMORY(&self->call->error);
    }
    self->hash = caskit__hash(self->name);
    self->route = caskit__route_next(self->routes, counters->client, self->hash);
    return counters->options.max_touched == 0 ? CASKIT_OK : hold_touch(self);
}

/* Marks the counter after the add, so that a merge which takes the mark sees the add. */
void caskit__addition_end(addition *self, caskit_status status) {
    if (self->touched) {
        pthread_mutex_lock(&self->touched->local.mutex);
        amount_entry *entry = caskit__amounts_entry(self->touched, self->name);
        entry->holds--;
        entry->amount += may_be_applied(status);
        pthread_mutex_unlock(&self->touched->local.mutex);
    }
}
