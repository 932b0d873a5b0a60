/* The decision itself: a history and rules in, an answer out. */
#include "history.h"

#include <caskit-private/checks.h>

/* The entries that one rule counts, from `first` to the end of the log. */
typedef struct window_view {
    const limit_history *history;
    size_t first;
    uint64_t used;
    int64_t start_ms; /* The window is (start_ms, now]. */
} window_view;

static window_view view_window(const limit_history *history, uint64_t window_ms, int64_t now_ms) {
    window_view view = {history, history->entry_count, 0, now_ms - (int64_t)window_ms};
    while (view.first > 0 && history->entries[view.first - 1].time_ms > view.start_ms) {
        view.used += history->entries[--view.first].cost;
    }
    return view;
}

/* How long until the window holds at most `target`. */
static uint64_t wait_until_down_to(window_view view, uint64_t target) {
    int64_t leaves_ms = view.start_ms;
    for (size_t i = view.first; view.used > target; i++) {
        view.used -= view.history->entries[i].cost;
        leaves_ms = view.history->entries[i].time_ms;
    }
    return (uint64_t)(leaves_ms - view.start_ms);
}

static uint64_t wait_for_room(window_view view, limit_rule rule, uint64_t cost) {
    return cost > rule.limit ? CASKIT_RATELIMIT_NEVER : wait_until_down_to(view, rule.limit - cost);
}

/* The time until more remains than does now, or 0 if no more ever will. */
static uint64_t time_to_reset(window_view view, limit_rule rule, uint64_t spent) {
    if (rule.limit == 0) {
        return 0;
    }
    if (view.used == 0) {
        return spent > 0 ? rule.window_ms : 0;
    }
    uint64_t wait_ms = wait_until_down_to(view, CK_MIN(view.used, rule.limit) - 1);
    return spent > 0 ? CK_MIN(wait_ms, rule.window_ms) : wait_ms;
}

void caskit__history_judge(const limit_history *history, const limit_rules *rules, uint64_t cost,
                           bool spends, int64_t now_ms, caskit_ratelimit_decision *decision) {
    *decision = (caskit_ratelimit_decision){.remaining = UINT64_MAX};
    window_view views[CASKIT_RATELIMIT_MAX_RULES];
    for (size_t i = 0; i < rules->count; i++) {
        views[i] = view_window(history, rules->at[i].window_ms, now_ms);
        uint64_t wait_ms = wait_for_room(views[i], rules->at[i], cost);
        if (rules->at[i].shadow) {
            decision->shadow_refusals |= (uint64_t)(wait_ms > 0) << i;
        } else if (wait_ms > decision->retry_after_ms) {
            decision->retry_after_ms = wait_ms;
            decision->tightest_rule = i;
        }
    }
    decision->allowed = decision->retry_after_ms == 0;
    uint64_t spent = decision->allowed && spends ? cost : 0;
    bool only_shadows = caskit__first_enforced(rules) == rules->count;
    for (size_t i = 0; i < rules->count; i++) {
        limit_rule rule = rules->at[i];
        uint64_t remaining = rule.limit - CK_MIN(views[i].used, rule.limit);
        remaining -= CK_MIN(spent, remaining);
        decision->rule_remaining[i] = remaining;
        decision->rule_reset_ms[i] = time_to_reset(views[i], rule, spent);
        if ((!rule.shadow || only_shadows) && remaining < decision->remaining) {
            decision->remaining = remaining;
            decision->tightest_rule = decision->allowed ? i : decision->tightest_rule;
        }
    }
}
