/* The calls that add to one counter at once, or give it more shards. */
#include "base.h"
#include "creation.h"

#include <caskit-private/clock.h>

/* A shard outlasts its counter's deadline, and would take the add without a word. */
static bool may_have_expired(const addition *self) {
    if (self->route.shards == 0) {
        return self->counters->options.lifetime_ms != 0;
    }
    return self->route.expires_at_ms != 0 &&
           caskit__wall_ms(self->counters->client) >= self->route.expires_at_ms;
}

static void watch_heat(addition *self) {
    const caskit_shardcounter *counters = self->counters;
    if (self->shard != 0 || counters->options.shards == counters->options.max_shards) {
        return;
    }
    heat_sample sample = {caskit__monotonic_us(counters->client), self->delta,
                          caskit__shard_value(self->request.number), self->route.shards};
    uint32_t wanted = caskit__route_sample(self->routes, self->hash, &sample, &counters->options);
    if (wanted > 0) {
        /* The add has been applied whatever comes of this. */
        (void)caskit__addition_prepare(self, wanted, false);
    }
}

/* New counters come in runs, in which the first step of a creation goes out with the `incr`.
 * That step does no harm to a counter that exists. */
static caskit_status send_to_unknown_counter(addition *self) {
    ck_call *call = self->call;
    atomic_bool *expects_new = &self->counters->expects_new;
    bool ahead = atomic_load_explicit(expects_new, memory_order_relaxed);
    if (!ahead) {
        caskit_status status = caskit__addition_send(self, 0);
        if (self->request.reply != CK_MISSING) {
            return status;
        }
    }
    atomic_store_explicit(expects_new, caskit__create(self, ahead), memory_order_relaxed);
    return caskit__request_status(call, &self->request, &call->error);
}

static caskit_status add_alone(addition *self) {
    CK_TRY(caskit__addition_begin(self));
    caskit__herald_begin(self->herald, &self->counters->feed, self->call, &self->name, 1,
                         self->route.told_until_us);
    uint32_t least_shards = (uint32_t)self->counters->options.shards;
    bool must_look = may_have_expired(self);
    bool unknown = self->route.shards == 0 && !must_look;
    self->route.shards = CK_MAX(self->route.shards, least_shards);
    if (must_look) {
        CK_TRY(caskit__addition_prepare(self, least_shards, true));
    }
    self->herald->may_create = unknown;
    caskit_status status = unknown ? send_to_unknown_counter(self) : caskit__addition_send(self, 0);
    /* A silent server of the feed may have held the add back. */
    if (status == CASKIT_UNAVAILABLE && self->herald->has_left_time) {
        status = caskit__addition_send(self, 0);
    }
    CK_TRY(caskit__addition_finish(self, status));
    watch_heat(self);
    return CASKIT_OK;
}

caskit_status caskit_shardcounter_add(caskit_shardcounter *counters, caskit_bytes name,
                                      int64_t delta, caskit_error *error) {
    CK_TRY(check_add(counters, name, delta, error));
    ck_call call;
    caskit__call_begin(&call, counters->client);
    herald news;
    news.writer = NULL;
    addition self = {
        .counters = counters, .call = &call, .name = name, .delta = delta, .herald = &news};
    caskit_status status = add_alone(&self);
    caskit__addition_end(&self, status);
    int64_t told_until_us = caskit__herald_end(&news, &call, &name, may_be_applied(status));
    if (told_until_us > self.route.told_until_us) {
        caskit__route_told(self.routes, self.hash, told_until_us);
    }
    return caskit__call_end(&call, status, error);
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
    return caskit__call_end(&call, caskit__addition_prepare(&self, (uint32_t)shards, false), error);
}
