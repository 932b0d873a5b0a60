/* The stored forms of a base and a shard: docs/formats/shardcounter.md. */
#include "base.h"

#include <caskit-private/checks.h>
#include <caskit-private/codec.h>

#include <inttypes.h>
#include <stdio.h>

enum {
    FIELD_COUNT = 7, /* A name may follow these. */
    LOST_BITS = CASKIT_SHARDCOUNTER_LOST_SHARD | CASKIT_SHARDCOUNTER_LOST_BASE,
    BLANK_BIT = 4,
    KEPT_BIT = 8,
    /* The own mark of a blank base follows the bits. */
    OWN_MARK_SHIFT = 4,
};

#define RETIRED_BIT (UINT64_C(1) << 32)
#define MAX_STORED_TIME_MS (UINT64_C(1) << 54)

const ck_kind caskit__counter_kind = {.name = "count", .format = 1};

size_t caskit__slots_read(ck_reader *reader, base_slot slots[CASKIT_SHARDCOUNTER_MAX_SHARDS]) {
    size_t numbers = caskit__read_array(reader, 2 * (size_t)CASKIT_SHARDCOUNTER_MAX_SHARDS);
    caskit__read_require(reader, numbers % 2 == 0);
    for (size_t i = 0; i < numbers / 2; i++) {
        base_slot *slot = &slots[i];
        uint64_t mark = caskit__read_uint(reader, RETIRED_BIT | UINT32_MAX);
        slot->mark = (uint32_t)mark;
        slot->retired = (mark & RETIRED_BIT) != 0;
        slot->reading = caskit__read_int(reader);
        int64_t most = slot->mark ? SHARD_READ_LIMIT : 0;
        caskit__read_require(reader, slot->reading >= -most && slot->reading <= most);
    }
    return numbers / 2;
}

bool caskit__base_decode(counter_base *base, caskit_bytes body, caskit_bytes *name) {
    ck_reader reader = caskit__reader(body);
    size_t fields = caskit__read_array(&reader, FIELD_COUNT + 1);
    caskit__read_require(&reader, fields >= FIELD_COUNT);
    uint64_t bits = caskit__read_uint(&reader, (UINT64_C(1) << (32 + OWN_MARK_SHIFT)) - 1);
    *base = (counter_base){
        .blank = (bits & BLANK_BIT) != 0,
        .kept = (bits & KEPT_BIT) != 0,
        .own_mark = (uint32_t)(bits >> OWN_MARK_SHIFT),
        .lost = (uint32_t)(bits & LOST_BITS),
    };
    base->epoch = caskit__read_uint(&reader, MAX_SEQUENCE);
    base->n = caskit__read_uint(&reader, MAX_SEQUENCE);
    base->seed = caskit__read_int(&reader);
    base->counted = caskit__read_int(&reader);
    base->expires_at_ms = (int64_t)caskit__read_uint(&reader, MAX_STORED_TIME_MS);
    base->shard_count = caskit__slots_read(&reader, base->slots);
    caskit__read_require(&reader, base->blank || (base->shard_count > 0 && base->own_mark == 0));
    *name = fields > FIELD_COUNT ? caskit__read_bytes(&reader, CASKIT_MAX_NAME_SIZE)
                                 : (caskit_bytes){0};
    int64_t total;
    caskit__read_require(&reader, !__builtin_add_overflow(base->seed, base->counted, &total));
    return caskit__read_complete(&reader);
}

void caskit__base_encode(ck_buffer *out, const counter_base *base, caskit_bytes name) {
    caskit__pack_array(out, name.data ? FIELD_COUNT + 1 : FIELD_COUNT);
    caskit__pack_uint(out, base->lost | (base->blank ? BLANK_BIT : 0U) |
                               (base->kept ? KEPT_BIT : 0U) |
                               (uint64_t)base->own_mark << OWN_MARK_SHIFT);
    caskit__pack_uint(out, base->epoch);
    caskit__pack_uint(out, base->n);
    caskit__pack_int(out, base->seed);
    caskit__pack_int(out, base->counted);
    caskit__pack_int(out, base->expires_at_ms);
    caskit__pack_array(out, 2 * base->shard_count);
    for (size_t i = 0; i < base->shard_count; i++) {
        caskit__pack_uint(out, base->slots[i].mark | (base->slots[i].retired ? RETIRED_BIT : 0));
        caskit__pack_int(out, base->slots[i].reading);
    }
    if (name.data) {
        caskit__pack_bytes(out, name);
    }
}

caskit_bytes caskit__shard_placeholder(void) {
    /* [1, "shard"] */
    return caskit_str("\x92\x01\xa5shard");
}

caskit_bytes caskit__shard_encode(int64_t value, char digits[SHARD_DIGITS_SIZE]) {
    (void)snprintf(digits, SHARD_DIGITS_SIZE, "%" PRId64, SHARD_ORIGIN + value);
    return caskit_str(digits);
}

int64_t caskit__shard_value(uint64_t stored) {
    return stored > INT64_MAX ? SHARD_ORIGIN : (int64_t)stored - SHARD_ORIGIN;
}

bool caskit__shard_decode(shard_reading *reading, caskit_bytes stored, uint32_t flags) {
    *reading = (shard_reading){.state = SHARD_PLACEHOLDER, .mark = flags};
    if (caskit__bytes_equal(stored, caskit__shard_placeholder())) {
        return flags != 0;
    }
    /* `decr` pads a number that has become shorter. */
    while (stored.size > 0 && ((const char *)stored.data)[stored.size - 1] == ' ') {
        stored.size--;
    }
    uint64_t number;
    if (!caskit__parse_uint(stored, &number)) {
        return false;
    }
    reading->state = SHARD_NUMBER;
    reading->value = caskit__shard_value(number);
    return flags != 0;
}
