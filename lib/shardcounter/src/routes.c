#include "routes.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#include <stdlib.h>

enum {
    MAX_CREDIT = 8,
    HEAT_WINDOW_US = 1000000,
    /* So many adds pay for a look at the counter, which keeps its keys from eviction too. */
    ADDS_PER_LOOK = 256,
};

static route_entry *place_of(route_table *table, ck_hash name) {
    return &table->entries[name.low % ROUTE_COUNT];
}

static bool is_for(const route_entry *entry, ck_hash name) {
    return entry->name.low == name.low && entry->name.high == name.high;
}

/* NULL if a busier counter keeps the place. */
static route_entry *claim(route_table *table, ck_hash name) {
    route_entry *entry = place_of(table, name);
    if (is_for(entry, name)) {
        entry->credit += entry->credit < MAX_CREDIT;
    } else if (entry->credit == 0) {
        *entry = (route_entry){.name = name};
    } else {
        entry->credit--;
        return NULL;
    }
    return entry;
}

counter_route caskit__route_next(route_table *table, const caskit_client *client, ck_hash name) {
    pthread_mutex_lock(&table->local.mutex);
    /* Processes that add only once must not all pick the same shard. */
    if (table->next_turn == 0) {
        table->next_turn = (uint32_t)caskit__random(client);
    }
    counter_route unknown = {0};
    route_entry *entry = claim(table, name);
    counter_route *route = entry ? &entry->route : &unknown;
    route->turn = route->turn ? route->turn + 1 : ++table->next_turn;
    counter_route next = *route;
    pthread_mutex_unlock(&table->local.mutex);
    return next;
}

void caskit__route_learn(route_table *table, ck_hash name, uint32_t shards, int64_t expires_at_ms) {
    pthread_mutex_lock(&table->local.mutex);
    route_entry *entry = claim(table, name);
    if (entry) {
        entry->route.shards = shards;
        entry->route.expires_at_ms = expires_at_ms;
        table->knows_several_shards |= shards > 1;
    }
    pthread_mutex_unlock(&table->local.mutex);
}

void caskit__route_told(route_table *table, ck_hash name, int64_t until_us) {
    pthread_mutex_lock(&table->local.mutex);
    route_entry *entry = place_of(table, name);
    if (is_for(entry, name)) {
        entry->route.told_until_us = until_us;
    }
    pthread_mutex_unlock(&table->local.mutex);
}

void caskit__route_recall(route_table *table, const caskit_bytes *names, size_t count,
                          uint8_t *shards) {
    pthread_mutex_lock(&table->local.mutex);
    for (size_t i = 0; i < count && table->knows_several_shards; i++) {
        ck_hash name = caskit__hash(names[i]);
        const route_entry *entry = place_of(table, name);
        if (is_for(entry, name) && entry->route.shards > shards[i]) {
            shards[i] = (uint8_t)entry->route.shards;
        }
    }
    pthread_mutex_unlock(&table->local.mutex);
}

/* How far the shard has moved shows the adds of other processes, if theirs are like ours. */
static double adds_per_s(const heat_window *heat, const heat_sample *sample) {
    double moved = (double)llabs(sample->value - heat->first_value);
    double all_adds = heat->magnitude > 0 ? moved * heat->adds / heat->magnitude : 0;
    return CK_MAX(all_adds, heat->adds) * 1e6 / (double)(sample->now_us - heat->opened_at_us);
}

static uint32_t take_sample(heat_window *heat, const heat_sample *sample,
                            const caskit_shardcounter_options *options) {
    heat->adds++;
    heat->magnitude += (double)llabs(sample->delta);
    uint32_t wanted = 0;
    if (heat->open) {
        if (sample->now_us - heat->opened_at_us < HEAT_WINDOW_US) {
            return 0;
        }
        if (sample->shards < options->max_shards &&
            adds_per_s(heat, sample) >= (double)options->hot_adds_per_s) {
            wanted = CK_MIN(2 * sample->shards, (uint32_t)options->max_shards);
        } else if (heat->adds * sample->shards >= ADDS_PER_LOOK) {
            wanted = sample->shards;
        }
    }
    *heat =
        (heat_window){.open = true, .opened_at_us = sample->now_us, .first_value = sample->value};
    return wanted;
}

uint32_t caskit__route_sample(route_table *table, ck_hash name, const heat_sample *sample,
                              const caskit_shardcounter_options *options) {
    pthread_mutex_lock(&table->local.mutex);
    route_entry *entry = place_of(table, name);
    uint32_t wanted = is_for(entry, name) ? take_sample(&entry->heat, sample, options) : 0;
    pthread_mutex_unlock(&table->local.mutex);
    return wanted;
}
