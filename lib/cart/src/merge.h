/* Drives merges: a caller's own, and any that a call finds unfinished in its way. */
#ifndef CASKIT_CART_MERGE_H
#define CASKIT_CART_MERGE_H

#include "apply_rule.h"

/* Applies a rule, but first finishes the merge by which the cart is frozen, if there is one. */
caskit_status caskit__cart_apply_thawed(cart_call *call, const ck_key *key, cart_rule_fn rule,
                                        void *context);

caskit_status caskit__cart_merge(cart_call *call, const ck_key *source, const ck_key *target,
                                 const cart_order *order);

#endif
