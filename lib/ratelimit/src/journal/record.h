/* One change to a subject, with all that its outcome depends on: docs/formats/ratelimit.md. Pure.
 */
#ifndef CASKIT_RATELIMIT_RECORD_H
#define CASKIT_RATELIMIT_RECORD_H

#include "history.h"

#include <caskit-private/codec.h>

typedef enum record_kind {
    RECORD_HEAD, /* No change: what a fold leaves of the records that it removed. */
    RECORD_HIT,
    RECORD_REFUND,
    RECORD_GIVE_BACK,
    RECORD_RESET,
} record_kind;

typedef struct journal_record {
    record_kind kind;
    uint64_t id; /* By which its writer finds it again. */
    int64_t time_ms;

    /* A hit. A refund has only the name. */
    uint64_t cost;
    uint64_t history_ms;
    bool named;
    uint64_t name;
    uint64_t wanted_permits;
    uint64_t reserve_ms;
    limit_rules rules;
    caskit_bytes encoded_hit; /* The bytes that those fields were last decoded from, if any. */

    limit_admission admission; /* To give back. */
} journal_record;

/* What became of a record. */
typedef struct journal_verdict {
    uint64_t id;
    int64_t time_ms;  /* At which it counted. */
    uint64_t born;    /* The envelope's, when it did. */
    uint64_t outcome; /* A hit: 0 if refused, or 1 plus its permits. A refund: the cost. */
} journal_verdict;

typedef struct journal_head {
    int64_t floor_ms;      /* No later record counts before this time. */
    int64_t forgotten_ms;  /* The latest time among the verdicts that were dropped. */
    caskit_bytes verdicts; /* Oldest first, and not yet checked. */
} journal_head;

/* The longest that a hit makes its subject's history last. */
uint64_t caskit__record_reach_ms(const journal_record *hit);

void caskit__record_encode(ck_buffer *out, const journal_record *record);
/* Sets only the fields of the record's kind. A head fails the reader. The record is the last one
 * from this reader, or has an empty `encoded_hit`. */
void caskit__record_decode(ck_reader *reader, journal_record *record);

void caskit__head_encode(ck_buffer *out, const journal_head *head);
/* Returns false, and takes nothing, if no head comes next. */
bool caskit__head_decode(ck_reader *reader, journal_head *head);

/* `time_ms` is that of the verdict before, or 0, and is moved on. */
void caskit__verdict_encode(ck_buffer *out, const journal_verdict *verdict, int64_t *time_ms);
journal_verdict caskit__verdict_decode(ck_reader *reader, int64_t *time_ms);

#endif
