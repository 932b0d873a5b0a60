#include "sync/cursor.h"

#include "sync/hex.h"

#include <caskit-private/checks.h>

#include <string.h>

enum {
    FORMAT = 2,
    FIRST_FORMAT = 1,
    /* A cursor ends early if the remaining fields are empty. */
    FIELD_COUNT = 7,
    FIELD_COUNT_WITH_WITNESSES = 8,
    FULL_FIELD_COUNT = 12,
    FIELD_COUNT_WITH_RECOUNTS = 15,
    MAX_MESSAGE_SIZE = sizeof((caskit_error *)0)->message,
};

void caskit__sweep_request(sweep_state *sweep, uint64_t new_id) {
    /* Starting over at each loss might never reach the last rows. */
    if (sweep->after.data || sweep->in_source) {
        sweep->again = true;
    } else {
        *sweep = (sweep_state){.id = new_id};
    }
}

bool caskit__sweep_at_same_place(const sweep_state *a, const sweep_state *b) {
    return a->id == b->id && a->in_source == b->in_source && !a->after.data == !b->after.data &&
           (!a->after.data || caskit__bytes_equal(a->after, b->after));
}

bool caskit__refused_next(ck_reader *list, caskit_bytes *name) {
    if (list->next == list->end) {
        return false;
    }
    *name = caskit__read_bytes(list, CASKIT_MAX_NAME_SIZE);
    return !list->failed;
}

static void read_what_is_lacking(ck_reader *reader, sync_cursor *cursor) {
    cursor->unsearched = caskit__read_bytes(reader, MAX_MESSAGE_SIZE);
    cursor->untaken = caskit__read_bytes(reader, MAX_MESSAGE_SIZE);
    cursor->refused = caskit__read_bytes(reader, SIZE_MAX);
    cursor->unlisted_due_ms = caskit__read_uint(reader, UINT64_MAX);
    ck_reader list = caskit__reader(cursor->refused);
    while (caskit__refused_next(&list, &(caskit_bytes){0})) {
    }
    caskit__read_require(reader, caskit__read_complete(&list));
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
    size_t fields = caskit__read_array(&reader, FIELD_COUNT_WITH_RECOUNTS);
    caskit__read_require(&reader, fields == FIELD_COUNT || fields == FIELD_COUNT_WITH_WITNESSES ||
                                      fields == FULL_FIELD_COUNT ||
                                      fields == FIELD_COUNT_WITH_RECOUNTS);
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
    if (fields >= FULL_FIELD_COUNT) {
        read_what_is_lacking(&reader, cursor);
    }
    if (fields == FIELD_COUNT_WITH_RECOUNTS) {
        cursor->sweep.in_source = caskit__read_uint(&reader, cursor->sweep.id != 0) == 1;
        cursor->sweep.spent_ms = caskit__read_uint(&reader, UINT32_MAX);
        cursor->recount_due_ms = caskit__read_uint(&reader, INT64_MAX);
    }
    return caskit__read_complete(&reader);
}

void caskit__cursor_encode(ck_buffer *out, const sync_cursor *cursor) {
    size_t start = out->size;
    bool recounts =
        cursor->sweep.in_source || cursor->sweep.spent_ms != 0 || cursor->recount_due_ms != 0;
    bool is_full = recounts || cursor->unsearched.size > 0 || cursor->untaken.size > 0 ||
                   cursor->refused.size > 0 || cursor->unlisted_due_ms != 0;
    caskit__pack_array(out, recounts            ? FIELD_COUNT_WITH_RECOUNTS
                            : is_full           ? FULL_FIELD_COUNT
                            : cursor->witnesses ? FIELD_COUNT_WITH_WITNESSES
                                                : FIELD_COUNT);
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
    if (is_full || cursor->witnesses) {
        caskit__pack_uint(out, cursor->witnesses);
    }
    if (is_full) {
        caskit__pack_bytes(out, cursor->unsearched);
        caskit__pack_bytes(out, cursor->untaken);
        caskit__pack_bytes(out, cursor->refused);
        caskit__pack_uint(out, cursor->unlisted_due_ms);
    }
    if (recounts) {
        caskit__pack_uint(out, cursor->sweep.in_source);
        caskit__pack_uint(out, cursor->sweep.spent_ms);
        caskit__pack_uint(out, cursor->recount_due_ms);
    }
    caskit__hex_encode_from(out, start);
}
