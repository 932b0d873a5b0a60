/* The rules of a policy, without their labels and time zones. */
#ifndef CASKIT_RATELIMIT_RULES_H
#define CASKIT_RATELIMIT_RULES_H

#include <caskit/ratelimit.h>

#include <stdbool.h>
#include <stddef.h>

/* A rule's `restore`. From RESTORE_GIVEN on, it is that plus the use so far. */
enum {
    RESTORE_WANTED = 1,
    RESTORE_GIVEN = 2,
};

typedef struct limit_rule {
    uint64_t limit;
    uint64_t window_ms; /* Of a concurrency rule, the lease. */
    uint64_t shadow;    /* 1 if it is judged and reported, and never refuses. */
    uint64_t kind;      /* A caskit_ratelimit_rule_kind. */
    uint64_t ban_ms;

    /* A calendar rule in a hit has the start of the hit's period, its end, and the end of the next.
     * A hit that is late or booked may count in that one. */
    int64_t bounds_ms[3];
    uint64_t restore;
} limit_rule;

typedef struct limit_rules {
    size_t count;
    bool has_terms; /* Some rule is more than a sliding window. */
    limit_rule at[CASKIT_RATELIMIT_MAX_RULES];
} limit_rules;

/* The bytes that are in use. Most policies fill only a small part of the struct. */
static inline size_t size_of_rules(const limit_rules *rules) {
    return offsetof(limit_rules, at) + rules->count * sizeof(limit_rule);
}

static inline bool is_calendar(const limit_rule *rule) {
    return rule->kind != CASKIT_RATELIMIT_SLIDING && rule->kind != CASKIT_RATELIMIT_CONCURRENT;
}

/* What a hit of this cost takes of the rule's limit. */
static inline uint64_t units_under(const limit_rule *rule, uint64_t cost) {
    return rule->kind == CASKIT_RATELIMIT_CONCURRENT ? cost > 0 : cost;
}

/* The index of the first rule that is no shadow rule, or `count` if all are. */
size_t caskit__first_enforced(const limit_rules *rules);
/* Among the rules of one kind; 0 if there is none. */
uint64_t caskit__longest_window_ms(const limit_rules *rules, caskit_ratelimit_rule_kind kind);

static inline uint64_t lease_of(const limit_rules *rules) {
    return rules->has_terms ? caskit__longest_window_ms(rules, CASKIT_RATELIMIT_CONCURRENT) : 0;
}

#endif
