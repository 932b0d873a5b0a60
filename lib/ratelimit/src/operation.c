#include "operation.h"

#include "degraded.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/task.h>

#include <stdlib.h>

static caskit_status run_step(limit_operation *self, ck_step *step, caskit_error *error) {
    switch (self->kind) {
    case RECORD_HIT:
        return caskit__limit_hit_step(&self->hit, step, error);
    case RECORD_REFUND:
        return caskit__limit_refund_step(&self->refund, step, error);
    case RECORD_GIVE_BACK:
        return caskit__limit_give_back_step(&self->admission, step, error);
    default:
        return caskit__limit_reset_step(NULL, step, error);
    }
}

/* A batch reports one failure, which must not be the mere finding of a journal. */
static caskit_status plain_step(void *operations, ck_step *step, caskit_error *error) {
    limit_operation *self = ((limit_operation **)operations)[step->index];
    caskit_status status = run_step(self, step, error);
    self->has_journal = status == HAS_JOURNAL;
    return self->has_journal ? CASKIT_OK : status;
}

/* An `add` also succeeds after others' admissions have come and gone, which it did not count. */
static void distrust_a_late_creation(const ck_call *call, limit_operation *self) {
    if (self->status == CASKIT_OK && !self->has_journal && self->hit.created &&
        caskit__wall_ms(call->client) - self->hit.judged_at_ms >= SHORTEST_STAY_MS) {
        self->status = CK_FAIL(&self->error, CASKIT_OUTCOME_UNKNOWN, STORED_TOO_LATE);
    }
}

/* A lost subject starts afresh, so a write that was lost with it may be made again. */
static void run_plainly(ck_call *call, limit_operation **operations, size_t count) {
    ck_update update = {
        .kind = &caskit__limit_kind, .step = plain_step, .context = operations, .repeatable = true};
    caskit_status statuses[CASKIT_RATELIMIT_MAX_PARTS];
    if (count == 1) {
        statuses[0] = caskit__update(call, &operations[0]->key, &update);
    } else {
        ck_key keys[CASKIT_RATELIMIT_MAX_PARTS];
        keys[0] = operations[0]->key;
        for (size_t i = 1; i < count; i++) {
            keys[i] = operations[i]->key;
        }
        caskit__update_many(call, keys, count, &update, statuses);
    }
    for (size_t i = 0; i < count; i++) {
        operations[i]->status = statuses[i];
        if (statuses[i] != CASKIT_OK) {
            caskit__describe(&operations[i]->error, statuses[i], "%s", call->error.message);
        }
        distrust_a_late_creation(call, operations[i]);
    }
}

static journal_hints *hints_of(const limit_operation *self) {
    caskit_ratelimit *limiter = self->limiter;
    return caskit__process_local_get(&limiter->hints, limiter->client, sizeof(journal_hints));
}

bool caskit__limit_was_refused(const limit_operation *self) {
    journal_hints *hints = hints_of(self);
    return hints && caskit__hint_holds(caskit__hint_of(hints, &self->key), self->limiter->client);
}

void caskit__limit_note_verdict(const limit_operation *self) {
    journal_hints *hints = hints_of(self);
    if (hints) {
        caskit__hint_set(caskit__hint_of(hints, &self->key), self->limiter->client,
                         CK_MIN(self->hit.decision.retry_after_ms, LONGEST_REFUSAL_HINT_MS));
    }
}

static void describe_change(journal_change *change, const limit_operation *self) {
    const limit_hit *hit = &self->hit;
    *change = (journal_change){
        .key = &self->key,
        .record = {.kind = self->kind, .name = self->refund.name, .admission = self->admission},
        .reads_first = self->has_journal,
        .hints = hints_of(self),
    };
    if (self->kind != RECORD_HIT) {
        return;
    }
    journal_record *record = &change->record;
    record->cost = hit->cost;
    record->history_ms = hit->options->history_ms;
    record->named = hit->named;
    record->name = hit->name;
    record->wanted_permits = CK_MIN(hit->wanted_permits, CASKIT_RATELIMIT_MAX_LIMIT);
    record->reserve_ms = hit->options->reserve_ms;
    record->rules = *hit->rules;
    change->peeks = !hit->spends;
    change->reads_first |= can_never_pass(hit);
}

static void take_outcome(limit_operation *self, const journal_change *change) {
    uint64_t outcome = change->verdict.outcome;
    self->status = change->status;
    if (change->status != CASKIT_OK) {
        self->error = change->error;
    } else if (self->kind == RECORD_HIT) {
        self->hit.decision = change->decision;
        self->hit.decision.incarnation = change->incarnation;
        self->hit.granted_permits = outcome > 0 ? outcome - 1 : 0;
        self->hit.would_write = change->would_write;
        self->hit.judged_at_ms = change->verdict.time_ms;
    } else {
        self->refund.refunded = outcome;
    }
}

static void run_journalled(ck_call *call, limit_operation **operations, size_t count) {
    journal_change alone;
    journal_change *changes = count == 1 ? &alone : malloc(count * sizeof *changes);
    journal_change *listed[CASKIT_RATELIMIT_MAX_PARTS];
    bool ready = changes != NULL;
    for (size_t i = 0; i < count && ready; i++) {
        listed[i] = &changes[i];
        describe_change(listed[i], operations[i]);
        ready = changes[i].hints != NULL;
    }
    if (ready) {
        caskit__journal_run(call, listed, count);
    }
    for (size_t i = 0; i < count; i++) {
        if (ready) {
            take_outcome(operations[i], &changes[i]);
        } else {
            operations[i]->status = CK_NO_MEMORY(&operations[i]->error);
        }
    }
    if (changes != &alone) {
        free(changes);
    }
}

typedef void (*run_fn)(ck_call *call, limit_operation **operations, size_t count);

/* Among several subjects, one silent server must leave time for the others, and for giving back. */
static void run_some(ck_call *call, run_fn run, limit_operation **chosen, size_t size,
                     bool leaves_time) {
    if (size > 0) {
        caskit__call_set_aside(call, leaves_time ? caskit__call_left_us(call) / 3 : 0);
        run(call, chosen, size);
        caskit__call_take_back(call);
    }
}

/* The option only starts a journal. Any handle that finds one uses it, since a plain `cas` would
 * starve among the appends. */
void caskit__limit_operate(ck_call *call, limit_operation *const *operations, size_t count) {
    limit_operation *chosen[CASKIT_RATELIMIT_MAX_PARTS];
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        operations[i]->status = CASKIT_OK;
        if (!operations[i]->limiter->options.journal && !operations[i]->has_journal) {
            chosen[size++] = operations[i];
        }
    }
    run_some(call, run_plainly, chosen, size, count > 1);
    size = 0;
    for (size_t i = 0; i < count; i++) {
        limit_operation *each = operations[i];
        if (each->limiter->options.journal || (each->has_journal && each->status == CASKIT_OK)) {
            chosen[size++] = each;
        }
    }
    run_some(call, run_journalled, chosen, size, count > 1);
}

void caskit__limit_degrade(limit_operation *self, bool contended) {
    caskit_status cause = self->status;
    uint64_t mode = self->limiter->options.on_failure;
    bool server_failed = cause == CASKIT_UNAVAILABLE || cause == CASKIT_OUTCOME_UNKNOWN ||
                         cause == CASKIT_SERVER_FULL || cause == CASKIT_CONTENTION;
    if (!server_failed || mode == CASKIT_RATELIMIT_FAIL || caskit__cancelled()) {
        return;
    }
    /* If a crowd could get through by using up the deadline, the heaviest callers would. */
    bool allowed = mode == CASKIT_RATELIMIT_ALLOW && !contended;
    self->status = CASKIT_OK;
    self->hit.granted_permits = 0;
    self->hit.decision = caskit__degraded_decision(self->hit.rules, self->hit.cost, cause, allowed);
}

caskit_status caskit__limit_end_call(ck_call *call, const limit_operation *self,
                                     caskit_error *error) {
    caskit_status cause =
        self->status != CASKIT_OK ? self->status : (caskit_status)self->hit.decision.degraded;
    if (cause != CASKIT_OK) {
        call->error = self->error;
    }
    caskit__call_end(call, cause, error);
    return self->status;
}

caskit_status caskit__limit_prepare(limit_operation *self, caskit_ratelimit *limiter,
                                    caskit_bytes subject, record_kind kind, caskit_error *error) {
    if (!limiter) {
        return CK_INVALID(error, "the limiter is NULL");
    }
    self->limiter = limiter;
    self->kind = kind;
    self->hit = (limit_hit){0};
    self->refund = (limit_refund){0};
    self->admission = (limit_admission){0};
    self->has_journal = false;
    return caskit__key_member(&self->key, &limiter->family, subject, "subject", error);
}

caskit_status caskit__limit_prepare_hit(limit_operation *self, caskit_ratelimit *limiter,
                                        const caskit_ratelimit_policy *policy, caskit_bytes subject,
                                        uint64_t cost, caskit_error *error) {
    CK_TRY(caskit__limit_prepare(self, limiter, subject, RECORD_HIT, error));
    if (!policy || policy->rules.count == 0) {
        return CK_INVALID(error, "the policy is NULL or has no rule");
    }
    if (cost == 0) {
        return CK_INVALID(error, "the cost must be at least 1");
    }
    self->policy = policy;
    self->hit.rules = &policy->rules;
    self->hit.options = &limiter->options;
    self->hit.cost = cost;
    self->hit.spends = true;
    return CASKIT_OK;
}

caskit_status caskit__limit_clear_decision(caskit_ratelimit_decision *decision,
                                           caskit_error *error) {
    static const caskit_ratelimit_decision none;
    if (!decision) {
        return CK_INVALID(error, "the place for the decision is NULL");
    }
    CK_TRY(caskit__struct_check(decision, error));
    caskit__struct_out(decision, &none, sizeof none);
    return CASKIT_OK;
}
