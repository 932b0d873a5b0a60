#include "base.h"

#include <caskit-private/checks.h>

#include <string.h>

/* Either all keys of a counter have a TTL or none has, or a shard could outlast its base. */
#define MAX_COLLECTED_LIFETIME_MS (UINT64_C(29) * 86400000)

static bool add_to(int64_t *sum, int64_t delta) {
    return !__builtin_add_overflow(*sum, delta, sum);
}

static bool total_fits(const counter_base *base) {
    int64_t total = base->seed;
    return add_to(&total, base->counted);
}

bool caskit__base_expired(const counter_base *base, int64_t now_ms) {
    return base->expires_at_ms != 0 && now_ms >= base->expires_at_ms;
}

void caskit__base_begin(counter_base *base, int64_t now_ms, uint64_t lifetime_ms) {
    counter_base blank = {
        .blank = true,
        .kept = lifetime_ms > MAX_COLLECTED_LIFETIME_MS,
        .expires_at_ms = lifetime_ms ? now_ms + (int64_t)lifetime_ms : 0,
        .shard_count = base->shard_count,
    };
    for (size_t i = 0; i < base->shard_count; i++) {
        blank.slots[i].mark = base->slots[i].mark;
    }
    *base = blank;
}

size_t caskit__base_shards_in_use(const counter_base *base) {
    size_t count = base->shard_count;
    /* After a loss, an empty slot may be that of the lost shard. */
    while (count > 1 && base->slots[count - 1].mark == 0 &&
           !(base->lost & CASKIT_SHARDCOUNTER_LOST_SHARD)) {
        count--;
    }
    return count;
}

/* The slots to keep: those in use, and those that are still to be searched. */
static size_t slots_needed(const counter_base *base, const shard_reading *readings, size_t count) {
    size_t least = base->blank ? 1 : caskit__base_shards_in_use(base);
    size_t needed = base->blank ? count : base->shard_count;
    while (needed > least && readings[needed - 1].state != SHARD_UNREAD) {
        needed--;
    }
    return needed;
}

bool caskit__base_lists(const counter_base *base, const shard_reading *readings, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const base_slot *slot = &base->slots[i];
        if (slot->mark != readings[i].mark ||
            (slot->retired && slot->reading != readings[i].value)) {
            return false;
        }
    }
    return !base->blank && slots_needed(base, readings, count) == base->shard_count;
}

bool caskit__base_is_vacant(const counter_base *base, const shard_reading *readings) {
    bool vacant = !base->blank && base->epoch == 0 && base->n == 0 && base->slots[0].retired;
    for (size_t i = 0; i < base->shard_count && vacant; i++) {
        const base_slot *slot = &base->slots[i];
        vacant = slot->retired &&
                 (readings[i].state == SHARD_MISSING ||
                  (readings[i].mark == slot->mark && readings[i].value == slot->reading));
    }
    return vacant;
}

bool caskit__base_must_renew(const counter_base *base, const shard_reading *readings) {
    if (base->blank) {
        return base->own_mark != 0 && readings[0].mark != base->own_mark;
    }
    bool all_gone = base->epoch == 0 && base->n == 0;
    for (size_t i = 0; i < base->shard_count; i++) {
        all_gone &= base->slots[i].retired && readings[i].mark != base->slots[i].mark;
    }
    return all_gone;
}

void caskit__base_delete(counter_base *base) {
    base->seed = base->counted = 0;
    base->epoch = base->n = base->lost = 0;
    for (size_t i = 0; i < base->shard_count; i++) {
        base->slots[i].retired = true;
    }
}

bool caskit__base_settle(counter_base *base, const shard_reading *readings, size_t count) {
    base->shard_count = slots_needed(base, readings, count);
    if (base->blank) {
        memset(base->slots, 0, sizeof base->slots);
        base->slots[0].mark = readings[0].mark == base->own_mark ? base->own_mark : 0;
        base->own_mark = 0;
        base->blank = false;
    }
    bool fits = true;
    for (size_t i = 0; i < count; i++) {
        base_slot *slot = &base->slots[i];
        if (slot->mark == readings[i].mark) {
            slot->retired &= slot->reading == readings[i].value;
            continue;
        }
        if (slot->mark != 0 && !slot->retired) {
            base->lost |= CASKIT_SHARDCOUNTER_LOST_SHARD;
        }
        /* A shard is listed before it becomes a number, so this one was in an earlier base. */
        if (readings[i].state == SHARD_NUMBER) {
            base->lost |= CASKIT_SHARDCOUNTER_LOST_BASE;
            fits &= add_to(&base->seed, readings[i].value);
        }
        *slot = (base_slot){.mark = readings[i].mark, .reading = readings[i].value};
        base->shard_count = CK_MAX(base->shard_count, i + 1);
    }
    return fits && total_fits(base);
}

bool caskit__base_fold(counter_base *base, const shard_reading *readings) {
    bool fits = true;
    for (size_t i = 0; i < base->shard_count; i++) {
        fits &= add_to(&base->counted, readings[i].value - base->slots[i].reading);
        base->slots[i].reading = readings[i].value;
    }
    return fits && total_fits(base);
}

bool caskit__base_restore(counter_base *base, const shard_reading *readings,
                          const counter_seed *seed, uint64_t incarnation) {
    bool fits = true;
    if (seed->incarnation == 0) {
        /* Anything that has been merged may be in the seed. */
        fits = !__builtin_sub_overflow(seed->total, base->counted, &base->seed);
    } else if (seed->incarnation != incarnation) {
        base->seed = seed->total;
    }
    /* A seed from this very base is one of its own totals, and no newer than the present one. */
    base->epoch = seed->epoch;
    base->n = 0;
    base->lost = 0;
    return fits && caskit__base_fold(base, readings);
}
