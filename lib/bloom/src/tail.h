/*
 * The tail of a small page: a head of fixed size, and the adds that were appended behind it. Pure.
 *
 * Every reader replays the records in order, and so finds the same answer for each. The head says
 * how many of them count. Whoever stores the page sets that to what it can take without a second
 * look, so a replay needs no setting of the reader's. The writer of a void record adds by `cas`.
 *
 * A fold can come between an append and its read. So the head keeps a verdict for the last few
 * records that were "new". Any other record changed no answer, and its add may simply run again.
 */
#ifndef BLOOM_TAIL_H
#define BLOOM_TAIL_H

#include "page.h"

enum {
    RECORD_BYTES = 20,
    KEPT_VERDICTS = 6,
};

typedef struct bloom_record {
    int64_t time_ms; /* Gives its slice, and tells whether its verdict may have been dropped. */
    uint64_t nonce;  /* With the time it names the record. The low 48 bits count. */
    uint64_t seed;
} bloom_record;

void caskit__tail_encode_record(ck_buffer *out, const bloom_record *record);

/* False if the bytes are no tail. */
bool caskit__tail_open(bloom_tail *tail, caskit_bytes bytes);

/* Adds the records to the page, which still counts as unchanged. False when out of memory. */
bool caskit__tail_replay(bloom_edit *edit, const bloom_layout *layout);

/* Whether the tail has the record or its verdict. The answer is "unknown" if it is void. */
bool caskit__tail_find(const bloom_tail *tail, const bloom_record *record,
                       caskit_bloom_answer *answer);

/* Whether a record that is not found may have been "new". */
bool caskit__tail_may_have_forgotten(const bloom_tail *tail, const bloom_record *record);

/* Whether any record counts, and is live at that moment. */
bool caskit__tail_holds_items(const bloom_tail *tail, const bloom_moment *moment);

/* Writes the head that follows a page into which the replayed records have gone. */
void caskit__tail_fold(ck_buffer *out, const bloom_tail *tail, size_t room);

#endif
