#include "sync/checkpoint.h"

#include "sync/hex.h"

#include <caskit-private/codec.h>

#include <string.h>

enum {
    FORMAT = 2,
    FIELD_COUNT = 3,
    FIELD_COUNT_WITH_GAPS = 4,
    FIRST_FORMAT = 1,
    FIRST_FIELD_COUNT = 5,
    MARK_BITS = 32,
    MAX_PACKED_SIZE = 32 + 18 * MAX_REMEMBERED_SHARDS,
};

static uint64_t shard_id(size_t index, uint32_t mark) {
    return (uint64_t)index << MARK_BITS | mark;
}

static const taken_shard *find_shard(const counter_checkpoint *checkpoint, uint64_t id) {
    for (size_t i = 0; i < checkpoint->count; i++) {
        if (checkpoint->shards[i].id == id) {
            return &checkpoint->shards[i];
        }
    }
    return NULL;
}

static int64_t gain_of(const counter_checkpoint *checkpoint, const counter_base *base,
                       size_t index) {
    const taken_shard *listed = find_shard(checkpoint, shard_id(index, base->slots[index].mark));
    return base->slots[index].reading - (listed ? listed->reading : 0);
}

bool caskit__is_unknown_shard(const counter_checkpoint *checkpoint, const counter_base *base,
                              size_t index) {
    uint32_t mark = base->slots[index].mark;
    return checkpoint->has_gaps && mark != 0 && !find_shard(checkpoint, shard_id(index, mark));
}

bool caskit__checkpoint_is_current(const counter_checkpoint *checkpoint, const counter_base *base,
                                   uint64_t incarnation) {
    bool current = checkpoint->incarnation == incarnation;
    for (size_t i = 0; i < base->shard_count && current; i++) {
        current =
            gain_of(checkpoint, base, i) == 0 && !caskit__is_unknown_shard(checkpoint, base, i);
    }
    return current;
}

bool caskit__checkpoint_lists_later_shards(const counter_checkpoint *checkpoint) {
    bool any = false;
    for (size_t i = 0; i < checkpoint->count; i++) {
        any |= checkpoint->shards[i].id >> MARK_BITS != 0;
    }
    return any;
}

bool caskit__row_total(const counter_row *row, const counter_base *base, int64_t *total) {
    /* The counter may have its total from a row that has since been deleted. But if it has lost a
     * shard, the total may hold adds that would count again should that shard come back. */
    if (!row->exists && base->lost == 0) {
        *total = base->seed + base->counted;
        return true;
    }
    bool fits = true;
    int64_t gain = 0;
    for (size_t i = 0; i < base->shard_count; i++) {
        if (!caskit__is_unknown_shard(&row->checkpoint, base, i)) {
            fits &= !__builtin_add_overflow(gain, gain_of(&row->checkpoint, base, i), &gain);
        }
    }
    return fits && !__builtin_add_overflow(row->total, gain, total);
}

bool caskit__base_seed(counter_base *base, const counter_row *row) {
    int64_t total;
    if (!caskit__row_total(row, base, &total) ||
        __builtin_sub_overflow(total, base->counted, &base->seed)) {
        return false;
    }
    base->n = 0;
    base->lost = 0;
    return base->epoch++ < MAX_SEQUENCE;
}

static void remember(counter_checkpoint *checkpoint, uint64_t id, int64_t reading) {
    bool is_worth_listing = checkpoint->has_gaps ? (uint32_t)id != 0 : reading != 0;
    if (is_worth_listing && checkpoint->count < MAX_REMEMBERED_SHARDS) {
        checkpoint->shards[checkpoint->count++] = (taken_shard){id, reading};
    }
}

static void begin_with_slots(counter_checkpoint *checkpoint, const base_slot *slots, size_t count) {
    checkpoint->count = 0;
    for (size_t i = 0; i < count; i++) {
        remember(checkpoint, shard_id(i, slots[i].mark), slots[i].reading);
    }
}

bool caskit__checkpoint_advance(counter_checkpoint *checkpoint, const counter_base *base,
                                uint64_t incarnation) {
    counter_checkpoint next;
    next.has_gaps = checkpoint->has_gaps;
    begin_with_slots(&next, base->slots, base->shard_count);
    for (size_t i = 0; i < checkpoint->count; i++) {
        const taken_shard *old = &checkpoint->shards[i];
        size_t index = (size_t)(old->id >> MARK_BITS);
        if (index >= base->shard_count || base->slots[index].mark != (uint32_t)old->id) {
            remember(&next, old->id, old->reading);
        }
    }
    size_t size = next.count * sizeof *next.shards;
    bool changed = checkpoint->incarnation != incarnation || checkpoint->count != next.count ||
                   memcmp(checkpoint->shards, next.shards, size) != 0;
    checkpoint->incarnation = incarnation;
    checkpoint->count = next.count;
    memcpy(checkpoint->shards, next.shards, size);
    return changed;
}

/* The first format is a copy of the base, whose slots say what the row had taken of its shards. */
static void read_first_format(ck_reader *reader, counter_checkpoint *checkpoint) {
    base_slot slots[CASKIT_SHARDCOUNTER_MAX_SHARDS];
    caskit__read_int(reader);
    caskit__read_uint(reader, CASKIT_SHARDCOUNTER_MAX_SHARDS);
    begin_with_slots(checkpoint, slots, caskit__slots_read(reader, slots));
}

static void read_shards(ck_reader *reader, counter_checkpoint *checkpoint) {
    size_t numbers = caskit__read_array(reader, 2 * (size_t)MAX_REMEMBERED_SHARDS);
    caskit__read_require(reader, numbers % 2 == 0);
    for (size_t i = 0; i < numbers / 2; i++) {
        uint64_t id =
            caskit__read_uint(reader, shard_id(CASKIT_SHARDCOUNTER_MAX_SHARDS - 1, UINT32_MAX));
        int64_t reading = caskit__read_int(reader);
        caskit__read_require(reader, (uint32_t)id != 0 && reading >= -SHARD_READ_LIMIT &&
                                         reading <= SHARD_READ_LIMIT);
        remember(checkpoint, id, reading);
    }
}

bool caskit__checkpoint_decode(counter_checkpoint *checkpoint, caskit_bytes text) {
    checkpoint->incarnation = 0;
    checkpoint->has_gaps = false;
    checkpoint->count = 0;
    unsigned char packed[MAX_PACKED_SIZE];
    if (text.size == 0 || text.size > 2 * sizeof packed || !caskit__hex_decode(packed, text)) {
        return text.size == 0;
    }
    ck_reader reader = caskit__reader((caskit_bytes){packed, text.size / 2});
    size_t fields = caskit__read_array(&reader, FIRST_FIELD_COUNT);
    uint64_t format = caskit__read_uint(&reader, FORMAT);
    checkpoint->incarnation = caskit__read_uint(&reader, UINT64_MAX);
    checkpoint->has_gaps = fields > FIELD_COUNT;
    if (format == FIRST_FORMAT && fields == FIRST_FIELD_COUNT) {
        read_first_format(&reader, checkpoint);
    } else {
        caskit__read_require(&reader, format == FORMAT && (fields == FIELD_COUNT ||
                                                           fields == FIELD_COUNT_WITH_GAPS));
        read_shards(&reader, checkpoint);
        caskit__read_require(&reader, !checkpoint->has_gaps || caskit__read_uint(&reader, 1) == 1);
    }
    return caskit__read_complete(&reader);
}

void caskit__checkpoint_encode(ck_buffer *out, const counter_checkpoint *checkpoint) {
    size_t start = out->size;
    caskit__pack_array(out, checkpoint->has_gaps ? FIELD_COUNT_WITH_GAPS : FIELD_COUNT);
    caskit__pack_uint(out, FORMAT);
    caskit__pack_uint(out, checkpoint->incarnation);
    caskit__pack_array(out, 2 * checkpoint->count);
    for (size_t i = 0; i < checkpoint->count; i++) {
        caskit__pack_uint(out, checkpoint->shards[i].id);
        caskit__pack_int(out, checkpoint->shards[i].reading);
    }
    if (checkpoint->has_gaps) {
        caskit__pack_uint(out, 1);
    }
    caskit__hex_encode_from(out, start);
}
