/* What each kind of record does to a history. */
#include "judge.h"

#include <caskit-private/checks.h>

/* The last place is kept for the enforced ban, so that shadow rules cannot crowd it out. */
static void start_ban(limit_history *history, limit_hold ban) {
    caskit__hold_drop(history->bans, &history->ban_count, ban.name);
    if (history->ban_count < MAX_BANS - (ban.name != ENFORCED_BAN)) {
        history->bans[history->ban_count++] = ban;
    }
}

static void start_bans(limit_history *history, const limit_rules *rules, uint64_t due,
                       int64_t now_ms) {
    uint64_t enforced_ms = 0;
    for (size_t i = 0; i < rules->count; i++) {
        const limit_rule *rule = &rules->at[i];
        if (due >> i & 1 && (rule->shadow || rule->ban_ms > enforced_ms)) {
            start_ban(history, (limit_hold){ban_name_of(rule), now_ms, rule->ban_ms});
            enforced_ms = rule->shadow ? enforced_ms : rule->ban_ms;
        }
    }
}

static void spend(limit_history *history, const limit_rules *rules, limit_entry entry,
                  int64_t now_ms) {
    if (entry.time_ms > now_ms) {
        history->bookings[history->booking_count++] = entry;
        caskit__periods_serve(&history->periods, rules, entry.time_ms);
    } else {
        caskit__history_spend(history, entry);
    }
    caskit__periods_spend(&history->periods, entry.time_ms, (int64_t)entry.cost);
}

static bool is_settled(const limit_history *history, uint64_t name) {
    for (size_t i = 0; i < history->settled_count; i++) {
        if (history->settled[i] == name) {
            return true;
        }
    }
    return false;
}

/* What `settled` has of a hit whose release came first. */
static uint64_t released_name(uint64_t id) {
    return ~id;
}

uint64_t caskit__history_hit(limit_history *history, const journal_record *hit, int64_t now_ms,
                             caskit_ratelimit_decision *decision) {
    /* Its settlement has overtaken it, and has spent the whole cost. */
    if (is_traced(hit) && is_settled(history, hit->id)) {
        return 0;
    }
    caskit__history_serve(history, &hit->rules, hit->history_ms, now_ms);
    limit_ruling ruling = caskit__judge(history, hit, hit->cost, true, now_ms, decision);
    if (ruling.due_bans) {
        start_bans(history, &hit->rules, ruling.due_bans, now_ms);
        caskit__judge(history, hit, hit->cost, true, now_ms, decision);
    }
    if (!is_admission(ruling.outcome)) {
        return ruling.outcome;
    }
    limit_entry admission = admission_of(hit->cost, now_ms + (int64_t)decision->wait_ms);
    spend(history, &hit->rules, admission, now_ms);
    if (is_traced(hit)) {
        caskit__history_keep_trace(history, (limit_trace){hit->id, admission.time_ms});
    } else if (hit->named && admission.time_ms == now_ms) {
        caskit__history_keep_receipt(history, (limit_receipt){hit->name, admission});
    }
    /* Only a shadow rule admits a call when all slots are taken. */
    uint64_t lease_ms = hit->kind == RECORD_HIT ? lease_of(&hit->rules) : 0;
    if (lease_ms > 0 && history->slot_count < CASKIT_RATELIMIT_MAX_SLOTS &&
        !(is_traced(hit) && is_settled(history, released_name(hit->id)))) {
        history->slots[history->slot_count++] = (limit_hold){hit->id, now_ms, lease_ms};
    }
    return ruling.outcome;
}

/* Returns false if the ticket is among them already. */
static bool note_settled(limit_history *history, uint64_t name) {
    if (is_settled(history, name)) {
        return false;
    }
    if (history->settled_count == MAX_SETTLED) {
        CK_REMOVE(history->settled, history->settled_count, 0);
    }
    history->settled[history->settled_count++] = name;
    return true;
}

static void settle(limit_history *history, const journal_record *record, uint64_t incarnation,
                   int64_t now_ms) {
    limit_admission estimate = record->admission;
    /* A degraded admission has no incarnation, so only its trace tells that it is here. */
    if (caskit__history_take_trace(history, record->name, &estimate.entry.time_ms)) {
        estimate.incarnation = incarnation;
    }
    uint64_t counted = estimate.incarnation == incarnation ? estimate.entry.cost : 0;
    uint64_t cost = CK_MIN(record->cost, CASKIT_RATELIMIT_MAX_LIMIT);
    if (cost > counted) {
        /* In the hit's own entry it would count for nothing once that has left the window. */
        caskit__history_serve(history, &record->rules, record->history_ms, now_ms);
        spend(history, &record->rules, (limit_entry){now_ms, cost - counted}, now_ms);
    } else {
        estimate.entry.cost = counted - cost;
        caskit__history_give_back(history, &estimate, incarnation, now_ms);
    }
}

static bool release(limit_history *history, const journal_record *record) {
    bool had_slot = caskit__hold_drop(history->slots, &history->slot_count, record->name);
    if (!had_slot && record->may_be_early) {
        note_settled(history, released_name(record->name));
    }
    return had_slot;
}

static bool renew(limit_history *history, uint64_t name, int64_t now_ms) {
    size_t index = caskit__hold_find(history->slots, history->slot_count, name);
    if (index < history->slot_count) {
        history->slots[index].since_ms = now_ms;
    }
    return index < history->slot_count;
}

uint64_t caskit__history_change(limit_history *history, const journal_record *record,
                                uint64_t incarnation, int64_t now_ms) {
    switch (record->kind) {
    case RECORD_REFUND:
        return caskit__history_refund(history, record->name, now_ms);
    case RECORD_GIVE_BACK:
        if (record->named) {
            caskit__hold_drop(history->slots, &history->slot_count, record->name);
        }
        return caskit__history_give_back(history, &record->admission, incarnation, now_ms);
    case RECORD_SETTLE:
        if (!note_settled(history, record->name)) {
            return 0;
        }
        caskit__hold_drop(history->slots, &history->slot_count, record->name);
        settle(history, record, incarnation, now_ms);
        return 1;
    case RECORD_RELEASE:
        return release(history, record);
    case RECORD_RENEW:
        return renew(history, record->name, now_ms);
    default:
        start_ban(history, (limit_hold){ENFORCED_BAN, now_ms, record->block_ms});
        return 1;
    }
}
