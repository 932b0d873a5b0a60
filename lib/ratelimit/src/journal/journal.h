/*
 * A subject's value with a journal: a history, a head, and the records that were appended since.
 * Every reader replays the records in order, and finds the same verdict for each. Replay is thus
 * part of the stored format, and reads no clock and no setting of the reader's. Pure.
 */
#ifndef CASKIT_RATELIMIT_JOURNAL_H
#define CASKIT_RATELIMIT_JOURNAL_H

#include "journal/record.h"

#include <caskit-private/envelope.h>
#include <caskit-private/journal.h>

enum {
    /* The writer of each so-manieth record folds, without waiting for the outcome. */
    FOLD_EVERY = 8,
    /* A record that a proxy has repeated is looked for among so many before it. */
    RECENT_VERDICTS = 64,
    MAX_VERDICTS = 1024,
};

/* A record that the reader has sent, and what became of it. */
typedef struct own_record {
    struct own_record *next; /* In the order of sending. */
    size_t number;           /* Its place among the records, from 1; 0 if it is not there. */
    journal_verdict verdict;
    caskit_ratelimit_decision decision; /* Replay sets it for an admission. */
    journal_record record;
} own_record;

typedef struct limit_journal {
    ck_envelope envelope; /* Each record counts as one version. */
    /* Only a head says what time the history was last pruned at. Without one, records are void. */
    bool has_head;
    bool has_void_records;
    journal_head head; /* Its floor and its last hit move on with each record. */
    size_t record_count;
    uint64_t reader_id; /* If set, of any record of this reader, whose verdicts a fold can drop. */
    journal_verdict latest[MAX_VERDICTS]; /* Record number n, from 0, is at n % MAX_VERDICTS. */

    limit_history history;
} limit_journal;

extern const ck_kind caskit__limit_kind;

/* For a subject that has no value. */
void caskit__limit_begin(limit_journal *journal, uint64_t origin);

/* Borrows from `stored`, and fills in those of `awaited` that it meets. A value with no head is
 * taken as it stands at `now_ms`. */
caskit_status caskit__limit_replay(limit_journal *journal, caskit_bytes stored, own_record *awaited,
                                   int64_t now_ms, caskit_error *error);

/* Looks among the folded records too. */
ck_record_fate caskit__limit_find(const limit_journal *journal, own_record *own);

/* The deadline that the value needs for what its history holds. */
int64_t caskit__limit_needed_until_ms(const limit_journal *journal);

/* Writes the value with its records folded in. `reach_ms` is how long any records behind it last,
 * and `now_ms` must be read after the value was. Returns the TTL, and spoils the journal. */
uint32_t caskit__limit_fold(ck_buffer *out, limit_journal *journal, uint64_t reach_ms,
                            int64_t now_ms);

#endif
