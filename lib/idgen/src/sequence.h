/* What is stored for one name, and the rules that cut blocks from it: docs/formats/idgen.md. */
#ifndef CASKIT_IDGEN_SEQUENCE_H
#define CASKIT_IDGEN_SEQUENCE_H

#include <caskit-private/update.h>
#include <caskit/idgen.h>

enum {
    FULL_BITS = 63,
    JSON_BITS = 53,
};

/* What all handles of a name agree on. */
typedef struct id_settings {
    uint64_t bits;
    uint64_t max_skew_ms; /* 0 for the durable guard. */
} id_settings;

/* From `next` up to, and not including, `end`. */
typedef struct id_span {
    uint64_t next;
    uint64_t end;
} id_span;

typedef struct id_sequence {
    id_settings settings;
    /* The clock guard has no `end`, and a `next` of 0 until its floor is set. */
    id_span unused;
} id_sequence;

typedef struct id_demand {
    uint64_t count;
    uint64_t least; /* No ID below it is of use. */
    uint64_t spare; /* A block is of use only if it has more IDs than this. */
} id_demand;

bool caskit__sequence_decode(id_sequence *sequence, caskit_bytes body);
void caskit__sequence_encode(ck_buffer *out, const id_sequence *sequence);

/* Leaves `sequence` as it is if the value is missing. */
caskit_status caskit__sequence_load(id_sequence *sequence, const ck_value *value,
                                    caskit_error *error);

caskit_status caskit__sequence_check(const id_settings *stored, const id_settings *ours,
                                     caskit_error *error);

/* How far a clock ID's time is shifted. */
unsigned caskit__sequence_shift(uint64_t bits);

/* The time in a clock ID, since 1970. */
int64_t caskit__sequence_time_ms(uint64_t id, uint64_t bits);

/* Takes what the span has of the demand, which may be nothing. */
id_span caskit__span_cut(id_span *span, id_demand demand);

/* Sets the floor if there is none. Then it cuts a block, or says in `wait_ms` when there will be
 * room for one. `now_ms` must be read after the sequence was. */
caskit_status caskit__sequence_cut_by_clock(id_sequence *sequence, id_demand demand, int64_t now_ms,
                                            id_span *block, uint64_t *wait_ms, caskit_error *error);

#endif
