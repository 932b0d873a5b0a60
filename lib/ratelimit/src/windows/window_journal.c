#include "windows/window_journal.h"

#include <caskit-private/checks.h>
#include <caskit-private/codec.h>
#include <caskit-private/journal.h>

#include <endian.h>
#include <string.h>

enum {
    RECORD_FIELDS = 7,
    VERDICT_FIELDS = 4,
};

/* Leaves room to add lengths to, so that no stored time can cause an overflow. */
#define MAX_TIME_MS (UINT64_C(1) << 60)

/* A window is a value of the update loop with more behind it, so one without that opens too. */
const ck_kind caskit__window_kind = {.name = "value", .format = 1, .takes_appends = true};

void caskit__window_record_encode(ck_buffer *out, const window_record *record) {
    caskit__pack_array(out, RECORD_FIELDS);
    caskit__pack_uint(out, record->change);
    caskit__pack_uint(out, record->writer.id);
    caskit__pack_uint(out, record->writer.sequence);
    caskit__pack_int(out, record->time_ms);
    caskit__pack_int(out, record->length_ms);
    caskit__pack_int(out, record->amount);
    caskit__pack_int(out, record->limit);
}

static window_record read_record(ck_reader *reader) {
    window_record record;
    caskit__read_tuple(reader, RECORD_FIELDS);
    record.change = (window_change)caskit__read_uint(reader, WINDOW_CLEAR);
    record.writer.id = caskit__read_uint(reader, UINT64_MAX);
    record.writer.sequence = caskit__read_uint(reader, UINT64_MAX);
    record.time_ms = (int64_t)caskit__read_uint(reader, MAX_TIME_MS);
    record.length_ms = (int64_t)caskit__read_uint(reader, CASKIT_MAX_DURATION_MS);
    record.amount = caskit__window_clamp(caskit__read_int(reader));
    record.limit = caskit__read_int(reader);
    caskit__read_require(reader, record.change == WINDOW_CLEAR ||
                                     (record.change >= WINDOW_ADD && record.length_ms > 0));
    return record;
}

/* The body is little-endian numbers. That of a fixed window lacks the first. */
static caskit_bytes body_in(const uint64_t numbers[3], bool slides) {
    return (caskit_bytes){numbers + !slides, (2U + slides) * sizeof *numbers};
}

static void read_window(ck_reader *reader, window_journal *journal) {
    uint64_t numbers[3] = {0};
    size_t size = body_in(numbers, journal->slides).size;
    caskit_bytes body = caskit__read_bytes(reader, size);
    caskit__read_require(reader, body.size == size);
    if (!reader->failed) {
        memcpy(numbers + !journal->slides, body.data, size);
    }
    journal->window = (counting_window){caskit__window_clamp((int64_t)le64toh(numbers[0])),
                                        caskit__window_clamp((int64_t)le64toh(numbers[1])),
                                        (int64_t)CK_MIN(le64toh(numbers[2]), MAX_TIME_MS)};
}

window_verdict *caskit__window_find(window_journal *journal, uint64_t writer) {
    for (size_t i = 0; i < journal->verdict_count; i++) {
        if (journal->verdicts[i].writer.id == writer) {
            return &journal->verdicts[i];
        }
    }
    return NULL;
}

/* The last verdict takes its place. */
static void drop_verdict(window_journal *journal, window_verdict *verdict) {
    journal->forgotten_ms = CK_MAX(journal->forgotten_ms, verdict->time_ms);
    *verdict = journal->verdicts[--journal->verdict_count];
}

static window_verdict *new_verdict(window_journal *journal) {
    if (journal->verdict_count == WINDOW_MAX_VERDICTS) {
        window_verdict *oldest = journal->verdicts;
        for (size_t i = 1; i < WINDOW_MAX_VERDICTS; i++) {
            oldest =
                journal->verdicts[i].time_ms < oldest->time_ms ? &journal->verdicts[i] : oldest;
        }
        drop_verdict(journal, oldest);
    }
    return &journal->verdicts[journal->verdict_count++];
}

/* A value that the update loop wrote has no head. */
static void read_head(ck_reader *reader, window_journal *journal) {
    ck_reader head = *reader;
    caskit__read_tuple(&head, 2);
    if (head.failed) {
        return;
    }
    journal->forgotten_ms = (int64_t)caskit__read_uint(&head, MAX_TIME_MS);
    size_t count = caskit__read_rows(&head, WINDOW_MAX_VERDICTS, VERDICT_FIELDS);
    for (size_t i = 0; i < count; i++) {
        window_verdict *verdict = new_verdict(journal);
        verdict->writer.id = caskit__read_uint(&head, UINT64_MAX);
        verdict->writer.sequence = caskit__read_uint(&head, UINT64_MAX);
        verdict->time_ms = (int64_t)caskit__read_uint(&head, MAX_TIME_MS);
        verdict->outcome = caskit__read_int(&head);
    }
    *reader = head;
}

static void note_need(window_journal *journal, const counting_window *window, int64_t length_ms) {
    /* A sliding window still counts during the next. */
    int64_t until_ms = window->ends_at_ms + (journal->slides ? length_ms : 0);
    journal->needed_until_ms = CK_MAX(journal->needed_until_ms, until_ms);
    journal->spare_ms = CK_MAX(journal->spare_ms, ck_spare_ms((uint64_t)length_ms));
}

static void replay_record(window_journal *journal, const window_record *record) {
    journal->record_count++;
    window_verdict *last = caskit__window_find(journal, record->writer.id);
    /* A proxy that retries a write can append one record twice. */
    if (!last || last->writer.sequence < record->writer.sequence) {
        int64_t outcome = caskit__window_apply(&journal->window, journal->slides, record);
        *(last ? last : new_verdict(journal)) =
            (window_verdict){record->writer, record->time_ms, outcome};
        note_need(journal, &journal->window, record->length_ms);
    }
}

caskit_status caskit__window_replay(window_journal *journal, caskit_bytes stored,
                                    caskit_error *error) {
    bool slides = journal->slides;
    memset(journal, 0, offsetof(window_journal, verdicts));
    journal->slides = slides;
    journal->envelope.born = 1;
    if (!stored.data) {
        return CASKIT_OK;
    }
    CK_TRY(caskit__envelope_decode(&journal->envelope, stored, &caskit__window_kind, error));
    ck_reader reader = caskit__reader(journal->envelope.rest);
    if (!caskit__read_nil(&reader)) {
        read_window(&reader, journal);
    }
    read_head(&reader, journal);
    while (!reader.failed && reader.next < reader.end) {
        window_record record = read_record(&reader);
        if (!reader.failed) {
            replay_record(journal, &record);
        }
    }
    return reader.failed
               ? CK_FAIL(error, CASKIT_CORRUPT_VALUE, "the stored value is not a counting window")
               : CASKIT_OK;
}

void caskit__window_expect(window_journal *journal, const window_record *record) {
    counting_window after = journal->window;
    caskit__window_apply(&after, journal->slides, record);
    note_need(journal, &after, record->length_ms);
}

static void pack_head(ck_buffer *out, window_journal *journal, int64_t now_ms) {
    for (size_t i = journal->verdict_count; i > 0; i--) {
        if (journal->verdicts[i - 1].time_ms < now_ms - CK_VERDICT_LASTS_MS) {
            drop_verdict(journal, &journal->verdicts[i - 1]);
        }
    }
    caskit__pack_array(out, 2);
    caskit__pack_int(out, journal->forgotten_ms);
    caskit__pack_array(out, VERDICT_FIELDS * journal->verdict_count);
    for (size_t i = 0; i < journal->verdict_count; i++) {
        const window_verdict *verdict = &journal->verdicts[i];
        caskit__pack_uint(out, verdict->writer.id);
        caskit__pack_uint(out, verdict->writer.sequence);
        caskit__pack_int(out, verdict->time_ms);
        caskit__pack_int(out, verdict->outcome);
    }
}

uint32_t caskit__window_fold(ck_buffer *out, window_journal *journal, int64_t now_ms) {
    const counting_window *window = &journal->window;
    uint64_t numbers[] = {htole64((uint64_t)window->previous), htole64((uint64_t)window->count),
                          htole64((uint64_t)window->ends_at_ms)};
    ck_buffer body = {0};
    caskit__pack_bytes(&body, body_in(numbers, journal->slides));
    pack_head(&body, journal, now_ms);

    /* `append` cannot extend a TTL, so the value must outlast the windows that begin soon. */
    ck_envelope *envelope = &journal->envelope;
    int64_t until_ms = CK_MAX(journal->needed_until_ms, now_ms) + 2 * journal->spare_ms;
    envelope->expires_at_ms = CK_MAX(envelope->expires_at_ms, until_ms);
    envelope->body = caskit__buffer_bytes(&body);
    envelope->version += envelope->version == 0;
    caskit__envelope_encode(out, envelope, &caskit__window_kind);
    out->failed |= body.failed;
    caskit__buffer_free(&body);
    return caskit__ttl_ms(envelope->expires_at_ms, now_ms);
}
