/* The calls on counting windows, and how they get their answers from core's journal. */
#include "windows/window_journal.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/journal.h>
#include <caskit-private/process_local.h>

#include <stdlib.h>

enum {
    FOLD_EVERY = 16,
    MAX_IDLE_WRITERS = 2048,
};

struct caskit_ratelimit_windows {
    caskit_client *client;
    ck_key families[2]; /* By kind. */
    ck_process_local writers;
};

typedef struct idle_writers {
    ck_process_state local;
    size_t count;
    window_writer at[MAX_IDLE_WRITERS];
} idle_writers;

typedef struct window_call {
    ck_journal_entry entry;
    bool slides;
    bool only_reads;
    window_record record;
    int64_t outcome;
    caskit_ratelimit_window seen;
    caskit_error error;
} window_call;

static void encode(ck_journal_entry *entry, int64_t time_ms, ck_buffer *out) {
    window_record *record = &((window_call *)entry)->record;
    record->time_ms = time_ms;
    caskit__window_record_encode(out, record);
}

static caskit_status replay(ck_journal_reading *reading, caskit_bytes value, caskit_error *error) {
    window_journal *journal = reading->state;
    CK_TRY(caskit__window_replay(journal, value, error));
    reading->takes_appends = value.data && journal->record_count < CK_FULL_JOURNAL;
    return CASKIT_OK;
}

static ck_record_fate find(ck_journal_reading *reading, ck_journal_entry *entry) {
    window_journal *journal = reading->state;
    window_call *self = (window_call *)entry;
    const window_verdict *verdict = caskit__window_find(journal, self->record.writer.id);
    if (!verdict || verdict->writer.sequence != self->record.writer.sequence) {
        return self->record.time_ms <= journal->forgotten_ms ? CK_RECORD_FORGOTTEN
                                                             : CK_RECORD_ABSENT;
    }
    self->outcome = verdict->outcome;
    return CK_RECORD_FOUND;
}

static bool answer_unwritten(ck_journal_reading *reading, ck_journal_entry *entry) {
    const window_journal *journal = reading->state;
    window_call *self = (window_call *)entry;
    if (!self->only_reads) {
        return self->record.change == WINDOW_CLEAR && journal->window.ends_at_ms == 0;
    }
    counting_window now =
        caskit__window_at(journal->window, self->slides, self->record.length_ms, reading->now_ms);
    self->seen =
        CASKIT_STRUCT(caskit_ratelimit_window, .count = now.count, .previous = now.previous,
                      .ends_at_ms = now.ends_at_ms, .now_ms = reading->now_ms);
    return true;
}

static ck_fold_need fold_need(ck_journal_reading *reading) {
    const window_journal *journal = reading->state;
    bool outlasts = journal->needed_until_ms > journal->envelope.expires_at_ms;
    size_t written = 0;
    CK_EACH_MEMBER (window_call, each, reading->entries) {
        written += each->entry.member.wrote;
        each->entry.awaits_fold = outlasts && each->entry.member.wrote;
    }
    if (written == 0 || outlasts) {
        return written ? CK_FOLD_BEFORE_ANSWERS : CK_NO_FOLD;
    }
    /* It reads right behind its records, so it takes them for the last. */
    size_t count = journal->record_count;
    ck_journal_tail tail = {count, count - CK_MIN(count, written) + 1, count};
    bool ends_soon = journal->needed_until_ms + journal->spare_ms > journal->envelope.expires_at_ms;
    return ck_fold_by_length(reading, tail, ends_soon || ck_has_turn(tail, FOLD_EVERY));
}

static uint32_t fold(ck_journal_reading *reading, ck_buffer *out) {
    CK_EACH_MEMBER (window_call, each, reading->entries) {
        if (!each->entry.is_settled) {
            window_record soon = each->record;
            soon.time_ms = reading->now_ms;
            caskit__window_expect(reading->state, &soon);
        }
    }
    return caskit__window_fold(out, reading->state, reading->now_ms);
}

static void run_group(ck_call *call, ck_group *group, size_t count) {
    static const ck_journal_rules rules = {
        .encode = encode,
        .replay = replay,
        .find = find,
        .answer_unwritten = answer_unwritten,
        .fold_need = fold_need,
        .fold = fold,
    };
    window_journal journal;
    journal.slides = group->members && ((window_call *)group->members)->slides;
    caskit__journal_run(call, &rules, &journal, group, count);
}

caskit_status caskit_ratelimit_windows_open(caskit_ratelimit_windows **windows,
                                            caskit_client *client, caskit_error *error) {
    static const char *const names[] = {"limits-fixed", "limits-sliding"};
    CK_TRY(ck_check_given(windows, "place for the handle", error));
    *windows = NULL;
    caskit_ratelimit_windows opened = {.client = client};
    for (size_t i = 0; i < CK_COUNT(names); i++) {
        CK_TRY(caskit__key_family(&opened.families[i], client, &caskit__window_kind,
                                  caskit_str(names[i]), error));
    }
    *windows = caskit__duplicate(&opened, sizeof opened);
    return *windows ? CASKIT_OK : CK_NO_MEMORY(error);
}

void caskit_ratelimit_windows_close(caskit_ratelimit_windows *windows) {
    if (windows) {
        caskit__process_local_free(&windows->writers, windows->client);
        free(windows);
    }
}

static void write_record(ck_call *call, const ck_key *key, idle_writers *idle, window_call *self) {
    window_writer *writer = &self->record.writer;
    pthread_mutex_lock(&idle->local.mutex);
    *writer = idle->count > 0 ? idle->at[--idle->count] : (window_writer){0};
    pthread_mutex_unlock(&idle->local.mutex);
    writer->id = writer->id ? writer->id : caskit__random(call->client);
    writer->sequence++;
    /* After a failure the record may still be on its way, so its writer is not used again. */
    if (caskit__share_write(call, key, &self->entry.member, run_group) == CASKIT_OK) {
        pthread_mutex_lock(&idle->local.mutex);
        if (idle->count < MAX_IDLE_WRITERS) {
            idle->at[idle->count++] = *writer;
        }
        pthread_mutex_unlock(&idle->local.mutex);
    }
}

static caskit_status run(caskit_ratelimit_windows *windows, caskit_bytes name, window_call *self,
                         caskit_error *error) {
    CK_TRY(ck_check_given(windows, "handle", error));
    ck_key key;
    CK_TRY(caskit__key_member(&key, &windows->families[self->slides], name, "key", error));
    idle_writers *idle =
        caskit__process_local_get(&windows->writers, windows->client, sizeof *idle);
    if (!idle) {
        return CK_NO_MEMORY(error);
    }
    /* A clearing that landed late would erase newer adds. */
    self->entry = (ck_journal_entry){.member.error = &self->error,
                                     .reads_first = self->only_reads,
                                     .needs_cas = self->record.change == WINDOW_CLEAR};
    ck_call call;
    caskit__call_begin(&call, windows->client);
    if (self->only_reads) {
        /* In a shared write, it would make the adds read first too. */
        run_group(&call, &(ck_group){&key, &self->entry.member}, 1);
    } else {
        write_record(&call, &key, idle, self);
    }
    if (self->entry.member.status != CASKIT_OK) {
        call.error = self->error;
    }
    return caskit__call_end(&call, self->entry.member.status, error);
}

static caskit_status take_length(window_call *self, uint64_t length_ms, caskit_error *error) {
    self->record.length_ms = (int64_t)length_ms;
    return length_ms ? caskit__check_duration(length_ms, "window's length", error)
                     : CK_INVALID(error, "the window's length must be above 0");
}

static caskit_status add(caskit_ratelimit_windows *windows, caskit_bytes key, uint64_t length_ms,
                         window_call *self, const void *result, caskit_error *error) {
    const window_record *record = &self->record;
    CK_TRY(ck_check_given(result, "place for the result", error));
    if (caskit__window_clamp(record->amount) != record->amount ||
        caskit__window_clamp(record->limit) != record->limit) {
        return CK_INVALID(error, "the amount or the limit is over 2^61 from 0");
    }
    CK_TRY(take_length(self, length_ms, error));
    return run(windows, key, self, error);
}

caskit_status caskit_ratelimit_fixed_add(caskit_ratelimit_windows *windows, caskit_bytes key,
                                         uint64_t length_ms, int64_t amount, uint32_t elastic,
                                         int64_t *count, caskit_error *error) {
    window_call self = {.record = {elastic ? WINDOW_ELASTIC_ADD : WINDOW_ADD, .amount = amount}};
    CK_TRY(add(windows, key, length_ms, &self, count, error));
    *count = self.outcome;
    return CASKIT_OK;
}

caskit_status caskit_ratelimit_sliding_add(caskit_ratelimit_windows *windows, caskit_bytes key,
                                           uint64_t length_ms, int64_t amount, int64_t limit,
                                           uint32_t *added, caskit_error *error) {
    window_call self = {.slides = true, .record = {WINDOW_ADD, .amount = amount, .limit = limit}};
    CK_TRY(add(windows, key, length_ms, &self, added, error));
    *added = self.outcome != 0;
    return CASKIT_OK;
}

static caskit_status take_kind(window_call *self, uint32_t kind, caskit_error *error) {
    self->slides = kind == CASKIT_RATELIMIT_SLIDING_WINDOW;
    return kind <= CASKIT_RATELIMIT_SLIDING_WINDOW
               ? CASKIT_OK
               : CK_INVALID(error, "the kind is not a caskit_ratelimit_window_kind");
}

caskit_status caskit_ratelimit_window_read(caskit_ratelimit_windows *windows, uint32_t kind,
                                           caskit_bytes key, uint64_t length_ms,
                                           caskit_ratelimit_window *window, caskit_error *error) {
    window_call self = {.only_reads = true};
    CK_TRY(take_kind(&self, kind, error));
    CK_TRY(self.slides ? take_length(&self, length_ms, error) : CASKIT_OK);
    CK_TRY(caskit__struct_check(window, error));
    CK_TRY(run(windows, key, &self, error));
    caskit__struct_out(window, &self.seen, sizeof self.seen);
    return CASKIT_OK;
}

caskit_status caskit_ratelimit_window_clear(caskit_ratelimit_windows *windows, uint32_t kind,
                                            caskit_bytes key, caskit_error *error) {
    window_call self = {.record.change = WINDOW_CLEAR};
    CK_TRY(take_kind(&self, kind, error));
    return run(windows, key, &self, error);
}
