#include "stages.h"

#include <caskit-private/checks.h>

/* Each lifetime of one stored value has a deadline, and so an incarnation, of its own. */
static uint64_t incarnation_of(const counter_base *base, uint64_t value_incarnation) {
    uint64_t incarnation = value_incarnation + (uint64_t)base->expires_at_ms;
    return incarnation ? incarnation : 1;
}

caskit_shardcounter_total caskit__merged_total(const counter_base *base,
                                               uint64_t value_incarnation) {
    return (caskit_shardcounter_total){
        .struct_size = sizeof(caskit_shardcounter_total),
        .status = base->lost ? CASKIT_STATE_LOST : CASKIT_OK,
        .lost = base->lost,
        .total = base->seed + base->counted,
        .epoch = base->epoch,
        .n = base->n,
        .incarnation = value_incarnation ? incarnation_of(base, value_incarnation) : 0,
        .shards = caskit__base_shards_in_use(base),
        .expires_at_ms = base->expires_at_ms,
    };
}

static bool plan_get(counter_work *work, bool live) {
    counter_base *base = &work->base;
    uint32_t known_loss = base->lost;
    bool fits = caskit__base_settle(base, work->shards.readings, work->shards.count) &&
                (!live || caskit__base_fold(base, work->shards.readings));
    /* A counter that was created between the two reads looks just like one without its base, and
     * one that was deleted or began a new lifetime like one without its shards. */
    work->stage = (base->lost & ~known_loss) != 0 ? TO_CONFIRM : ANSWERED;
    return fits;
}

/* A new shard stays unmerged while it is unknown to its row. checkpoint.h has the reason. */
static bool settle_and_fold(counter_work *work, int64_t *unmerged) {
    counter_base *base = &work->base;
    bool fits = caskit__base_settle(base, work->shards.readings, work->shards.count);
    shard_reading readings[CASKIT_SHARDCOUNTER_MAX_SHARDS];
    *unmerged = 0;
    for (size_t i = 0; i < base->shard_count; i++) {
        readings[i] = work->shards.readings[i];
        if (work->order && base->slots[i].reading == 0 &&
            caskit__is_unknown_shard(&work->order->row->checkpoint, base, i)) {
            fits &= !__builtin_add_overflow(*unmerged, readings[i].value, unmerged);
            readings[i].value = 0;
        }
    }
    return fits && caskit__base_fold(base, readings);
}

static bool plan_merge(counter_work *work) {
    /* Survivors count only if they are found after the new base exists: an `add` can land late. */
    if (work->incarnation == 0) {
        work->creates = true;
        work->stage = TO_READ_BASE;
        return true;
    }
    work->stage = TO_COMMIT;
    return settle_and_fold(work, &(int64_t){0}) && work->base.n++ < MAX_SEQUENCE;
}

static bool plan_build(counter_work *work, const reconcile_request *request) {
    counter_base *base = &work->base;
    const shard_run *run = &work->shards;
    if (caskit__shards_any(run, run->wanted, SHARD_MISSING) ||
        caskit__shards_any(run, run->count, SHARD_STALE)) {
        work->stage = TO_RETRY;
        return true;
    }
    bool restores = request->goal == GOAL_RESTORE && base->epoch < request->seed.epoch;
    bool writes = restores || !caskit__base_lists(base, run->readings, run->count);
    work->stage = writes ? TO_COMMIT : TO_ACTIVATE;
    work->must_recheck = request->goal == GOAL_RESTORE &&
                         (writes || caskit__shards_any(run, run->count, SHARD_PLACEHOLDER));
    return caskit__base_settle(base, run->readings, run->count) &&
           (!restores || caskit__base_restore(base, run->readings, &request->seed,
                                              incarnation_of(base, work->incarnation)));
}

/* Once a lost shard is flagged, every slot counts as a shard. A key that is yet to be searched must
 * not become one, or the counter would outgrow `max_shards`. */
static bool loss_must_wait(const counter_work *work, uint32_t known_loss) {
    const counter_base *base = &work->base;
    return (base->lost & ~known_loss & CASKIT_SHARDCOUNTER_LOST_SHARD) != 0 &&
           base->slots[base->shard_count - 1].mark == 0;
}

/* Another incarnation or epoch may owe its total to a newer row than ours. A counter that lacks a
 * shard has to be prepared again. */
static bool may_seed(const counter_work *work) {
    const counter_base *base = &work->base;
    return work->incarnation != 0 && !base->blank &&
           incarnation_of(base, work->incarnation) == work->order->incarnation &&
           base->epoch == work->order->epoch &&
           !caskit__shards_any(&work->shards, caskit__base_shards_in_use(base), SHARD_MISSING);
}

static bool plan_seed(counter_work *work) {
    work->stage = TO_COMMIT;
    return settle_and_fold(work, &work->unmerged) &&
           caskit__base_seed(&work->base, work->order->row) &&
           !__builtin_add_overflow(work->base.seed + work->base.counted, work->unmerged,
                                   &(int64_t){0});
}

/* The first commit deletes the counter. Its keys are removed afterwards, unless it is in use again.
 */
static bool plan_delete(counter_work *work) {
    counter_base *base = &work->base;
    if (work->incarnation == 0) {
        return plan_merge(work);
    }
    if (caskit__base_is_vacant(base, work->shards.readings)) {
        work->has_deleted = true;
        work->stage = TO_REMOVE_SHARDS;
        return true;
    }
    work->stage = TO_COMMIT;
    bool fits = settle_and_fold(work, &(int64_t){0});
    if (work->has_deleted) {
        return fits;
    }
    caskit__base_delete(base);
    work->renews = true;
    return true;
}

caskit_status caskit__counter_plan(counter_work *work, const reconcile_request *request,
                                   caskit_error *error) {
    bool fits;
    work->renews = caskit__base_must_renew(&work->base, work->shards.readings);
    if (work->shards.wanted > 0) {
        uint32_t known_loss = work->base.lost;
        fits = plan_build(work, request);
        if (loss_must_wait(work, known_loss)) {
            return CK_FAIL(error, CASKIT_UNAVAILABLE,
                           "key %s: a shard was lost, and replacing it needs a server that is down",
                           work->key.text);
        }
    } else if (request->goal == GOAL_SEED) {
        if (!may_seed(work)) {
            return CASKIT_NOT_FOUND;
        }
        fits = plan_seed(work);
    } else if (work->base.blank
                   ? !caskit__shards_any(&work->shards, work->shards.count, SHARD_NUMBER)
                   : request->goal != GOAL_DELETE &&
                         caskit__base_is_vacant(&work->base, work->shards.readings)) {
        return CASKIT_NOT_FOUND;
    } else if (request->goal == GOAL_DELETE) {
        fits = plan_delete(work);
    } else {
        fits = request->goal == GOAL_MERGE ? plan_merge(work)
                                           : plan_get(work, request->goal == GOAL_GET);
    }
    return fits ? CASKIT_OK
                : CK_FAIL(error, CASKIT_OVER_LIMIT, "key %s: the total does not fit 64 bits",
                          work->key.text);
}
