#include "servers/loss_note.h"

#include <caskit-private/codec.h>

enum {
    FORMAT = 1,
    FIELD_COUNT = 5,
    SAMPLE_FIELD_COUNT = 3,
};

void caskit__loss_note_decode(ck_loss_note *note, caskit_bytes stored,
                              const ck_server_report *report) {
    ck_reader reader = caskit__reader(stored);
    caskit__read_tuple(&reader, FIELD_COUNT);
    caskit__read_require(&reader, caskit__read_uint(&reader, FORMAT) == FORMAT);
    note->written_at.started_s = caskit__read_uint(&reader, UINT64_MAX);
    note->written_at.uptime_s = caskit__read_uint(&reader, report->now.uptime_s);
    note->items_ever = caskit__read_uint(&reader, report->items_ever);
    note->count = caskit__read_array(&reader, CK_MAX_SAMPLES);
    for (ck_sample *sample = note->samples; sample < note->samples + note->count; sample++) {
        caskit__read_tuple(&reader, SAMPLE_FIELD_COUNT);
        sample->counter = caskit__read_uint(&reader, UINT64_MAX);
        sample->value = caskit__read_uint(&reader, UINT64_MAX);
        sample->uptime_s = caskit__read_uint(&reader, note->written_at.uptime_s);
    }
    if (!caskit__read_complete(&reader) || note->written_at.started_s != report->now.started_s) {
        note->written_at = (ck_server_moment){0};
        note->count = 0;
    }
}

void caskit__loss_note_encode(ck_buffer *out, const ck_loss_note *note) {
    caskit__pack_array(out, FIELD_COUNT);
    caskit__pack_uint(out, FORMAT);
    caskit__pack_uint(out, note->written_at.started_s);
    caskit__pack_uint(out, note->written_at.uptime_s);
    caskit__pack_uint(out, note->items_ever);
    caskit__pack_array(out, note->count);
    for (const ck_sample *sample = note->samples; sample < note->samples + note->count; sample++) {
        caskit__pack_array(out, SAMPLE_FIELD_COUNT);
        caskit__pack_uint(out, sample->counter);
        caskit__pack_uint(out, sample->value);
        caskit__pack_uint(out, sample->uptime_s);
    }
}
