#include "decide.h"

#include "degraded.h"
#include "ticket.h"

#include <caskit-private/task.h>

typedef struct restore_call {
    const caskit_ratelimit_options *options;
    caskit_ratelimit_period period;
    uint64_t used;
    caskit_status status;
} restore_call;

static void call_restore(void *argument) {
    restore_call *self = argument;
    self->status =
        self->options->restore(self->options->restore_context, &self->period, &self->used);
}

static caskit_status ask_for_use(limit_operation *hit) {
    limit_rules *rules = &hit->own.record.rules;
    for (size_t i = 0; i < rules->count; i++) {
        limit_rule *rule = &rules->at[i];
        if (rule->restore != RESTORE_WANTED) {
            continue;
        }
        restore_call asked = {&hit->limiter->options,
                              .period = {sizeof asked.period, hit->subject, hit->policy->labels[i],
                                         rule->bounds_ms[0], rule->bounds_ms[1]}};
        caskit__call_back(call_restore, &asked);
        if (asked.status != CASKIT_OK) {
            return CK_FAIL(&hit->error, asked.status,
                           "the use so far under the rule '%s' could not be restored",
                           asked.period.label);
        }
        rule->restore = RESTORE_GIVEN + CK_MIN(asked.used, MAX_STORED_COST);
    }
    return CASKIT_OK;
}

/* The hits that come back with their periods' use have spent nothing so far. */
static void restore_quotas(ck_call *call, limit_operation *const *hits, size_t count) {
    limit_operation *again[CASKIT_RATELIMIT_MAX_PARTS];
    size_t again_count = 0;
    for (size_t i = 0; i < count; i++) {
        limit_operation *hit = hits[i];
        if (status_of(hit) == CASKIT_OK && hit->own.verdict.outcome == OUTCOME_UNRESTORED &&
            (hit->entry.member.status = ask_for_use(hit)) == CASKIT_OK) {
            caskit__hint_set(hit->hint, call->began_us, 0);
            again[again_count++] = hit;
        }
    }
    if (again_count > 0) {
        /* The time-out is for memcached, and not for the program's database. */
        caskit__call_renew(call);
        caskit__limit_operate(call, again, again_count);
    }
}

/* Returns whether any rule waits for its period's use. */
static bool mark_restorable(limit_operation *hit) {
    limit_rules *rules = &hit->own.record.rules;
    bool any = false;
    for (size_t i = 0; hit->limiter->options.restore && i < rules->count; i++) {
        if (is_calendar(&rules->at[i]) && rules->at[i].restore < RESTORE_GIVEN) {
            rules->at[i].restore = RESTORE_WANTED;
            any = true;
        }
    }
    return any;
}

void caskit__limit_operate_restoring(ck_call *call, limit_operation *const *hits, size_t count) {
    bool may_restore = false;
    for (size_t i = 0; i < count; i++) {
        may_restore |= mark_restorable(hits[i]);
    }
    caskit__limit_operate(call, hits, count);
    if (may_restore) {
        restore_quotas(call, hits, count);
    }
}

void caskit__limit_decide(ck_call *call, limit_operation *const *hits, size_t count) {
    caskit__limit_operate_restoring(call, hits, count);
    caskit__limit_degrade(hits, count);
}

void caskit__limit_refer_to_hit(journal_record *record, const limit_operation *hit,
                                record_kind kind) {
    const journal_verdict *verdict = &hit->own.verdict;
    int64_t time_ms = verdict->time_ms + (record->wait_ms > 0 ? (int64_t)verdict->outcome - 1 : 0);
    record->kind = kind;
    record->admission = (limit_admission){hit->incarnation, admission_of(record->cost, time_ms),
                                          caskit__record_reach_ms(record)};
    record->named = kind == RECORD_SETTLE || lease_of(&record->rules) > 0;
    record->name = record->id;
    record->wait_ms = 0;
    for (size_t i = 0; i < record->rules.count; i++) {
        record->rules.at[i].restore = 0;
    }
}

void caskit__limit_issue_ticket(const limit_operation *hit) {
    if (hit->ticket) {
        journal_record settlement = hit->own.record;
        caskit__limit_refer_to_hit(&settlement, hit, RECORD_SETTLE);
        /* A settlement gets its own ID, time and cost, so the ID's place can say more of the hit.
         */
        settlement.id = hit->own.decision.degraded;
        settlement.time_ms = 0;
        settlement.cost = 0;
        caskit__ticket_write(hit->ticket, &hit->key, &settlement);
    }
}
