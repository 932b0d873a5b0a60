/* The decision itself: a history and a hit in, an answer out. */
#include "judge.h"

#include <caskit-private/checks.h>

enum {
    /* A slot can be released at any moment, so its lease says little about when to try again. */
    SLOT_RETRY_MS = 1000
};

/* What one rule counts. For a sliding window that is the log from `first` on, and all bookings. */
typedef struct rule_view {
    const limit_history *history;
    const limit_rule *rule;
    int64_t now_ms;
    size_t first;
    uint64_t used;
    uint64_t banned_ms; /* What is left of the ban that it would obey. */
} rule_view;

static rule_view view_rule(const limit_history *history, const limit_rule *rule, int64_t now_ms) {
    rule_view view = {history, rule, now_ms, .first = history->entry_count};
    if (rule->kind == CASKIT_RATELIMIT_SLIDING) {
        int64_t start_ms = now_ms - (int64_t)rule->window_ms;
        while (view.first > 0 && history->entries[view.first - 1].time_ms > start_ms) {
            view.used += history->entries[--view.first].cost;
        }
        for (size_t i = 0; i < history->booking_count; i++) {
            view.used += history->bookings[i].cost;
        }
    } else if (is_calendar(rule)) {
        view.used = caskit__period_at(&history->periods, rule, now_ms).used;
    } else {
        view.used = history->slot_count;
    }
    if (history->ban_count > 0) {
        size_t ban = caskit__hold_find(history->bans, history->ban_count, ban_name_of(rule));
        view.banned_ms =
            ban < history->ban_count ? (uint64_t)(end_of_hold(&history->bans[ban]) - now_ms) : 0;
    }
    return view;
}

uint64_t caskit__used_under(const limit_history *history, const limit_rule *rule, int64_t now_ms) {
    return view_rule(history, rule, now_ms).used;
}

static uint64_t wait_in_window(const rule_view *view, uint64_t target) {
    const limit_history *history = view->history;
    int64_t start_ms = view->now_ms - (int64_t)view->rule->window_ms;
    int64_t leaves_ms = start_ms;
    uint64_t used = view->used;
    for (size_t i = view->first; used > target; i++) {
        limit_entry entry = i < history->entry_count ? history->entries[i]
                                                     : history->bookings[i - history->entry_count];
        used -= entry.cost;
        leaves_ms = CK_MAX(leaves_ms, entry.time_ms);
    }
    return (uint64_t)(leaves_ms - start_ms);
}

/* The first moment from `time_ms` on whose period holds at most `target`. Outside the rule's bounds
 * nothing is known, so there it is never `time_ms` itself. */
static int64_t room_in_calendar(const rule_view *view, uint64_t target, int64_t time_ms) {
    const limit_rule *rule = view->rule;
    if (time_ms >= rule->bounds_ms[2]) {
        return time_ms + 1;
    }
    time_ms = CK_MAX(time_ms, rule->bounds_ms[0]);
    while (time_ms < rule->bounds_ms[2]) {
        limit_period period = caskit__period_at(&view->history->periods, rule, time_ms);
        if (period.used <= target) {
            break;
        }
        time_ms = period.end_ms;
    }
    return time_ms;
}

static uint64_t wait_for_a_slot(const rule_view *view) {
    const limit_history *history = view->history;
    int64_t wait_ms = SLOT_RETRY_MS;
    for (size_t i = 0; i < history->slot_count; i++) {
        wait_ms = CK_MIN(wait_ms, end_of_hold(&history->slots[i]) - view->now_ms);
    }
    return (uint64_t)wait_ms;
}

/* How long until the rule counts at most `target`. */
static uint64_t wait_until_down_to(const rule_view *view, uint64_t target) {
    if (view->rule->kind == CASKIT_RATELIMIT_SLIDING) {
        return wait_in_window(view, target);
    }
    if (is_calendar(view->rule)) {
        return (uint64_t)(room_in_calendar(view, target, view->now_ms) - view->now_ms);
    }
    return view->used > target ? wait_for_a_slot(view) : 0;
}

static uint64_t wait_for_room(const rule_view *view, uint64_t cost) {
    uint64_t units = units_under(view->rule, cost);
    uint64_t limit = view->rule->limit;
    return units > limit ? CASKIT_RATELIMIT_NEVER : wait_until_down_to(view, limit - units);
}

/* The time until more remains than does now, or 0 if no more ever will, or nobody can tell when. */
static uint64_t time_to_reset(const rule_view *view, uint64_t spent) {
    const limit_rule *rule = view->rule;
    if (rule->limit == 0 || rule->kind == CASKIT_RATELIMIT_CONCURRENT || view->used + spent == 0) {
        return 0;
    }
    if (is_calendar(rule)) {
        int64_t end_ms = caskit__period_at(&view->history->periods, rule, view->now_ms).end_ms;
        return (uint64_t)CK_MAX(end_ms - view->now_ms, 0);
    }
    /* Past the limit, more remains only once the excess has left too. */
    uint64_t target = CK_MIN(view->used + spent, rule->limit) - 1;
    if (target < spent) {
        return rule->window_ms;
    }
    uint64_t wait_ms = wait_in_window(view, target - spent);
    return spent > 0 ? CK_MIN(wait_ms, rule->window_ms) : wait_ms;
}

/* Turns a refusal into a booking if the hit's turn is near enough. No booking lies behind the turn,
 * so the windows that end later gain nothing else, and only the calendars are left to ask. */
static void book(const rule_view *views, const journal_record *hit,
                 caskit_ratelimit_decision *decision) {
    const limit_history *history = views->history;
    int64_t now_ms = views->now_ms;
    int64_t turn_ms = now_ms + (int64_t)decision->retry_after_ms;
    if (history->booking_count > 0) {
        turn_ms = CK_MAX(turn_ms, history->bookings[history->booking_count - 1].time_ms);
    }
    bool fits = true;
    for (size_t i = 0; i < hit->rules.count; i++) {
        const limit_rule *rule = views[i].rule;
        if (is_calendar(rule) && !rule->shadow) {
            turn_ms = room_in_calendar(&views[i], rule->limit - hit->cost, turn_ms);
        }
    }
    for (size_t i = 0; i < hit->rules.count; i++) {
        const limit_rule *rule = views[i].rule;
        fits &= !is_calendar(rule) || rule->shadow ||
                room_in_calendar(&views[i], rule->limit - hit->cost, turn_ms) == turn_ms;
    }
    uint64_t wait_ms = (uint64_t)(turn_ms - now_ms);
    fits &= wait_ms <= hit->wait_ms && history->booking_count < CASKIT_RATELIMIT_MAX_BOOKINGS;
    decision->wait_ms = fits ? wait_ms : 0;
    decision->retry_after_ms = fits ? 0 : CK_MAX(wait_ms, 1);
}

/* Returns a bit for each rule with a ban that the hit passes, and that is not serving it already.
 */
static uint64_t find_waits(const rule_view *views, size_t count, uint64_t cost,
                           caskit_ratelimit_decision *decision) {
    uint64_t passed = 0;
    uint64_t longest_rank = 0;
    for (size_t i = 0; i < count; i++) {
        const rule_view *view = &views[i];
        uint64_t own_ms = wait_for_room(view, cost);
        uint64_t wait_ms = CK_MAX(own_ms, view->banned_ms);
        bool has_ban = view->rule->ban_ms > 0;
        passed |= (uint64_t)(has_ban && own_ms > 0 && own_ms != CASKIT_RATELIMIT_NEVER &&
                             view->banned_ms == 0)
                  << i;
        if (view->rule->shadow) {
            decision->shadow_refusals |= (uint64_t)(wait_ms > 0) << i;
            continue;
        }
        /* A ban gives all rules one wait, and then the rule that bans is named. */
        uint64_t rank = view->banned_ms > 0 && has_ban;
        if (wait_ms > decision->retry_after_ms ||
            (wait_ms == decision->retry_after_ms && rank > longest_rank)) {
            decision->retry_after_ms = wait_ms;
            decision->tightest_rule = i;
            longest_rank = rank;
        }
        decision->blocked = view->banned_ms > 0;
    }
    return passed;
}

static void tell_what_remains(const rule_view *views, const journal_record *hit, uint64_t spent,
                              caskit_ratelimit_decision *decision) {
    bool only_shadows = caskit__first_enforced(&hit->rules) == hit->rules.count;
    decision->remaining = UINT64_MAX;
    for (size_t i = 0; i < hit->rules.count; i++) {
        const rule_view *view = &views[i];
        const limit_rule *rule = view->rule;
        bool takes_none = hit->kind == RECORD_CHARGE && rule->kind == CASKIT_RATELIMIT_CONCURRENT;
        uint64_t units =
            takes_none ? 0 : CK_MIN(units_under(rule, spent), CASKIT_RATELIMIT_MAX_LIMIT);
        uint64_t remaining = rule->limit - CK_MIN(view->used + units, rule->limit);
        uint64_t reset_ms = time_to_reset(view, units);
        if (view->banned_ms > 0) {
            reset_ms = CK_MAX(remaining > 0 ? 0 : reset_ms, view->banned_ms);
            remaining = 0;
        }
        decision->rule_remaining[i] = remaining;
        decision->rule_reset_ms[i] = reset_ms;
        if ((!rule->shadow || only_shadows) && remaining < decision->remaining) {
            decision->remaining = remaining;
            decision->tightest_rule = decision->allowed ? i : decision->tightest_rule;
        }
    }
}

limit_ruling caskit__judge(const limit_history *history, const journal_record *hit, uint64_t cost,
                           bool spends, int64_t now_ms, caskit_ratelimit_decision *decision) {
    const limit_rules *rules = &hit->rules;
    *decision = (caskit_ratelimit_decision){0};
    rule_view views[CASKIT_RATELIMIT_MAX_RULES];
    size_t i = 0;
    do {
        views[i] = view_rule(history, &rules->at[i], now_ms);
    } while (++i < rules->count);
    uint64_t passed = 0;
    if (hit->kind != RECORD_CHARGE) {
        passed = find_waits(views, rules->count, cost, decision);
    }
    if (hit->wait_ms > 0 && cost > 0 && !decision->blocked &&
        decision->retry_after_ms != CASKIT_RATELIMIT_NEVER &&
        caskit__first_enforced(rules) < rules->count) {
        book(views, hit, decision);
    }
    decision->allowed = decision->retry_after_ms == 0;
    tell_what_remains(views, hit, decision->allowed && spends ? cost : 0, decision);
    if (rules->has_terms && caskit__periods_lack_use(&history->periods, rules, now_ms)) {
        return (limit_ruling){OUTCOME_UNRESTORED, 0};
    }
    return decision->allowed
               ? (limit_ruling){1 + decision->wait_ms, passed & decision->shadow_refusals}
               : (limit_ruling){0, passed};
}
