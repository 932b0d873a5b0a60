#include "sync/checkpoint.h"

#include "sync/hex.h"

#include <caskit-private/checks.h>
#include <caskit-private/codec.h>

#include <string.h>

enum {
    FORMAT = 1,
    FIELD_COUNT = 5,
    MAX_PACKED_SIZE = 32 + 14 * CASKIT_SHARDCOUNTER_MAX_SHARDS,
};

/* Seeding clears the flag, and leaves an odd epoch in its place. */
static bool may_hold_survivors(const counter_base *base) {
    return (base->lost & CASKIT_SHARDCOUNTER_LOST_BASE) != 0 || base->epoch % 2 == 1;
}

static bool gain_of_shards(const counter_checkpoint *taken, const counter_base *base,
                           int64_t *gain) {
    bool fits = true;
    *gain = 0;
    for (size_t i = 0; i < base->shard_count; i++) {
        const base_slot *slot = &base->slots[i];
        int64_t before = taken->slots[i].mark == slot->mark ? taken->slots[i].reading : 0;
        fits &= !__builtin_add_overflow(*gain, slot->reading - before, gain);
    }
    return fits;
}

/*
 * `counted` has every add that a base has merged, also of shards that were lost since, and no seed.
 * But it lacks what a surviving shard held when the base took it over. A row may have part of that,
 * which only the shard's own reading shows. A base meets survivors only in new slots.
 */
static bool gain_of(const counter_row *row, const counter_base *base, uint64_t incarnation,
                    int64_t *gain) {
    const counter_checkpoint *taken = &row->checkpoint;
    bool same = taken->incarnation == incarnation;
    if (!row->exists) {
        *gain = base->seed + base->counted;
        return true;
    }
    if (may_hold_survivors(base) && (!same || base->shard_count > taken->listed)) {
        return gain_of_shards(taken, base, gain);
    }
    return !__builtin_sub_overflow(base->counted, same ? taken->counted : 0, gain);
}

bool caskit__row_advance(counter_row *row, const counter_base *base, uint64_t incarnation) {
    int64_t gain;
    if (!gain_of(row, base, incarnation, &gain) ||
        __builtin_add_overflow(row->total, gain, &row->total)) {
        return false;
    }
    counter_checkpoint *taken = &row->checkpoint;
    row->exists = true;
    taken->incarnation = incarnation;
    taken->counted = base->counted;
    taken->listed = base->shard_count;
    taken->slot_count = CK_MAX(taken->slot_count, base->shard_count);
    memcpy(taken->slots, base->slots, base->shard_count * sizeof *base->slots);
    return true;
}

bool caskit__base_seed(counter_base *base, uint64_t incarnation, const counter_row *row) {
    counter_row advanced = *row;
    if (!caskit__row_advance(&advanced, base, incarnation) ||
        __builtin_sub_overflow(advanced.total, base->counted, &base->seed)) {
        return false;
    }
    base->epoch += may_hold_survivors(base) && base->epoch % 2 == 0 ? 1 : 2;
    base->n = 0;
    base->lost = 0;
    return base->epoch <= MAX_SEQUENCE;
}

bool caskit__checkpoint_decode(counter_checkpoint *checkpoint, caskit_bytes text) {
    *checkpoint = (counter_checkpoint){0};
    unsigned char packed[MAX_PACKED_SIZE];
    if (text.size == 0 || text.size > 2 * sizeof packed || !caskit__hex_decode(packed, text)) {
        return text.size == 0;
    }
    ck_reader reader = caskit__reader((caskit_bytes){packed, text.size / 2});
    caskit__read_tuple(&reader, FIELD_COUNT);
    caskit__read_require(&reader, caskit__read_uint(&reader, UINT64_MAX) == FORMAT);
    checkpoint->incarnation = caskit__read_uint(&reader, UINT64_MAX);
    checkpoint->counted = caskit__read_int(&reader);
    checkpoint->listed = caskit__read_uint(&reader, CASKIT_SHARDCOUNTER_MAX_SHARDS);
    checkpoint->slot_count = caskit__slots_read(&reader, checkpoint->slots);
    return caskit__read_complete(&reader);
}

void caskit__checkpoint_encode(ck_buffer *out, const counter_checkpoint *checkpoint) {
    size_t start = out->size;
    caskit__pack_array(out, FIELD_COUNT);
    caskit__pack_uint(out, FORMAT);
    caskit__pack_uint(out, checkpoint->incarnation);
    caskit__pack_int(out, checkpoint->counted);
    caskit__pack_uint(out, checkpoint->listed);
    caskit__slots_pack(out, checkpoint->slots, checkpoint->slot_count);
    caskit__hex_encode_from(out, start);
}
