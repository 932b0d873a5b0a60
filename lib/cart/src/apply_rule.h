/* Runs one rule on one stored cart, through core's update loop. */
#ifndef CASKIT_CART_APPLY_RULE_H
#define CASKIT_CART_APPLY_RULE_H

#include "rules.h"

#include <caskit-private/update.h>

extern const ck_kind caskit__cart_kind;

/* One public call, over as many rules as it takes. Zero the last two fields at first. */
typedef struct cart_call {
    ck_call core;
    const ck_key *family;
    bool with_lines;
    caskit_cart_result result; /* Of the last rule. */
    ck_buffer frozen;          /* The body of a cart that the last rule left frozen, or empty. */
} cart_call;

/* A frozen cart does not get to the rule. */
caskit_status caskit__cart_apply(cart_call *call, const ck_key *key, cart_rule_fn rule,
                                 void *context);

/* For the rules that finish a merge, which see frozen carts too. Leaves `frozen` alone. */
caskit_status caskit__cart_apply_any(cart_call *call, const ck_key *key, cart_rule_fn rule,
                                     void *context, caskit_cart_result *result, bool with_lines);

#endif
