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
    FIELD_COUNT_WITH_TAG = 17,
    MAX_MESSAGE_SIZE = sizeof((caskit_error *)0)->message,
    BINDING_FORMAT = 1,
    BINDING_FIELD_COUNT = 3,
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

static table_tag read_tag(ck_reader *reader) {
    table_tag tag;
    tag.id = caskit__read_uint(reader, UINT64_MAX);
    tag.rank = caskit__read_int(reader);
    caskit__read_require(reader, tag.id != 0);
    return tag;
}

static void pack_tag(ck_buffer *out, table_tag tag) {
    caskit__pack_uint(out, tag.id);
    caskit__pack_int(out, tag.rank);
}

table_tag caskit__binding_decode(caskit_bytes stored) {
    ck_reader reader = caskit__reader(stored);
    caskit__read_tuple(&reader, BINDING_FIELD_COUNT);
    caskit__read_require(&reader, caskit__read_uint(&reader, UINT64_MAX) == BINDING_FORMAT);
    table_tag tag = read_tag(&reader);
    /* A take-over must be able to outrank it. */
    bool is_sound = caskit__read_complete(&reader) && tag.rank < (int64_t)CK_MAX_STORED_NUMBER;
    return is_sound ? tag : (table_tag){0};
}

void caskit__binding_encode(ck_buffer *out, table_tag tag) {
    caskit__pack_array(out, BINDING_FIELD_COUNT);
    caskit__pack_uint(out, BINDING_FORMAT);
    pack_tag(out, tag);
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
    size_t fields = caskit__read_array(&reader, FIELD_COUNT_WITH_TAG);
    caskit__read_require(&reader, fields == FIELD_COUNT || fields == FIELD_COUNT_WITH_WITNESSES ||
                                      fields == FULL_FIELD_COUNT ||
                                      fields == FIELD_COUNT_WITH_RECOUNTS ||
                                      fields == FIELD_COUNT_WITH_TAG);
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
    if (fields >= FIELD_COUNT_WITH_RECOUNTS) {
        cursor->sweep.in_source = caskit__read_uint(&reader, cursor->sweep.id != 0) == 1;
        cursor->sweep.spent_ms = caskit__read_uint(&reader, UINT32_MAX);
        cursor->recount_due_ms = caskit__read_uint(&reader, INT64_MAX);
    }
    if (fields == FIELD_COUNT_WITH_TAG) {
        cursor->tag = read_tag(&reader);
    }
    return caskit__read_complete(&reader);
}

static size_t count_fields(const sync_cursor *cursor) {
    bool recounts =
        cursor->sweep.in_source || cursor->sweep.spent_ms != 0 || cursor->recount_due_ms != 0;
    bool lacks = cursor->unsearched.size > 0 || cursor->untaken.size > 0 ||
                 cursor->refused.size > 0 || cursor->unlisted_due_ms != 0;
    return cursor->tag.id      ? FIELD_COUNT_WITH_TAG
           : recounts          ? FIELD_COUNT_WITH_RECOUNTS
           : lacks             ? FULL_FIELD_COUNT
           : cursor->witnesses ? FIELD_COUNT_WITH_WITNESSES
                               : FIELD_COUNT;
}

void caskit__cursor_encode(ck_buffer *out, const sync_cursor *cursor) {
    size_t start = out->size;
    size_t fields = count_fields(cursor);
    caskit__pack_array(out, fields);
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
    if (fields >= FIELD_COUNT_WITH_WITNESSES) {
        caskit__pack_uint(out, cursor->witnesses);
    }
    if (fields >= FULL_FIELD_COUNT) {
        caskit__pack_bytes(out, cursor->unsearched);
        caskit__pack_bytes(out, cursor->untaken);
        caskit__pack_bytes(out, cursor->refused);
        caskit__pack_uint(out, cursor->unlisted_due_ms);
    }
    if (fields >= FIELD_COUNT_WITH_RECOUNTS) {
        caskit__pack_uint(out, cursor->sweep.in_source);
        caskit__pack_uint(out, cursor->sweep.spent_ms);
        caskit__pack_uint(out, cursor->recount_due_ms);
    }
    if (fields == FIELD_COUNT_WITH_TAG) {
        pack_tag(out, cursor->tag);
    }
    caskit__hex_encode_from(out, start);
}
