/* What records do to a history, and what a hit is told. Pure. Advance the history to `now_ms`
 * first. */
#ifndef CASKIT_RATELIMIT_JUDGE_H
#define CASKIT_RATELIMIT_JUDGE_H

#include "journal/record.h"

typedef struct limit_ruling {
    uint64_t outcome;  /* As in a verdict. */
    uint64_t due_bans; /* Bit i is set if the hit starts the ban of rule i. */
} limit_ruling;

/* Judges the hit as if it had this cost, on a history that serves its rules. If it is allowed and
 * `spends`, the decision says what remains after it. */
limit_ruling caskit__judge(const limit_history *history, const journal_record *hit, uint64_t cost,
                           bool spends, int64_t now_ms, caskit_ratelimit_decision *decision);

uint64_t caskit__used_under(const limit_history *history, const limit_rule *rule, int64_t now_ms);

/* Serves, judges, and then spends or bans. Also for a charge. Returns the outcome. */
uint64_t caskit__history_hit(limit_history *history, const journal_record *hit, int64_t now_ms,
                             caskit_ratelimit_decision *decision);

/* Any record but a hit, a charge or a reset. Returns the outcome. */
uint64_t caskit__history_change(limit_history *history, const journal_record *record,
                                uint64_t incarnation, int64_t now_ms);

/* The enforced rules share one ban with the operator. A shadow rule has its own. */
static inline uint64_t ban_name_of(const limit_rule *rule) {
    return rule->shadow ? (rule->limit << 24 ^ rule->window_ms << 4 ^ rule->kind << 1) | 1
                        : ENFORCED_BAN;
}

#endif
