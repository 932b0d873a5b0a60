#include "once_record.h"

#include <caskit-private/codec.h>

enum {
    CLAIM_FIELD_COUNT = 3
};

bool caskit__once_decode(once_record *record, caskit_bytes body) {
    ck_reader reader = caskit__reader(body);
    size_t fields = caskit__read_array(&reader, CLAIM_FIELD_COUNT);
    *record = (once_record){.is_done = fields == 0};
    if (!record->is_done) {
        caskit__read_require(&reader, fields == CLAIM_FIELD_COUNT);
        record->ticket = caskit__read_uint(&reader, UINT64_MAX);
        record->until_ms = (int64_t)caskit__read_uint(&reader, INT64_MAX);
        record->is_inherited = caskit__read_uint(&reader, 1);
    }
    return caskit__read_complete(&reader);
}

void caskit__once_encode(ck_buffer *out, const once_record *record) {
    caskit__pack_array(out, record->is_done ? 0 : CLAIM_FIELD_COUNT);
    if (!record->is_done) {
        caskit__pack_uint(out, record->ticket);
        caskit__pack_int(out, record->until_ms);
        caskit__pack_uint(out, record->is_inherited);
    }
}
