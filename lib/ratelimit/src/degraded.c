#include "degraded.h"

#include <caskit-private/clock.h>
#include <caskit-private/task.h>

enum {
    DEGRADED_RETRY_MS = 1000
};

/* The failure shows no reason to refuse, so the rule is the first that is enforced. */
static caskit_ratelimit_decision fail_closed(const journal_record *hit) {
    const limit_rules *rules = &hit->rules;
    size_t first = caskit__first_enforced(rules);
    if (first == rules->count) {
        return (caskit_ratelimit_decision){.allowed = 1};
    }
    size_t impassable = first_impassable(hit);
    bool never = impassable < rules->count;
    return (caskit_ratelimit_decision){
        .tightest_rule = never ? impassable : first,
        .retry_after_ms = never ? CASKIT_RATELIMIT_NEVER : DEGRADED_RETRY_MS,
    };
}

static void load(limit_journal *journal, const ck_buffer *value, own_record *awaited,
                 int64_t now_ms) {
    if (value->size == 0 || caskit__limit_replay(journal, caskit__buffer_bytes(value), awaited,
                                                 now_ms, NULL) != CASKIT_OK) {
        caskit__limit_begin(journal, 0);
    }
}

static limit_history *history_for(limit_journal *journal, const journal_record *hit,
                                  int64_t now_ms) {
    caskit__history_advance(&journal->history, now_ms);
    caskit__history_serve(&journal->history, &hit->rules, hit->history_ms, now_ms);
    return &journal->history;
}

/* Returns what the subject's own degraded admissions will have used, if this hit is counted. */
static local_use judge(limit_operation *self, const local_subject *subject, int64_t now_ms) {
    limit_journal *read = &self->local.table->scratch[0];
    limit_journal *other = &self->local.table->scratch[1];
    const journal_record *hit = &self->own.record;
    caskit_ratelimit_decision by_own;
    load(other, &subject->own, NULL, now_ms);
    caskit__history_judge(history_for(other, hit, now_ms), &hit->rules, hit->cost, true, now_ms,
                          &by_own);

    /* Another call may have read the value with this very hit in it. */
    own_record sent = {.record = *hit};
    caskit_ratelimit_decision by_reading = {0};
    load(read, &subject->read, &sent, now_ms);
    if (caskit__limit_find(read, &sent) != CK_RECORD_FOUND || sent.verdict.outcome == 0) {
        load(other, &subject->unsent, NULL, now_ms);
        caskit__history_add(history_for(read, hit, now_ms), history_for(other, hit, now_ms),
                            now_ms);
        caskit__history_judge(&read->history, &hit->rules, hit->cost, true, now_ms, &by_reading);
    }

    /* What remains is only a guess, so it is not told. */
    const caskit_ratelimit_decision *stricter =
        by_own.retry_after_ms > by_reading.retry_after_ms ? &by_own : &by_reading;
    size_t first = caskit__first_enforced(&hit->rules);
    first = first < hit->rules.count ? first : 0;
    self->own.decision = (caskit_ratelimit_decision){
        .allowed = stricter->retry_after_ms == 0,
        .retry_after_ms = stricter->retry_after_ms,
        .tightest_rule = stricter->retry_after_ms ? stricter->tightest_rule : first,
    };
    return caskit__local_use_of(&hit->rules, &by_own, now_ms);
}

/* Folds the value and puts the record behind it, as a writer does. False when out of memory. */
static bool append(local_table *table, ck_buffer *value, journal_record record, int64_t now_ms) {
    limit_journal *journal = &table->scratch[0];
    load(journal, value, NULL, now_ms);
    ck_buffer changed = {0};
    caskit__limit_fold(&changed, journal, 0, now_ms);
    record.time_ms = now_ms;
    record.wanted_permits = 0;
    caskit__record_encode(&changed, &record);
    bool appended = !changed.failed;
    caskit__buffer_free(appended ? value : &changed);
    *value = appended ? changed : *value;
    return appended;
}

static bool count_admission(limit_operation *self, local_subject *subject, int64_t now_ms) {
    local_table *table = self->local.table;
    bool in_doubt = self->own.decision.degraded == CASKIT_OUTCOME_UNKNOWN;
    return append(table, &subject->own, self->own.record, now_ms) &&
           append(table, in_doubt ? &subject->read : &subject->unsent, self->own.record, now_ms);
}

static bool is_unanswered(const limit_operation *self) {
    caskit_status status = status_of(self);
    return status == CASKIT_UNAVAILABLE || status == CASKIT_OUTCOME_UNKNOWN ||
           status == CASKIT_SERVER_FULL || status == CASKIT_CONTENTION;
}

/* Takes each table once, in the order of their addresses, so that no two calls wait for each other.
 */
static void for_each_table(limit_operation *const *hits, size_t count,
                           int (*action)(pthread_mutex_t *)) {
    for (uintptr_t last = 0;;) {
        local_table *next = NULL;
        for (size_t i = 0; i < count; i++) {
            local_table *table = hits[i]->local.table;
            if ((uintptr_t)table > last && (!next || (uintptr_t)table < (uintptr_t)next)) {
                next = table;
            }
        }
        if (!next) {
            return;
        }
        action(&next->local.mutex);
        last = (uintptr_t)next;
    }
}

static void answer_together(limit_operation *const *hits, size_t count, int64_t now_ms) {
    static const local_subject unknown;
    local_use uses[CASKIT_RATELIMIT_MAX_PARTS] = {0};
    bool allowed = true;
    for (size_t i = 0; i < count; i++) {
        limit_operation *self = hits[i];
        if (is_unanswered(self) && self->limiter->options.on_failure != CASKIT_RATELIMIT_FAIL) {
            if (self->local.table) {
                const local_subject *subject = caskit__local_find(&self->local);
                uses[i] = judge(self, subject ? subject : &unknown, now_ms);
            } else {
                self->own.decision = fail_closed(&self->own.record);
            }
            self->own.decision.degraded = status_of(self);
            self->entry.member.status = CASKIT_OK;
        }
        allowed &= status_of(self) == CASKIT_OK && self->own.decision.allowed;
    }
    for (size_t i = 0; i < count && allowed; i++) {
        limit_operation *self = hits[i];
        if (!self->local.table || !self->own.decision.degraded || self->peeks) {
            continue;
        }
        local_subject *subject = caskit__local_take(&self->local, now_ms);
        if (subject && count_admission(self, subject, now_ms)) {
            subject->own_use = uses[i];
        } else {
            self->entry.member.status = CK_NO_MEMORY(&self->error);
        }
    }
}

void caskit__limit_degrade(limit_operation *const *hits, size_t count) {
    bool any_unanswered = false;
    for (size_t i = 0; i < count; i++) {
        any_unanswered |= is_unanswered(hits[i]);
    }
    if (any_unanswered && !caskit__cancelled()) {
        for_each_table(hits, count, pthread_mutex_lock);
        answer_together(hits, count, caskit__wall_ms(hits[0]->limiter->client));
        for_each_table(hits, count, pthread_mutex_unlock);
    }
}

/* Without memory the change is not seen, as if another process had made it. */
void caskit__limit_change_locally(limit_operation *self) {
    local_table *table = self->local.table;
    if (!table) {
        return;
    }
    pthread_mutex_lock(&table->local.mutex);
    local_subject *subject = caskit__local_find(&self->local);
    if (subject && (subject->own.size > 0 || is_unanswered(self))) {
        int64_t now_ms = caskit__wall_ms(self->limiter->client);
        /* A reading that has the record already passes over it. */
        append(table, &subject->read, self->own.record, now_ms);
        append(table, &subject->unsent, self->own.record, now_ms);
        append(table, &subject->own, self->own.record, now_ms);
    }
    pthread_mutex_unlock(&table->local.mutex);
}
