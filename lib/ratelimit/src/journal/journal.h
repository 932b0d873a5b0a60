/*
 * A subject's value with a journal: a history, a head, and the records that were appended since.
 * Every reader replays the records in order, and finds the same verdict for each. Replay is thus
 * part of the stored format, and reads no clock and no setting of the reader's. Pure.
 */
#ifndef CASKIT_RATELIMIT_JOURNAL_H
#define CASKIT_RATELIMIT_JOURNAL_H

#include "journal/record.h"

#include <caskit-private/envelope.h>

enum {
    /* The writer of each so-manieth record folds, without waiting for the outcome. */
    FOLD_EVERY = 8,
    /* Past this length the subject is so busy that such folds would only add to its load. */
    BUSY_LENGTH = 64,
    /* On a hot subject no such fold wins. From this length on, writers wait until one has. */
    HARD_LENGTH = 256,
    MAX_VERDICTS = 64,
};

typedef struct limit_journal {
    ck_envelope envelope; /* Each record counts as one version. */
    /* Only a head says what time the history was last pruned at. Without one, records are void. */
    bool has_head;
    bool has_void_records;
    journal_head head; /* Its floor rises with each record. */
    size_t record_count;
    journal_verdict latest[MAX_VERDICTS]; /* Record number n, from 0, is at n % MAX_VERDICTS. */

    /* The record that the reader has asked about. */
    size_t own_number; /* From 1; 0 if it is not among the records. */
    journal_verdict own;
    caskit_ratelimit_decision own_decision; /* For an admission. */

    limit_history history;
} limit_journal;

extern const ck_kind caskit__limit_kind;

/* For a subject that has no value. */
void caskit__journal_begin(limit_journal *journal, uint64_t origin);

/* Borrows from `stored`. A value with no head is plain, and is taken as it stands at `now_ms`. */
caskit_status caskit__journal_replay(limit_journal *journal, caskit_bytes stored, uint64_t own_id,
                                     int64_t now_ms, caskit_error *error);

typedef enum record_fate {
    RECORD_FOUND,     /* Its verdict is in `own`. */
    RECORD_ABSENT,    /* It has not landed in this value. */
    RECORD_FORGOTTEN, /* It may have been folded, and its verdict dropped. */
} record_fate;

/* Looks among the folded records too. */
record_fate caskit__journal_find(limit_journal *journal, const journal_record *own);

/* The deadline that the value needs for what its history holds. */
int64_t caskit__journal_needed_until_ms(const limit_journal *journal);
/* How far past that a fold puts it, since an `append` cannot. */
int64_t caskit__journal_spare_ms(const limit_journal *journal);

/* Writes the value with its records folded in, and then `carried` unless that is NULL. `now_ms`
 * must be read after the value was. Returns the TTL, and spoils the journal. */
uint32_t caskit__journal_fold(ck_buffer *out, limit_journal *journal, const journal_record *carried,
                              int64_t now_ms);

#endif
