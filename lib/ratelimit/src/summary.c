#include "summary.h"

#include "journal/journal.h"
#include "judge.h"

/* Without a policy, a rule that nothing fills shows what counts and whether there is a block. */
static void find_last_policy(journal_record *hit, const limit_journal *journal, int64_t now_ms) {
    ck_reader reader = caskit__reader(journal->head.last_hit);
    caskit__record_decode(&reader, hit);
    if (reader.failed || hit->kind != RECORD_HIT) {
        limit_rule any = {UINT64_MAX, .window_ms = caskit__history_longest_ms(&journal->history)};
        *hit = (journal_record){RECORD_HIT, .rules = {.count = 1, .at = {any}}};
    }
    hit->wait_ms = 0;
    /* Past its bounds a calendar rule would refuse, though the new period is empty. */
    for (limit_rule *rule = hit->rules.at; rule < hit->rules.at + hit->rules.count; rule++) {
        if (is_calendar(rule) && now_ms >= rule->bounds_ms[2]) {
            rule->bounds_ms[1] = now_ms;
            rule->bounds_ms[2] = now_ms + 1;
        }
    }
}

caskit_status caskit__limit_summarize(caskit_ratelimit_usage *usage, caskit_bytes stored,
                                      int64_t now_ms, caskit_error *error) {
    limit_journal journal;
    CK_TRY(caskit__limit_replay(&journal, stored, NULL, now_ms, error));
    limit_history *history = &journal.history;
    caskit__history_advance(history, now_ms);
    journal_record hit = {0};
    find_last_policy(&hit, &journal, now_ms);
    caskit_ratelimit_decision decision;
    caskit__judge(history, &hit, 1, false, now_ms, &decision);
    *usage = CASKIT_STRUCT(caskit_ratelimit_usage, .subject = journal.head.subject,
                           .retry_after_ms = decision.retry_after_ms, .blocked = decision.blocked);
    bool only_shadows = caskit__first_enforced(&hit.rules) == hit.rules.count;
    double fullest = -1;
    for (const limit_rule *rule = hit.rules.at; rule < hit.rules.at + hit.rules.count; rule++) {
        uint64_t used = caskit__used_under(history, rule, now_ms);
        double share = (double)used / (double)CK_MAX(rule->limit, 1);
        if (share > fullest && (!rule->shadow || only_shadows)) {
            fullest = share;
            usage->used = used;
            usage->limit = rule->limit == UINT64_MAX ? 0 : rule->limit;
            usage->window_ms = rule->window_ms;
        }
    }
    return CASKIT_OK;
}
