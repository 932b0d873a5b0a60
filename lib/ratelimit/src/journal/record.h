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
    RECORD_CHARGE,
    RECORD_SETTLE,
    RECORD_RELEASE,
    RECORD_RENEW,
    RECORD_BLOCK,
} record_kind;

typedef struct journal_record {
    record_kind kind;
    uint64_t id; /* By which its writer finds it again. */
    int64_t time_ms;

    /* A hit, a charge or a settlement. */
    uint64_t cost;
    uint64_t history_ms;
    bool named;
    uint64_t name; /* Of a refundable hit. In a record about a slot or a ticket, the hit's ID. */
    uint64_t wanted_permits;
    uint64_t reserve_ms;
    uint64_t wait_ms;         /* The longest for which it may be booked. */
    caskit_bytes encoded_hit; /* The bytes that those fields were last decoded from, if any. */

    limit_admission admission; /* To give back or settle. */
    uint64_t block_ms;
    bool may_be_early; /* A release whose hit may still be on its way. */
    limit_rules rules; /* Last, so that the unused ones need not be cleared. */
} journal_record;

/* A handle's IDs in one process count up from a random number, so their upper half names it. */
static inline uint32_t writer_of(uint64_t id) {
    return (uint32_t)(id >> 32);
}

static inline bool has_rules(record_kind kind) {
    return kind == RECORD_HIT || kind == RECORD_CHARGE || kind == RECORD_SETTLE;
}

/* A hit with the name 0 has a ticket even if its caller gets no answer, so it leaves a trace. */
static inline bool is_traced(const journal_record *hit) {
    return hit->named && hit->name == 0;
}

/* The outcome of a hit that has spent nothing, since a period's use so far must come first. */
#define OUTCOME_UNRESTORED UINT64_MAX

static inline bool is_admission(uint64_t outcome) {
    return outcome > 0 && outcome != OUTCOME_UNRESTORED;
}

/* What became of a record. */
typedef struct journal_verdict {
    uint64_t id;
    int64_t time_ms; /* At which it counted. */
    uint64_t born;   /* The envelope's, when it did. */
    /* A hit: 0 if refused, or 1 plus its permits or its wait. A refund: the cost. */
    uint64_t outcome;
} journal_verdict;

typedef struct journal_head {
    int64_t floor_ms;      /* No later record counts before this time. */
    int64_t forgotten_ms;  /* The latest time among the verdicts that were dropped. */
    caskit_bytes verdicts; /* Oldest first, and not yet checked. */
    /* These two are only for listing subjects, and may be empty. */
    caskit_bytes last_hit; /* Its record, not yet checked. */
    caskit_bytes subject;  /* Where the key has only its hash. */
} journal_head;

enum {
    MAX_STORED_SUBJECT_SIZE = 1024
};

/* The longest that a hit makes its subject's log last. */
uint64_t caskit__record_reach_ms(const journal_record *hit);
/* The longest that any record can make its subject's value last. */
uint64_t caskit__record_lasts_ms(const journal_record *record, int64_t now_ms);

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
