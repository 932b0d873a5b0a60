/* What is stored for one key of caskit_once: docs/formats/lock.md. Pure. */
#ifndef CASKIT_LOCK_ONCE_RECORD_H
#define CASKIT_LOCK_ONCE_RECORD_H

#include <caskit-private/buffer.h>

enum {
    /* Of a record in an envelope that lists up to ONCE_WRITERS. */
    ONCE_WRITERS = 3,
    LEAST_ONCE_SIZE = 24,
    MOST_ONCE_SIZE = 100,
};

/* Only a claim has the last three fields. */
typedef struct once_record {
    bool is_done;
    uint64_t ticket;   /* 0 once it was given back. */
    int64_t until_ms;  /* On the claimant's wall clock. */
    bool is_inherited; /* An earlier claim has lapsed, so its work may have been done. */
} once_record;

bool caskit__once_decode(once_record *record, caskit_bytes body);
void caskit__once_encode(ck_buffer *out, const once_record *record);

#endif
