#include "servers/list_note.h"

#include <caskit-private/checks.h>
#include <caskit-private/codec.h>
#include <caskit-private/hash.h>

#include <stdio.h>
#include <string.h>

enum {
    FORMAT = 1,
    FIELD_COUNT = 6,
};

#define KIND "list"
#define CUT_MARK "..."

ck_list_note caskit__list_note_of(const caskit_client *client, const ck_view *view) {
    ck_list_note note = {.epoch = view->layout.epoch};
    size_t size = 0;
    for (size_t i = 0; i < view->now->count; i++) {
        const char *name = caskit_client_server_name(client, view->now->servers[i]);
        /* A sum, since the order of a list does not matter. Nor does the name of a lone server. */
        note.placement += view->now->count > 1 ? caskit__hash(caskit_str(name)).low : 0;
        if (size < sizeof note.text) {
            size += (size_t)snprintf(note.text + size, sizeof note.text - size, "%s%s",
                                     i > 0 ? "," : "", name);
        }
    }
    if (size >= sizeof note.text) {
        memcpy(note.text + sizeof note.text - sizeof CUT_MARK, CUT_MARK, sizeof CUT_MARK);
    }
    return note;
}

void caskit__list_note_encode(ck_buffer *out, const ck_list_note *note) {
    caskit__pack_array(out, FIELD_COUNT);
    caskit__pack_uint(out, FORMAT);
    caskit__pack_text(out, KIND);
    caskit__pack_uint(out, note->placement);
    caskit__pack_uint(out, note->epoch);
    caskit__pack_uint(out, note->changed_at_ms);
    caskit__pack_bytes(out, caskit_str(note->text));
}

ck_list_note caskit__list_note_decode(caskit_bytes stored) {
    ck_list_note note = {0};
    ck_reader reader = caskit__reader(stored);
    caskit__read_tuple(&reader, FIELD_COUNT);
    caskit__read_require(&reader, caskit__read_uint(&reader, UINT64_MAX) == FORMAT);
    caskit__read_require(&reader, ck_is_word(caskit__read_text(&reader, sizeof KIND), KIND));
    note.placement = caskit__read_uint(&reader, UINT64_MAX);
    note.epoch = caskit__read_uint(&reader, INT64_MAX);
    note.changed_at_ms = caskit__read_uint(&reader, INT64_MAX - 1);
    caskit_bytes text = caskit__read_bytes(&reader, sizeof note.text - 1);
    if (!caskit__read_complete(&reader)) {
        return (ck_list_note){.placement = UINT64_MAX, .text = "(unreadable)"};
    }
    for (size_t i = 0; i < text.size; i++) {
        char character = ((const char *)text.data)[i];
        note.text[i] = (char)(character >= ' ' && character <= '~' ? character : '?');
    }
    return note;
}

bool caskit__list_has_changed(const ck_list_note *before, const ck_list_note *after) {
    return before->placement != after->placement ||
           CK_MAX(before->epoch, 1) != CK_MAX(after->epoch, 1);
}

void caskit__lists_explain(char *text, size_t size, const ck_list_note *theirs,
                           const ck_list_note *ours) {
    snprintf(text, size,
             "other clients use it with the server list %s, and this one has %s. Give all the same "
             "list, spelled alike. To change it, stop them all for %d s, or use `caskit cluster`",
             theirs->text, ours->text, CK_CLAIM_TTL_S);
}
