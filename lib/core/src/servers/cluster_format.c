#include "servers/cluster_format.h"

#include <caskit-private/checks.h>
#include <caskit-private/codec.h>

enum {
    FORMAT = 1,
    FIELD_COUNT = 9,
    MAX_NAME_SIZE = 261,
};

#define KIND "cluster"

caskit_bytes caskit__placeholder(void) {
    /* [1, "moving"] */
    return caskit_str("\x92\x01\xa6moving");
}

/* A client may have appended to it. */
bool caskit__is_placeholder(uint32_t flags, caskit_bytes value) {
    return flags == CK_PLACEHOLDER_FLAGS && ck_begins_with(value, caskit__placeholder());
}

static bool roles_are_sound(const ck_layout *layout) {
    size_t members = 0;
    size_t next_members = 0;
    bool sound = true;
    for (size_t i = 0; i < layout->count; i++) {
        bool is_member = layout->listed[i].roles & CK_MEMBER;
        bool is_next = layout->listed[i].roles & CK_NEXT_MEMBER;
        members += is_member;
        next_members += is_next;
        sound &= is_calm(layout->phase) ? is_member == is_next : is_member || is_next;
        sound &= is_member || layout->phase != CASKIT_CLUSTER_STABLE;
    }
    return sound && CK_MIN(members, next_members) > 0 &&
           CK_MAX(members, next_members) <= CASKIT_MAX_SERVERS;
}

bool caskit__cluster_record_decode(ck_cluster_record *record, caskit_bytes stored) {
    ck_layout *layout = &record->layout;
    ck_reader reader = caskit__reader(stored);
    caskit__read_tuple(&reader, FIELD_COUNT);
    caskit__read_require(&reader, caskit__read_uint(&reader, UINT64_MAX) == FORMAT);
    caskit__read_require(&reader, ck_is_word(caskit__read_text(&reader, sizeof KIND), KIND));
    layout->id = caskit__read_uint(&reader, UINT64_MAX);
    layout->epoch = caskit__read_uint(&reader, INT64_MAX);
    layout->phase = (caskit_cluster_phase)caskit__read_uint(&reader, CASKIT_CLUSTER_ABORTING);
    layout->aborted = caskit__read_uint(&reader, 1) == 1;
    record->changer = caskit__read_uint(&reader, UINT64_MAX);
    record->self = caskit__read_bytes(&reader, MAX_NAME_SIZE);
    layout->count = caskit__read_array(&reader, CK_MAX_LISTED);
    for (size_t i = 0; i < layout->count; i++) {
        caskit__read_tuple(&reader, 2);
        record->names[i] = caskit__read_bytes(&reader, MAX_NAME_SIZE);
        uint64_t roles = caskit__read_uint(&reader, CK_MEMBER | CK_NEXT_MEMBER | CK_GONE);
        layout->listed[i] = (ck_listed){(uint16_t)i, (uint16_t)roles};
        for (size_t earlier = 0; earlier < i; earlier++) {
            caskit__read_require(&reader,
                                 !caskit__bytes_equal(record->names[earlier], record->names[i]));
        }
    }
    return caskit__read_complete(&reader) && layout->id != 0 && layout->epoch != 0 &&
           roles_are_sound(layout);
}

void caskit__cluster_record_encode(ck_buffer *out, const ck_cluster_record *record) {
    const ck_layout *layout = &record->layout;
    caskit__pack_array(out, FIELD_COUNT);
    caskit__pack_uint(out, FORMAT);
    caskit__pack_text(out, KIND);
    caskit__pack_uint(out, layout->id);
    caskit__pack_uint(out, layout->epoch);
    caskit__pack_uint(out, layout->phase);
    caskit__pack_uint(out, layout->aborted);
    /* At one size, so that a full server has room for each new version. */
    caskit__pack_wide64(out, record->changer);
    caskit__pack_bytes(out, record->self);
    caskit__pack_array(out, layout->count);
    for (size_t i = 0; i < layout->count; i++) {
        caskit__pack_array(out, 2);
        caskit__pack_bytes(out, record->names[i]);
        caskit__pack_uint(out, layout->listed[i].roles);
    }
}
