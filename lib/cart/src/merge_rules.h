/*
 * The steps of a merge, each on one cart. Pure.
 *
 * Survey the target; freeze the source with what the survey found; have the target rule on the
 * merge, once and for all; and by that verdict end or thaw the source. The frozen source holds all
 * that the last two steps need, so that any client can take them.
 *
 * For any terms but the plain sum, the survey announces the merge in the target, by an entry that
 * holds the terms until the verdict replaces it.
 */
#ifndef CASKIT_CART_MERGE_RULES_H
#define CASKIT_CART_MERGE_RULES_H

#include "rules.h"

/* The first five are stored in the target. */
typedef enum cart_verdict {
    MERGE_APPLIED = 1,
    MERGE_CHECKED_OUT = 2,
    MERGE_BUSY = 3, /* The target was itself being merged, or had ended: survey it again. */
    MERGE_TOO_FULL = 4,
    MERGE_ATTRIBUTES_DIFFER = 5,
    MERGE_LOST,      /* The target is gone, and whatever was merged with it. */
    MERGE_FORGOTTEN, /* The target is there, and may or may not have the lines. */
} cart_verdict;

typedef struct merge_plan {
    const cart_order *order;
    cart_merge merge;
    bool surveyed; /* Until then, the source is only checked. */
    uint64_t source_lifetime_ms;
} merge_plan;

/* The context of both is a merge_plan. Neither sets an outcome if the merge can go on. */
caskit_status caskit__cart_prepare_target_rule(void *context, cart_turn *turn, caskit_error *error);
caskit_status caskit__cart_freeze_rule(void *context, cart_turn *turn, caskit_error *error);

typedef struct merge_attempt {
    const cart_state *source; /* As it was frozen. */
    cart_edits edits;
    bool no_room; /* The server has refused the merged cart. */
    cart_verdict verdict;
    caskit_error why_full;
} merge_attempt;

/* Free `edits.each` at the end. */
caskit_status caskit__cart_attempt_begin(merge_attempt *attempt, const cart_state *source,
                                         caskit_error *error);

/* The context of both is a merge_attempt. */
caskit_status caskit__cart_verdict_rule(void *context, cart_turn *turn, caskit_error *error);
caskit_status caskit__cart_settle_rule(void *context, cart_turn *turn, caskit_error *error);

#endif
