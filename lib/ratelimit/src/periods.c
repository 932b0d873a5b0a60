#include "periods.h"

#include <caskit-private/checks.h>

static size_t index_of(const limit_periods *periods, limit_period wanted) {
    size_t i = 0;
    while (i < periods->count &&
           (periods->at[i].start_ms != wanted.start_ms || periods->at[i].end_ms != wanted.end_ms)) {
        i++;
    }
    return i;
}

limit_period caskit__period_at(const limit_periods *periods, const limit_rule *rule,
                               int64_t time_ms) {
    const int64_t *bounds_ms = &rule->bounds_ms[time_ms >= rule->bounds_ms[1]];
    limit_period period = {.start_ms = bounds_ms[0], .end_ms = bounds_ms[1]};
    size_t index = index_of(periods, period);
    return index < periods->count ? periods->at[index] : period;
}

/* A full list gives up the period that ends first. */
static void keep(limit_periods *periods, limit_period period) {
    size_t index = index_of(periods, period);
    if (index == MAX_PERIODS) {
        index = 0;
        for (size_t i = 1; i < MAX_PERIODS; i++) {
            index = periods->at[i].end_ms < periods->at[index].end_ms ? i : index;
        }
    }
    periods->count += index == periods->count;
    periods->at[index] = period;
}

/* What a hit brings is about its own period, and not the next. */
static bool wants_use(const limit_rule *rule, limit_period period) {
    return rule->restore > 0 && !period.is_restored && period.start_ms == rule->bounds_ms[0];
}

void caskit__periods_serve(limit_periods *periods, const limit_rules *rules, int64_t time_ms) {
    for (const limit_rule *rule = rules->at; rule < rules->at + rules->count; rule++) {
        if (!is_calendar(rule)) {
            continue;
        }
        limit_period period = caskit__period_at(periods, rule, time_ms);
        if (wants_use(rule, period) && rule->restore >= RESTORE_GIVEN) {
            /* What was charged since the loss is in the program's records too. */
            period.used = CK_MAX(period.used, rule->restore - RESTORE_GIVEN);
            period.is_restored = true;
        }
        keep(periods, period);
    }
}

bool caskit__periods_lack_use(const limit_periods *periods, const limit_rules *rules,
                              int64_t time_ms) {
    for (const limit_rule *rule = rules->at; rule < rules->at + rules->count; rule++) {
        if (rule->restore == RESTORE_WANTED &&
            wants_use(rule, caskit__period_at(periods, rule, time_ms))) {
            return true;
        }
    }
    return false;
}

static void change_use(limit_period *period, int64_t cost) {
    period->used = CK_MIN((uint64_t)CK_MAX((int64_t)period->used + cost, 0), MAX_STORED_COST);
}

void caskit__periods_spend(limit_periods *periods, int64_t time_ms, int64_t cost) {
    for (limit_period *each = periods->at; each < periods->at + periods->count; each++) {
        if (each->start_ms <= time_ms && time_ms < each->end_ms) {
            change_use(each, cost);
        }
    }
}

void caskit__periods_add(limit_periods *periods, const limit_periods *other) {
    for (size_t i = 0; i < other->count; i++) {
        size_t index = index_of(periods, other->at[i]);
        if (index < periods->count) {
            change_use(&periods->at[index], (int64_t)other->at[i].used);
        }
    }
}

void caskit__periods_drop_ended(limit_periods *periods, int64_t now_ms) {
    size_t kept = 0;
    for (size_t i = 0; i < periods->count; i++) {
        if (now_ms < periods->at[i].end_ms + PERIOD_GRACE_MS) {
            periods->at[kept++] = periods->at[i];
        }
    }
    periods->count = kept;
}

bool caskit__periods_count(const limit_periods *periods, int64_t time_ms, int64_t now_ms) {
    for (const limit_period *each = periods->at; each < periods->at + periods->count; each++) {
        if (each->used > 0 && each->start_ms <= time_ms && now_ms < each->end_ms) {
            return true;
        }
    }
    return false;
}

int64_t caskit__periods_end_ms(const limit_periods *periods) {
    int64_t end_ms = 0;
    for (const limit_period *each = periods->at; each < periods->at + periods->count; each++) {
        end_ms = each->used > 0 ? CK_MAX(end_ms, each->end_ms) : end_ms;
    }
    return end_ms;
}
