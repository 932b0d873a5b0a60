#include "glance.h"

#include "counter_keys.h"

#include <caskit-private/clock.h>
#include <caskit-private/update.h>

#include <stdlib.h>
#include <string.h>

enum {
    /* Enough for a shard, and for a base with few of them. */
    USUAL_VALUE_SIZE = 112
};

static void lay_out(glance *self, const caskit_shardcounter *counters, const caskit_bytes *names,
                    size_t first, size_t end) {
    ck_key *keys = (ck_key *)(self->items + self->item_count);
    for (size_t i = first, at = 0; i < end; i++) {
        if (!is_wanted(self->request, i)) {
            continue;
        }
        const ck_key *base = &keys[at];
        counter_key(&keys[at++], counters, names[i]);
        for (size_t shard = 0; shard < self->shards[i]; shard++, at++) {
            shard_key(&keys[at], base, shard);
        }
    }
    for (size_t at = 0; at < self->item_count; at++) {
        self->items[at].key = &keys[at];
        self->items[at].value = caskit__arena_buffer(&self->values, at);
    }
}

bool caskit__glance_read(glance *self, caskit_shardcounter *counters, ck_call *call,
                         const reconcile_request *request, const caskit_bytes *names, size_t first,
                         size_t end) {
    *self = (glance){.call = call, .request = request, .now_ms = caskit__wall_ms(call->client)};
    /* A merged total needs shard 0 only to show whether a missing base was lost. */
    bool is_live = request->goal != GOAL_MERGED;
    memset(self->shards + first, (int)CK_MAX(request->shards, 1), end - first);
    route_table *routes = caskit__process_local_find(&counters->routes, call->client);
    if (routes && is_live) {
        caskit__route_recall(routes, names + first, end - first, self->shards + first);
    }
    size_t item_count = 0;
    for (size_t i = first; i < end; i++) {
        item_count += is_wanted(request, i) ? 1U + self->shards[i] : 0;
    }
    self->items = malloc(CK_MAX(item_count, 1) * (sizeof(ck_item) + sizeof(ck_key)));
    if (!self->items || !caskit__arena_begin(&self->values, item_count, USUAL_VALUE_SIZE)) {
        return false;
    }
    self->item_count = item_count;
    lay_out(self, counters, names, first, end);
    /* A silent server must not take the time that the other counters need to go on. */
    if (caskit__members(call->client).count > 1) {
        caskit__call_set_aside(call, caskit__call_left_us(call) / 2);
    }
    caskit__read(call, self->items, item_count);
    caskit__call_take_back(call);
    return true;
}

static bool open_base(const glance *self, const ck_item *item, counter_work *work) {
    ck_value value;
    if (caskit__value_open(self->call, item, &caskit__counter_kind, &value) != CASKIT_OK) {
        return false;
    }
    work->incarnation = value.incarnation;
    work->version = value.version;
    if (!value.exists) {
        work->base = (counter_base){.blank = true};
        return true;
    }
    return caskit__base_decode(&work->base, value.body, &(caskit_bytes){0});
}

/* Changes the base only if its shards are all there as it lists them. */
static bool fold_listed_shards(counter_base *base, const ck_item *items, size_t count) {
    shard_reading readings[CASKIT_SHARDCOUNTER_MAX_SHARDS];
    bool listed = base->shard_count <= count;
    int64_t counted = base->counted;
    for (size_t i = 0; i < base->shard_count && listed; i++) {
        const ck_item *item = &items[i];
        shard_reading *reading = &readings[i];
        listed =
            item->status == CASKIT_OK && item->found &&
            caskit__shard_decode(reading, caskit__buffer_bytes(&item->value), item->flags) &&
            reading->state == SHARD_NUMBER && reading->mark == base->slots[i].mark &&
            !base->slots[i].retired && llabs(reading->value) <= SHARD_READ_LIMIT &&
            !__builtin_add_overflow(counted, reading->value - base->slots[i].reading, &counted);
    }
    return listed && !__builtin_add_overflow(counted, base->seed, &counted) &&
           caskit__base_fold(base, readings);
}

void caskit__glance_take(glance *self, size_t index, counter_work *work) {
    const ck_item *items = &self->items[self->next];
    self->next += 1U + self->shards[index];
    const reconcile_request *request = self->request;
    counter_base *base = &work->base;
    bool prepares = request->goal == GOAL_PREPARE;
    bool merged = request->goal == GOAL_MERGED;
    work->stage = TO_READ_BASE;
    if (!open_base(self, items, work)) {
        return;
    }
    work->stage = prepares ? TO_READ_BASE : TO_READ_SHARDS;
    if (base->blank) {
        if ((merged || request->shallow) && items[1].status == CASKIT_OK && !items[1].found) {
            work->stage = FAILED;
        }
    } else if (caskit__base_expired(base, self->now_ms) ||
               (prepares && (base->expires_at_ms != 0 || base->shard_count < request->shards))) {
        return;
    } else if (merged ? caskit__base_shards_in_use(base) == base->shard_count &&
                            !base->slots[0].retired
                      : fold_listed_shards(base, items + 1, self->shards[index])) {
        work->stage = ANSWERED;
    }
}

void caskit__glance_free(glance *self) {
    caskit__items_free(self->items, self->item_count);
    caskit__arena_free(&self->values);
    free(self->items);
}
