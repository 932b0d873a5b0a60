/* The rules of a policy, without their labels. */
#ifndef CASKIT_RATELIMIT_RULES_H
#define CASKIT_RATELIMIT_RULES_H

#include <caskit/ratelimit.h>

typedef struct limit_rule {
    uint64_t limit;
    uint64_t window_ms;
    uint64_t shadow; /* 1 if it is judged and reported, and never refuses. */
} limit_rule;

/* Unused rules are zero, so that two sets can be compared as bytes. */
typedef struct limit_rules {
    size_t count;
    limit_rule at[CASKIT_RATELIMIT_MAX_RULES];
} limit_rules;

/* The index of the first rule that is no shadow rule, or `count` if all are. */
size_t caskit__first_enforced(const limit_rules *rules);
uint64_t caskit__longest_window_ms(const limit_rules *rules);

#endif
