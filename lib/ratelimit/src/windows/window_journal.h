/* A counting window as it is stored, with its records. Pure. See docs/formats/windows.md. */
#ifndef CASKIT_RATELIMIT_WINDOW_JOURNAL_H
#define CASKIT_RATELIMIT_WINDOW_JOURNAL_H

#include "windows/window.h"

#include <caskit-private/envelope.h>

enum {
    WINDOW_MAX_VERDICTS = 1024
};

typedef struct window_verdict {
    window_writer writer;
    int64_t time_ms;
    int64_t outcome;
} window_verdict;

typedef struct window_journal {
    bool slides; /* Set it before the replay. */
    ck_envelope envelope;
    counting_window window;
    size_t record_count;
    /* How long the records need the value, and by how much a fold should outlast that. */
    int64_t needed_until_ms;
    int64_t spare_ms;
    int64_t forgotten_ms; /* The latest time among the verdicts that were dropped. */
    size_t verdict_count; /* One for each writer. */
    window_verdict verdicts[WINDOW_MAX_VERDICTS];
} window_journal;

extern const ck_kind caskit__window_kind;

void caskit__window_record_encode(ck_buffer *out, const window_record *record);

/* `stored.data` is NULL if there is no value. Fails only for a damaged one. */
caskit_status caskit__window_replay(window_journal *journal, caskit_bytes stored,
                                    caskit_error *error);

/* The writer's last verdict, or NULL. */
window_verdict *caskit__window_find(window_journal *journal, uint64_t writer);

/* Makes the next fold last long enough for a record that will follow it. */
void caskit__window_expect(window_journal *journal, const window_record *record);

/* Writes the value with no record behind its head, and returns its TTL. */
uint32_t caskit__window_fold(ck_buffer *out, window_journal *journal, int64_t now_ms);

#endif
