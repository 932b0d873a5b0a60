/* What a subject has used in each calendar period that a rule has named. Pure. */
#ifndef CASKIT_RATELIMIT_PERIODS_H
#define CASKIT_RATELIMIT_PERIODS_H

#include "rules.h"

/* Small enough that no sum over a whole log overflows. */
#define MAX_STORED_COST (UINT64_C(1) << 52)

enum {
    /* For each rule, the period before, the present one and the next. */
    MAX_PERIODS = 3 * CASKIT_RATELIMIT_MAX_RULES,
    /* A period is kept so long past its end, for a host whose clock is behind. */
    PERIOD_GRACE_MS = 60000,
};

typedef struct limit_period {
    int64_t start_ms;
    int64_t end_ms;
    uint64_t used;
    bool is_restored; /* The program's own records have been taken into `used`. */
} limit_period;

typedef struct limit_periods {
    size_t count;
    limit_period at[MAX_PERIODS];
} limit_periods;

/* The rule's period at this time, stored or not. Outside the rule's bounds it is the nearest. */
limit_period caskit__period_at(const limit_periods *periods, const limit_rule *rule,
                               int64_t time_ms);

/* Makes the list keep the rules' periods at this time, and takes in any use that they bring. */
void caskit__periods_serve(limit_periods *periods, const limit_rules *rules, int64_t time_ms);
/* Whether a rule waits for its period's use so far. */
bool caskit__periods_lack_use(const limit_periods *periods, const limit_rules *rules,
                              int64_t time_ms);

/* Adds to each period that holds this time. A negative cost is given back. */
void caskit__periods_spend(limit_periods *periods, int64_t time_ms, int64_t cost);
void caskit__periods_add(limit_periods *periods, const limit_periods *other);
void caskit__periods_drop_ended(limit_periods *periods, int64_t now_ms);

/* Whether what was spent at `time_ms` still counts in some period. */
bool caskit__periods_count(const limit_periods *periods, int64_t time_ms, int64_t now_ms);

/* The latest end of a period that has anything to lose, or 0. */
int64_t caskit__periods_end_ms(const limit_periods *periods);

#endif
