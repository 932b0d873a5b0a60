/* What each call does to one cart. Pure. */
#ifndef CASKIT_CART_RULES_H
#define CASKIT_CART_RULES_H

#include "state.h"

typedef enum cart_effect {
    CART_KEEP,
    CART_NOTE,  /* Write, and leave the deadline as it is. */
    CART_SLIDE, /* Write, and start the lifetime again. */
} cart_effect;

/* One run of a rule. */
typedef struct cart_turn {
    cart_state cart; /* Vacant if nothing is stored. */
    bool stored;
    uint64_t value_incarnation; /* If nothing is stored, what a write would give. */
    int64_t now_ms;
    uint64_t new_incarnation; /* For a cart that begins now. */

    cart_effect effect;
    caskit_cart_outcome outcome;
} cart_turn;

typedef caskit_status (*cart_rule_fn)(void *context, cart_turn *turn, caskit_error *error);

/* The numbers go into the digest of an operation. */
typedef enum cart_verb {
    CART_EDIT = 1,
    CART_CHECKOUT = 2,
    CART_REOPEN = 3,
    CART_DELETE = 4,
    CART_MERGE = 5,
    CART_COMPLETE = 6,
} cart_verb;

/* The terms of a merge are its caskit_cart_on_conflict plus this flag. They are 0 for a plain sum.
 */
enum {
    MERGE_INTO_EXISTING = 4
};

/* A caller's checked request. */
typedef struct cart_order {
    cart_verb verb;
    caskit_cart_request request;
    cart_entry operation;
    uint64_t new_lifetime_ms;
    cart_edits edits;
    unsigned merge_terms;
} cart_order;

/* Reopens a cart whose checkout has lapsed. It comes before every rule. */
void caskit__cart_lapse(cart_turn *turn);

/* Sets the turn's outcome if the order is a repeat or is refused. */
caskit_status caskit__cart_admit(const cart_order *order, cart_turn *turn, caskit_error *error);

/* Counts a change to the turn's cart, which begins if it is vacant. */
void caskit__cart_advance(cart_turn *turn, uint64_t lifetime_ms, uint64_t new_lifetime_ms);

/* Ends the cart, and keeps its lists of IDs. */
void caskit__cart_vacate(cart_state *cart);

/* The context is a cart_order of any verb but CART_MERGE. */
caskit_status caskit__cart_order_rule(void *context, cart_turn *turn, caskit_error *error);
caskit_status caskit__cart_read_rule(void *nothing, cart_turn *turn, caskit_error *error);

#endif
