/* Merged totals, which one wait can read. */
#include "reconcile.h"

#include <caskit-private/clock.h>

#include <stdlib.h>

/* Each base is read with its shard 0, which shows whether a missing base was lost. */
typedef struct merged_read {
    ck_key keys[2 * MERGED_CHUNK];
    ck_item items[2 * MERGED_CHUNK];
    /* Counters that have a shard and no settled base, or keys yet to be searched for shards. */
    bool is_suspect[MERGED_CHUNK];
} merged_read;

static caskit_status open_base(ck_call *call, const ck_item *item, counter_base *base,
                               uint64_t *incarnation) {
    ck_value value;
    CK_TRY(caskit__value_open(call, item, &caskit__counter_kind, &value));
    *incarnation = value.incarnation;
    *base = (counter_base){.blank = true};
    if (value.exists && !caskit__base_decode(base, value.body, &(caskit_bytes){0})) {
        return caskit__key_fault(call, item->key, CASKIT_CORRUPT_VALUE, DAMAGED_BASE);
    }
    return caskit__base_expired(base, caskit__wall_ms(call->client)) ? CASKIT_NOT_FOUND : CASKIT_OK;
}

/* Returns whether it takes a reconciliation to tell. */
static bool answer(ck_call *call, const ck_item items[2], caskit_shardcounter_total *total,
                   caskit_error *worst) {
    counter_base base;
    uint64_t incarnation;
    caskit_status status = open_base(call, &items[0], &base, &incarnation);
    if (status == CASKIT_OK && !base.blank &&
        caskit__base_shards_in_use(&base) < base.shard_count) {
        return true;
    }
    if (status == CASKIT_OK && !base.blank) {
        *total = caskit__merged_total(&base, incarnation);
        caskit__note_loss(worst, items[0].key, base.lost);
        return false;
    }
    if (status == CASKIT_OK && items[1].status != CASKIT_OK) {
        status = items[1].status;
    }
    *total = (caskit_shardcounter_total){.status = status == CASKIT_OK ? CASKIT_NOT_FOUND : status};
    caskit__note_status(worst, status, call->error.message);
    return status == CASKIT_OK && items[1].found;
}

caskit_status caskit__read_merged(caskit_shardcounter *counters, ck_call *call,
                                  const caskit_bytes *names, size_t count,
                                  caskit_shardcounter_total *totals) {
    merged_read *read = malloc(sizeof *read);
    if (!read) {
        for (size_t i = 0; i < count; i++) {
            totals[i] = (caskit_shardcounter_total){.status = CASKIT_NO_MEMORY};
        }
        return CK_NO_MEMORY(&call->error);
    }
    for (size_t i = 0; i < 2 * count; i++) {
        counter_key(&read->keys[i], counters, names[i / 2]);
        if (i % 2 == 1) {
            caskit__key_add_number(&read->keys[i], 0);
        }
        read->items[i] = (ck_item){.key = &read->keys[i]};
    }
    caskit__read(call, read->items, 2 * count);
    caskit_error worst = {0};
    for (size_t i = 0; i < count; i++) {
        read->is_suspect[i] = answer(call, &read->items[2 * i], &totals[i], &worst);
    }
    caskit__items_free(read->items, 2 * count);
    reconcile_request request = {.goal = GOAL_MERGED, .only = read->is_suspect};
    caskit_status status = caskit__reconcile(counters, call, &request, names, count, totals);
    caskit__note_status(&worst, status, call->error.message);
    free(read);
    call->error = worst;
    return worst.status;
}
