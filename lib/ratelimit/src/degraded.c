#include "degraded.h"

#include "judge.h"

#include <caskit-private/clock.h>
#include <caskit-private/task.h>

#include <string.h>

enum {
    DEGRADED_RETRY_MS = 1000
};

/* In a settlement, this stands for the incarnation of the local value that it is put behind. */
#define LOCAL_INCARNATION UINT64_MAX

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

/* The hit as the table takes it. A turn or a quota's use can be had only from the server. */
static journal_record local_form(const journal_record *record) {
    journal_record local = {0};
    memcpy(&local, record, offsetof(journal_record, rules) + size_of_rules(&record->rules));
    local.wanted_permits = local.wait_ms = 0;
    for (size_t i = 0; i < local.rules.count; i++) {
        local.rules.at[i].restore = 0;
    }
    return local;
}

typedef struct local_ruling {
    local_use own_use; /* Of the subject's own degraded admissions, if this hit is counted. */
    uint64_t ban_ms;   /* That the hit starts. */
} local_ruling;

static local_ruling judge(limit_operation *self, const local_subject *subject, int64_t now_ms) {
    limit_journal *read = &self->local.table->scratch[0];
    limit_journal *other = &self->local.table->scratch[1];
    own_record sent = {.record = local_form(&self->own.record)};
    const journal_record *hit = &sent.record;
    caskit_ratelimit_decision by_own;
    load(other, &subject->own, NULL, now_ms);
    uint64_t due_bans =
        caskit__judge(history_for(other, hit, now_ms), hit, hit->cost, true, now_ms, &by_own)
            .due_bans;

    /* Another call may have read the value with this very hit in it. */
    caskit_ratelimit_decision by_reading = {0};
    load(read, &subject->read, &sent, now_ms);
    if (caskit__limit_find(read, &sent) != CK_RECORD_FOUND || !is_admission(sent.verdict.outcome)) {
        load(other, &subject->unsent, NULL, now_ms);
        caskit__history_add(history_for(read, hit, now_ms), history_for(other, hit, now_ms),
                            now_ms);
        /* Those calls may have ended in other processes. Its own slots alone keep the bound. */
        read->history.slot_count = 0;
        due_bans |=
            caskit__judge(&read->history, hit, hit->cost, true, now_ms, &by_reading).due_bans;
    }

    local_ruling ruling = {.own_use = caskit__local_use_of(&hit->rules, &by_own, now_ms)};
    for (size_t i = 0; i < hit->rules.count && !by_reading.blocked && !self->peeks; i++) {
        if (due_bans >> i & 1 && !hit->rules.at[i].shadow) {
            ruling.ban_ms = CK_MAX(ruling.ban_ms, hit->rules.at[i].ban_ms);
        }
    }
    /* What remains is only a guess, so it is not told. */
    const caskit_ratelimit_decision *stricter =
        by_own.retry_after_ms > by_reading.retry_after_ms ? &by_own : &by_reading;
    size_t first = caskit__first_enforced(&hit->rules);
    first = first < hit->rules.count ? first : 0;
    self->own.decision = (caskit_ratelimit_decision){
        .allowed = stricter->retry_after_ms == 0,
        .retry_after_ms = CK_MAX(stricter->retry_after_ms, ruling.ban_ms),
        .tightest_rule = stricter->retry_after_ms ? stricter->tightest_rule : first,
        .blocked = by_reading.blocked || ruling.ban_ms > 0,
    };
    return ruling;
}

/* Folds the value and puts the record behind it, as a writer does. False when out of memory. */
static bool append(local_table *table, ck_buffer *value, journal_record record, int64_t now_ms) {
    limit_journal *journal = &table->scratch[0];
    load(journal, value, NULL, now_ms);
    journal->reader_id = record.id;
    ck_buffer changed = {0};
    caskit__limit_fold(&changed, journal, 0, now_ms);
    record.time_ms = now_ms;
    if (record.kind == RECORD_SETTLE && record.admission.incarnation == LOCAL_INCARNATION) {
        record.admission.incarnation = caskit__envelope_incarnation(&journal->envelope);
    }
    caskit__record_encode(&changed, &record);
    bool appended = !changed.failed;
    caskit__buffer_free(appended ? value : &changed);
    *value = appended ? changed : *value;
    return appended;
}

static bool count_admission(limit_operation *self, local_subject *subject, int64_t now_ms) {
    local_table *table = self->local.table;
    bool in_doubt = self->own.decision.degraded == CASKIT_OUTCOME_UNKNOWN;
    journal_record hit = local_form(&self->own.record);
    return append(table, &subject->own, hit, now_ms) &&
           append(table, in_doubt ? &subject->read : &subject->unsent, hit, now_ms);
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

/* Without memory there is no ban, and the rule still refuses. */
static void start_ban(limit_operation *self, uint64_t ban_ms, int64_t now_ms) {
    local_subject *subject = ban_ms > 0 ? caskit__local_find(&self->local) : NULL;
    if (subject) {
        journal_record block = {RECORD_BLOCK, .id = ~self->own.record.id, .block_ms = ban_ms};
        append(self->local.table, &subject->read, block, now_ms);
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
                local_ruling ruling = judge(self, subject ? subject : &unknown, now_ms);
                uses[i] = ruling.own_use;
                start_ban(self, ruling.ban_ms, now_ms);
            } else {
                self->own.decision = fail_closed(&self->own.record);
            }
            self->own.decision.degraded = status_of(self);
            self->entry.member.status = CASKIT_OK;
            self->own.verdict = (journal_verdict){.time_ms = now_ms, .outcome = 1};
            self->incarnation = 0;
        }
        allowed &= status_of(self) == CASKIT_OK && self->own.decision.allowed;
    }
    for (size_t i = 0; i < count && allowed; i++) {
        limit_operation *self = hits[i];
        if (!self->local.table || !self->own.decision.degraded || self->peeks) {
            continue;
        }
        local_subject *subject = caskit__local_take(&self->local, now_ms);
        if (count_admission(self, subject, now_ms)) {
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

static void settle_degraded_hit(limit_operation *self, local_subject *subject, int64_t now_ms) {
    local_table *table = self->local.table;
    journal_record settlement = local_form(&self->own.record);
    if (is_unanswered(self)) {
        append(table, &subject->read, settlement, now_ms);
    }
    settlement.admission.incarnation = LOCAL_INCARNATION;
    append(table, &subject->own, settlement, now_ms);
    if (self->ticket_degraded == CASKIT_OUTCOME_UNKNOWN) {
        return;
    }
    /* From now on the reading has the whole cost. */
    settlement.cost = 0;
    append(table, &subject->unsent, settlement, now_ms);
}

static void change(limit_operation *self, local_subject *subject, int64_t now_ms) {
    local_table *table = self->local.table;
    journal_record record = local_form(&self->own.record);
    if (record.kind == RECORD_SETTLE && self->ticket_degraded) {
        settle_degraded_hit(self, subject, now_ms);
        return;
    }
    if (is_unanswered(self)) {
        append(table, &subject->read, record, now_ms);
    }
    /* The others may be about degraded admissions. */
    if (subject->own.size > 0 && !has_rules(record.kind) && record.kind != RECORD_BLOCK) {
        append(table, &subject->unsent, record, now_ms);
        append(table, &subject->own, record, now_ms);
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
        change(self, subject, caskit__wall_ms(self->limiter->client));
    }
    pthread_mutex_unlock(&table->local.mutex);
}
