#include "operation.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/losses.h>
#include <caskit-private/turns.h>

#include <string.h>

enum {
    LARGEST_USUAL_VALUE = 1 << 16,
    /* A value outlasts what its history needs by half of a fold's spare time, at least. */
    KNOWN_PAST_NEED_MS = 30000,
};

_Static_assert(CASKIT_RATELIMIT_MAX_PARTS <= CK_MAX_TURN_KEYS, "each part needs a turn");

static uint64_t hint_after(const limit_operation *self) {
    if (status_of(self) == CASKIT_CORRUPT_VALUE) {
        return DAMAGE_HINT_MS;
    }
    if (status_of(self) != CASKIT_OK || self->entry.fold_failed) {
        return TROUBLE_HINT_MS;
    }
    return self->own.record.kind == RECORD_HIT
               ? CK_MIN(self->own.decision.retry_after_ms, LONGEST_REFUSAL_HINT_MS)
               : 0;
}

/* How far back the server must have lost nothing for the hit's decision to be whole. */
static uint64_t span_to_vouch_for(const limit_operation *self, int64_t now_ms) {
    const limit_rules *rules = &self->own.record.rules;
    if (status_of(self) != CASKIT_OK || self->own.record.kind != RECORD_HIT) {
        return 0;
    }
    uint64_t span_ms = 0;
    for (const limit_rule *rule = rules->at; rule < rules->at + rules->count; rule++) {
        if (!is_calendar(rule)) {
            span_ms = CK_MAX(span_ms, rule->window_ms);
        } else if (rule->restore == 0) {
            span_ms = CK_MAX(span_ms, (uint64_t)CK_MAX(now_ms - rule->bounds_ms[0], 1));
        }
    }
    return span_ms;
}

static void mark_losses(ck_call *call, const ck_group *group, int64_t now_ms) {
    ck_loss_query query = {.least_size = group->key->size, .most_size = LARGEST_USUAL_VALUE};
    CK_EACH_MEMBER (limit_operation, each, group->members) {
        query.span_ms = CK_MAX(query.span_ms, span_to_vouch_for(each, now_ms));
    }
    if (query.span_ms == 0) {
        return;
    }
    query.server = caskit__server_of(call->client, group->key);
    uint64_t intact_ms = caskit__intact_lately(call, &query).for_ms;
    if (intact_ms >= query.span_ms) {
        return;
    }
    CK_EACH_MEMBER (limit_operation, each, group->members) {
        each->own.decision.after_loss = intact_ms < span_to_vouch_for(each, now_ms);
    }
}

static void run_groups(ck_call *call, ck_group *groups, size_t count) {
    limit_reading reading;
    reading.now_ms = 0;
    for (size_t i = 0; i < count; i++) {
        CK_EACH_MEMBER (limit_operation, each, groups[i].members) {
            /* The end of a call must write. If it read first, the next hit would overtake it, and
             * a slow server would leave it no time. */
            record_kind kind = each->own.record.kind;
            bool ends_call = (kind == RECORD_RELEASE || kind == RECORD_SETTLE) &&
                             each->ticket_degraded != CASKIT_UNAVAILABLE;
            each->entry.reads_first |= !ends_call && caskit__hint_holds(each->hint, call->began_us);
            each->entry.may_be_first =
                kind == RECORD_HIT && !caskit__hint_holds(each->known, call->began_us);
        }
    }
    caskit__journal_run(call, &caskit__limit_rules, &reading, groups, count);
    int64_t now_us = caskit__monotonic_us(call->client);
    for (size_t i = 0; i < count; i++) {
        CK_EACH_MEMBER (limit_operation, each, groups[i].members) {
            each->own.decision.incarnation = each->incarnation;
            /* A peek alone says nothing of what the next hit will cost. */
            if (!each->peeks || count > 1 || status_of(each) == CASKIT_CORRUPT_VALUE) {
                caskit__hint_set(each->hint, now_us, hint_after(each));
            }
            if (each->needed_until_ms > reading.now_ms) {
                caskit__hint_set(each->known, now_us,
                                 (uint64_t)(each->needed_until_ms - reading.now_ms) +
                                     KNOWN_PAST_NEED_MS);
            }
            if (each->local.table && status_of(each) == CASKIT_OK &&
                each->own.record.kind == RECORD_HIT) {
                caskit__local_keep_use(&each->local,
                                       caskit__local_use_of(&each->own.record.rules,
                                                            &each->own.decision, reading.now_ms));
            }
        }
        mark_losses(call, &groups[i], reading.now_ms);
    }
}

/* For calls that cannot share a write. */
static void run_in_turn(ck_call *call, limit_operation *const *operations, size_t count) {
    ck_group groups[CASKIT_RATELIMIT_MAX_PARTS];
    const ck_key *keys[CASKIT_RATELIMIT_MAX_PARTS] = {0};
    for (size_t i = 0; i < count; i++) {
        keys[i] = &operations[i]->key;
        groups[i] = (ck_group){keys[i], &operations[i]->entry.member};
    }
    /* One silent server must leave time for the others, and for giving back. */
    caskit__call_set_aside(call, count > 1 ? caskit__call_left_us(call) / 3 : 0);
    ck_turns turns;
    caskit_status status = caskit__turns_take(call, &turns, keys, count);
    if (status == CASKIT_OK) {
        run_groups(call, groups, count);
    }
    for (size_t i = 0; i < count && status != CASKIT_OK; i++) {
        operations[i]->entry.member.status = status;
        operations[i]->error = call->error;
        caskit__blame_key(call->client, keys[i], &operations[i]->error);
    }
    caskit__turns_give_back(&turns);
    caskit__call_take_back(call);
}

static void begin_entry(limit_operation *self) {
    journal_record *record = &self->own.record;
    self->entry = (ck_journal_entry){
        .member.error = &self->error,
        .reads_first = self->peeks || (record->kind == RECORD_HIT && can_never_pass(record)),
        /* A reset that landed late would erase newer admissions. */
        .needs_cas = record->kind == RECORD_RESET,
    };
    record->id = caskit__hints_next_id(self->hint.all, self->limiter->client);
    self->own.decision = (caskit_ratelimit_decision){0};
    self->needed_until_ms = 0;
}

void caskit__limit_operate(ck_call *call, limit_operation *const *operations, size_t count) {
    for (size_t i = 0; i < count; i++) {
        begin_entry(operations[i]);
    }
    /* A peek's rules must not get into a value that another member folds. */
    if (count == 1 && !operations[0]->peeks) {
        limit_operation *self = operations[0];
        self->entry.member.joins_other_keys = !self->entry.reads_first && !self->entry.needs_cas &&
                                              !caskit__hint_holds(self->hint, call->began_us);
        caskit__share_write(call, &self->key, &self->entry.member, run_groups);
    } else if (count > 0) {
        run_in_turn(call, operations, count);
    }
}

caskit_status caskit__limit_end_call(ck_call *call, const limit_operation *self,
                                     caskit_error *error) {
    caskit_status cause =
        status_of(self) != CASKIT_OK ? status_of(self) : (caskit_status)self->own.decision.degraded;
    if (cause != CASKIT_OK) {
        call->error = self->error;
    }
    caskit__call_end(call, cause, error);
    return status_of(self);
}

static caskit_status find_local_place(limit_operation *self, ck_hash hash, caskit_error *error) {
    caskit_ratelimit *limiter = self->limiter;
    self->local.table = NULL;
    if (limiter->options.on_failure != CASKIT_RATELIMIT_ALLOW) {
        return CASKIT_OK;
    }
    limiter = limiter->options.local_from ? limiter->options.local_from : limiter;
    size_t capacity = limiter->options.local_subjects;
    local_table *table = caskit__process_local_get(&limiter->local_table, limiter->client,
                                                   local_table_size(capacity));
    self->local = (local_place){table, capacity, hash.high % capacity, &self->key};
    return table ? CASKIT_OK : CK_NO_MEMORY(error);
}

caskit_status caskit__limit_prepare(limit_operation *self, caskit_ratelimit *limiter,
                                    caskit_bytes subject, record_kind kind, caskit_error *error) {
    CK_TRY(ck_check_given(limiter, "limiter", error));
    CK_TRY(caskit__key_member(&self->key, &limiter->family, subject, "subject", error));
    journal_hints *hints =
        caskit__process_local_get(&limiter->hints, limiter->client, sizeof *hints);
    if (!hints) {
        return CK_NO_MEMORY(error);
    }
    self->limiter = limiter;
    ck_hash hash = caskit__hash(caskit__key_bytes(&self->key));
    self->hint = caskit__hint_of(hints, hash);
    self->known = caskit__hint_of_being_known(hints, hash);
    CK_TRY(find_local_place(self, hash, error));
    self->subject = subject;
    self->ticket = NULL;
    self->ticket_degraded = CASKIT_OK;
    memset(&self->own, 0, offsetof(own_record, record.rules.at));
    self->own.record.kind = kind;
    self->peeks = self->found = self->would_write = false;
    self->incarnation = 0;
    return CASKIT_OK;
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
    limit_rules *rules = &self->own.record.rules;
    caskit__policy_rules_at(policy, policy->rules.has_terms ? caskit__wall_ms(limiter->client) : 0,
                            rules);
    self->own.record.history_ms = limiter->options.history_ms;
    self->own.record.reserve_ms = limiter->options.reserve_ms;
    self->own.record.cost = cost;
    return CASKIT_OK;
}

caskit_status caskit__limit_prepare_ticket(limit_operation *hit, char *ticket,
                                           caskit_error *error) {
    hit->ticket = ticket;
    if (ticket) {
        ticket[0] = '\0';
        /* If it may fail open, it is traced. */
        hit->own.record.named = hit->local.table != NULL;
    } else if (lease_of(&hit->policy->rules) > 0) {
        return CK_INVALID(error, "a hit under a concurrency rule takes a slot, so it needs a "
                                 "ticket by which to release that: reserve instead");
    }
    return CASKIT_OK;
}

caskit_status caskit__limit_prepare_name(limit_operation *self, caskit_bytes admission,
                                         caskit_error *error) {
    CK_TRY(caskit__check_name(admission, "admission's name", error));
    unsigned char digest[CK_DIGEST_SIZE];
    caskit__digest(admission, digest);
    journal_record *record = &self->own.record;
    record->named = true;
    for (size_t i = 0; i < sizeof record->name; i++) {
        record->name = record->name << 8 | digest[i];
    }
    return CASKIT_OK;
}

caskit_status caskit__limit_clear_decision(caskit_ratelimit_decision *decision,
                                           caskit_error *error) {
    static const caskit_ratelimit_decision none;
    CK_TRY(ck_check_given(decision, "place for the decision", error));
    CK_TRY(caskit__struct_check(decision, error));
    caskit__struct_out(decision, &none, sizeof none);
    return CASKIT_OK;
}
