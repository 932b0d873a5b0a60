#include "sequence.h"

#include <caskit-private/checks.h>
#include <caskit-private/codec.h>

#include <inttypes.h>

enum {
    FIELD_COUNT = 4,
    FULL_SHIFT = 20,
    JSON_SHIFT = 12,
};

bool caskit__sequence_decode(id_sequence *sequence, caskit_bytes body) {
    ck_reader reader = caskit__reader(body);
    caskit__read_tuple(&reader, FIELD_COUNT);
    uint64_t bits = caskit__read_uint(&reader, FULL_BITS);
    sequence->settings = (id_settings){bits, caskit__read_uint(&reader, CASKIT_IDGEN_MAX_SKEW_MS)};
    id_span *unused = &sequence->unused;
    unused->next = caskit__read_uint(&reader, UINT64_C(1) << bits);
    unused->end = caskit__read_uint(&reader, UINT64_C(1) << bits);
    return caskit__read_complete(&reader) && (bits == FULL_BITS || bits == JSON_BITS) &&
           (sequence->settings.max_skew_ms != 0 ? unused->end == 0
                                                : unused->next > 0 && unused->next <= unused->end);
}

void caskit__sequence_encode(ck_buffer *out, const id_sequence *sequence) {
    caskit__pack_array(out, FIELD_COUNT);
    caskit__pack_uint(out, sequence->settings.bits);
    caskit__pack_uint(out, sequence->settings.max_skew_ms);
    caskit__pack_uint(out, sequence->unused.next);
    caskit__pack_uint(out, sequence->unused.end);
}

caskit_status caskit__sequence_load(id_sequence *sequence, const ck_value *value,
                                    caskit_error *error) {
    if (value->exists && !caskit__sequence_decode(sequence, value->body)) {
        return CK_FAIL(error, CASKIT_CORRUPT_VALUE, "the stored ID sequence is damaged");
    }
    return CASKIT_OK;
}

caskit_status caskit__sequence_check(const id_settings *stored, const id_settings *ours,
                                     caskit_error *error) {
    if ((stored->max_skew_ms == 0) != (ours->max_skew_ms == 0)) {
        return CK_FAIL(error, CASKIT_MISMATCH, "the name is in use with the %s guard",
                       stored->max_skew_ms == 0 ? "durable" : "clock");
    }
    if (stored->bits != ours->bits) {
        return CK_FAIL(error, CASKIT_MISMATCH, "the name is in use for IDs of %" PRIu64 " bits",
                       stored->bits);
    }
    if (stored->max_skew_ms != ours->max_skew_ms) {
        return CK_FAIL(error, CASKIT_MISMATCH,
                       "the name is in use with a greatest clock skew of %" PRIu64 " ms",
                       stored->max_skew_ms);
    }
    return CASKIT_OK;
}

unsigned caskit__sequence_shift(uint64_t bits) {
    return bits == JSON_BITS ? JSON_SHIFT : FULL_SHIFT;
}

int64_t caskit__sequence_time_ms(uint64_t id, uint64_t bits) {
    return CASKIT_IDGEN_EPOCH_MS + (int64_t)(id >> caskit__sequence_shift(bits));
}

id_span caskit__span_cut(id_span *span, id_demand demand) {
    uint64_t first = CK_MAX(span->next, demand.least);
    if (first + demand.spare >= span->end) {
        return (id_span){0};
    }
    span->next = first + CK_MIN(demand.count, span->end - first);
    return (id_span){first, span->next};
}

/*
 * No block ends more than one skew ahead of its taker's clock, and that clock was at most one skew
 * ahead of ours. So two skews from now is above every ID that a lost sequence gave.
 */
caskit_status caskit__sequence_cut_by_clock(id_sequence *sequence, id_demand demand, int64_t now_ms,
                                            id_span *block, uint64_t *wait_ms,
                                            caskit_error *error) {
    uint64_t bits = sequence->settings.bits;
    uint64_t skew_ms = sequence->settings.max_skew_ms;
    unsigned shift = caskit__sequence_shift(bits);
    if (now_ms < CASKIT_IDGEN_EPOCH_MS) {
        return CK_FAIL(error, CASKIT_OVER_LIMIT, "this host's clock is before the year 2025");
    }
    uint64_t tick = (uint64_t)(now_ms - CASKIT_IDGEN_EPOCH_MS);
    if (tick + 2 * skew_ms >= UINT64_C(1) << (bits - shift)) {
        return CK_FAIL(error, CASKIT_OVER_LIMIT,
                       "this host's clock is past the last day for IDs of %" PRIu64 " bits", bits);
    }
    if (sequence->unused.next == 0) {
        sequence->unused.next = (tick + 2 * skew_ms) << shift;
    }
    id_span room = {CK_MAX(sequence->unused.next, tick << shift), (tick + skew_ms) << shift};
    *block = caskit__span_cut(&room, demand);
    *wait_ms = 0;
    if (block->end != 0) {
        sequence->unused.next = block->end;
        return CASKIT_OK;
    }
    uint64_t first = CK_MAX(room.next, demand.least);
    uint64_t lead_ms = (first >> shift) - tick;
    if (lead_ms > 3 * skew_ms) {
        return CK_FAIL(error, CASKIT_MISMATCH,
                       "IDs are %" PRIu64 " ms ahead of this host's clock: clocks differ by more "
                       "than the %" PRIu64 " ms allowed; if a wrong clock made them, correct it "
                       "and give all hosts a clock offset",
                       lead_ms, skew_ms);
    }
    *wait_ms = ((first + demand.spare) >> shift) - tick - skew_ms + 1;
    return CASKIT_OK;
}
