#include "sync/cursor.h"

#include "sync/hex.h"

#include <caskit-private/checks.h>
#include <caskit-private/codec.h>

#include <string.h>

enum {
    FORMAT = 2,
    FIRST_FORMAT = 1,
    /* The witnesses follow these, unless there are none. */
    FIELD_COUNT = 7,
};

void caskit__sweep_request(sweep_state *sweep, uint64_t new_id) {
    /* Starting over at each loss might never reach the last rows. */
    if (sweep->after.data) {
        sweep->again = true;
    } else {
        *sweep = (sweep_state){.id = new_id};
    }
}

void caskit__sweep_advance(sweep_state *sweep, const caskit_bytes *last, uint64_t new_id) {
    if (last) {
        sweep->after = *last;
    } else {
        *sweep = (sweep_state){.id = sweep->again ? new_id : 0};
    }
}

bool caskit__sweep_at_same_place(const sweep_state *a, const sweep_state *b) {
    return a->id == b->id && !a->after.data == !b->after.data &&
           (!a->after.data || caskit__bytes_equal(a->after, b->after));
}

bool caskit__cursor_decode(sync_cursor *cursor, caskit_bytes text, ck_buffer *unpacked) {
    *cursor = (sync_cursor){0};
    caskit__buffer_clear(unpacked);
    if (text.size == 0) {
        return true;
    }
    unsigned char *bytes = caskit__buffer_extend(unpacked, (text.size + 1) / 2);
    if (!bytes || !caskit__hex_decode(bytes, text)) {
        return false;
    }
    ck_reader reader = caskit__reader(caskit__buffer_bytes(unpacked));
    size_t fields = caskit__read_array(&reader, FIELD_COUNT + 1);
    caskit__read_require(&reader, fields >= FIELD_COUNT);
    uint64_t format = caskit__read_uint(&reader, FORMAT);
    caskit__read_require(&reader, format >= FIRST_FORMAT);
    cursor->version = caskit__read_uint(&reader, UINT64_MAX);
    cursor->family = caskit__read_uint(&reader, UINT64_MAX);
    cursor->sweep.id = caskit__read_uint(&reader, UINT64_MAX);
    cursor->sweep.again = caskit__read_uint(&reader, 1) == 1;
    if (!caskit__read_nil(&reader)) {
        caskit__read_require(&reader, cursor->sweep.id != 0);
        cursor->sweep.after = caskit__read_bytes(&reader, SIZE_MAX);
    }
    caskit__read_tuple(&reader, 2 * (size_t)FEED_KEYS);
    for (size_t i = 0; i < FEED_KEYS; i++) {
        cursor->positions[i].origin = caskit__read_uint(&reader, UINT64_MAX);
        cursor->positions[i].offset = caskit__read_uint(&reader, UINT64_MAX);
    }
    /* Such a cursor may have passed lost notices without a search. Having no positions starts one.
     */
    if (format == FIRST_FORMAT) {
        memset(cursor->positions, 0, sizeof cursor->positions);
    }
    cursor->witnesses = fields > FIELD_COUNT ? caskit__read_uint(&reader, UINT64_MAX) : 0;
    return caskit__read_complete(&reader);
}

void caskit__cursor_encode(ck_buffer *out, const sync_cursor *cursor) {
    size_t start = out->size;
    caskit__pack_array(out, cursor->witnesses ? FIELD_COUNT + 1 : FIELD_COUNT);
    caskit__pack_uint(out, FORMAT);
    caskit__pack_uint(out, cursor->version);
    caskit__pack_uint(out, cursor->family);
    caskit__pack_uint(out, cursor->sweep.id);
    caskit__pack_uint(out, cursor->sweep.again);
    if (cursor->sweep.after.data) {
        caskit__pack_bytes(out, cursor->sweep.after);
    } else {
        caskit__pack_nil(out);
    }
    caskit__pack_array(out, 2 * (size_t)FEED_KEYS);
    for (size_t i = 0; i < FEED_KEYS; i++) {
        caskit__pack_uint(out, cursor->positions[i].origin);
        caskit__pack_uint(out, cursor->positions[i].offset);
    }
    if (cursor->witnesses) {
        caskit__pack_uint(out, cursor->witnesses);
    }
    caskit__hex_encode_from(out, start);
}
