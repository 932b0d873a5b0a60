/*
 * One record's way into a subject's journal. change.c decides each next step from what was read,
 * and rounds.c sends the requests of several subjects together.
 */
#ifndef CASKIT_RATELIMIT_CHANGE_H
#define CASKIT_RATELIMIT_CHANGE_H

#include "journal/hints.h"
#include "journal/journal.h"

#include <caskit-private/call.h>

enum {
    /* No value leaves the server sooner, even when its clock jumps. */
    SHORTEST_STAY_MS = (CK_TTL_SLACK_S - 3) * 1000
};

#define STORED_TOO_LATE "the hit was stored too long after it was judged to be trusted"

/* Each stage but TO_CARRY ends with a read of the value. */
typedef enum change_stage {
    TO_READ,
    TO_APPEND,
    TO_CARRY, /* An `add` or a `cas` of the folded value, with the record behind it. */
    TO_FOLD,  /* The record has its verdict, and the value must be folded before the answer. */
    FINISHED,
} change_stage;

/* Set the fields up to `hints`, less the record's ID and time, and zero the rest. */
typedef struct journal_change {
    const ck_key *key;
    journal_record record;
    bool peeks;       /* Judges the hit, and writes nothing. */
    bool reads_first; /* As it also does if there is a hint. */
    journal_hints *hints;

    caskit_status status;
    caskit_error error;
    journal_verdict verdict;
    uint64_t incarnation;
    caskit_ratelimit_decision decision;
    bool would_write; /* As for a limit_hit. */

    change_stage stage;
    subject_hint hint;
    ck_item item;
    ck_buffer value;
    ck_request write;
    bool sent;       /* A copy of the record may be in the value. */
    bool in_doubt;   /* Or may yet land there. */
    bool repeatable; /* That copy is in a `cas`, so another `cas` cannot make it two. */
    unsigned appends_refused;
    bool answered;
    unsigned folds_tried;
    int64_t needed_until_ms; /* The answer holds only if the value lasts until then. */
    bool lost_race;          /* In this round. */
    bool has_paused;         /* Since its last fold. */
    bool folds_unawaited;    /* `write` is a fold to send after the last round. */
} journal_change;

void caskit__change_begin(ck_call *call, journal_change *self);
/* Takes in a round's replies. With `reads_again`, a read that got no reply is made again. */
void caskit__change_take_replies(ck_call *call, journal_change *self, bool reads_again);
/* Ends it with the failure in its error, unless its answer holds without the fold that failed. */
void caskit__change_fail(ck_call *call, journal_change *self, caskit_status status);

/* Runs them all to their end, each with a status of its own. The keys must differ. */
void caskit__journal_run(ck_call *call, journal_change *const *changes, size_t count);

#endif
