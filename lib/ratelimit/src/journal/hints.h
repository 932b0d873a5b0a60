/*
 * The subjects that a handle reads before it appends: those that it has just seen refused, too long
 * or failing. That keeps a flood from being a flood of writes. And the subjects that it knows to
 * have a value. A wrong hint costs only time, so subjects may push each other out.
 */
#ifndef CASKIT_RATELIMIT_HINTS_H
#define CASKIT_RATELIMIT_HINTS_H

#include <caskit-private/hash.h>
#include <caskit-private/process_local.h>

#include <stdbool.h>

enum {
    HINT_COUNT = 4096,
    KNOWN_COUNT = 16384,
    LONGEST_REFUSAL_HINT_MS = 60000,
    TROUBLE_HINT_MS = 1000,
    DAMAGE_HINT_MS = 3600000,
};

typedef struct journal_hints {
    ck_process_state local;
    _Atomic uint64_t last_id;
    _Atomic uint64_t slots[HINT_COUNT];  /* Part of a key's hash, and until when; 0 for none. */
    _Atomic uint64_t known[KNOWN_COUNT]; /* Likewise. */
} journal_hints;

/* A subject's place among the hints. */
typedef struct subject_hint {
    journal_hints *all;
    _Atomic uint64_t *slot;
    uint64_t tag;
} subject_hint;

subject_hint caskit__hint_of(journal_hints *hints, ck_hash hash);
subject_hint caskit__hint_of_being_known(journal_hints *hints, ck_hash hash);
/* Times are on the monotonic clock. */
bool caskit__hint_holds(subject_hint hint, int64_t now_us);
/* A duration of 0 ends it. */
void caskit__hint_set(subject_hint hint, int64_t now_us, uint64_t duration_ms);

/* An ID for a record, which no other process draws. */
uint64_t caskit__hints_next_id(journal_hints *hints, const caskit_client *client);

#endif
