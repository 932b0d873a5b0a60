/* All that is stored under a cart's key. Its stored form: docs/formats/cart.md. */
#ifndef CASKIT_CART_STATE_H
#define CASKIT_CART_STATE_H

#include "content.h"
#include "recent_ids.h"

/* The end of a cart's key, from the colon after its family. */
#define MAX_KEY_TAIL_SIZE 66

typedef enum cart_phase {
    /* No cart, as callers see it. The value only keeps the lists of IDs, and is a merge's foothold.
     */
    CART_VACANT = 0,
    CART_OPEN = 1,
    CART_CHECKED_OUT = 2,
    CART_MERGING = 3,
} cart_phase;

/* What any client needs to finish a merge. */
typedef struct cart_merge {
    uint64_t id;
    caskit_bytes target;      /* The tail of its key. */
    uint64_t target_value;    /* The incarnation of its value, which outlasts vacancy. */
    uint64_t target_merges;   /* How many merges it had ruled on before this one began. */
    uint64_t lifetime_ms;     /* For the target; 0 keeps it. */
    uint64_t new_lifetime_ms; /* Else this, for a vacant target. */
    cart_entry operation;
} cart_merge;

typedef struct cart_state {
    cart_phase phase;
    uint64_t incarnation;
    uint64_t version;
    uint64_t lifetime_ms;
    bool in_doubt; /* Its lines may be in another cart too, so they must not be merged again. */
    cart_content content;
    recent_ids operations; /* With the digest of each one's change. */
    uint64_t merge_count;
    recent_ids merges; /* With the verdict on each. */

    caskit_bytes merged_into; /* CART_VACANT: the tail of a key, or empty. */
    uint64_t winner;          /* CART_CHECKED_OUT: an operation's ID, or 0. */
    int64_t lapses_at_ms;     /* CART_CHECKED_OUT: from the winner's digest, or 0 for never. */
    cart_merge merge;         /* CART_MERGING */
} cart_state;

cart_state caskit__cart_vacant(void);

/* Borrows from `body`. Free the content afterwards, also on failure. */
caskit_status caskit__cart_decode(cart_state *cart, caskit_bytes body, caskit_error *error);
void caskit__cart_encode(ck_buffer *out, const cart_state *cart);

#endif
