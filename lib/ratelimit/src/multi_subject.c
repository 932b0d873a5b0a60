/*
 * A hit on several subjects. No step covers them all, so each is hit, and the admitted ones are
 * given back if any refuses.
 */
#include "decide.h"
#include "degraded.h"
#include "metrics.h"
#include "operation.h"

#include <caskit-private/checks.h>

#include <stdlib.h>

typedef struct part_list {
    ck_call call;
    size_t count;
    limit_operation *each[CASKIT_RATELIMIT_MAX_PARTS];
    limit_operation *operations;
} part_list;

static caskit_status read_part(part_list *list, size_t index, const caskit_ratelimit_part *parts,
                               caskit_error *error) {
    /* The caller's parts may be of an older or a newer size than ours. */
    const caskit_ratelimit_part *given =
        (const void *)((const char *)parts + index * parts->struct_size);
    caskit_ratelimit_part part;
    if (given->struct_size != parts->struct_size) {
        return CK_INVALID(error, "part %zu has another struct_size than the first", index);
    }
    CK_TRY(caskit__struct_in(&part, sizeof part, given, error));
    limit_operation *self = list->each[index] = &list->operations[index];
    CK_TRY(caskit__limit_prepare_hit(self, part.limiter, part.policy, part.subject,
                                     part.cost ? part.cost : 1, error));
    CK_TRY(caskit__limit_prepare_ticket(self, part.ticket, error));
    if (part.limiter->client != list->operations[0].limiter->client) {
        return CK_INVALID(error, "the limiters of one call must be on one client");
    }
    for (size_t i = 0; i < index; i++) {
        if (caskit__key_equal(&list->operations[i].key, &self->key)) {
            return CK_INVALID(error,
                              "parts %zu and %zu have one limiter name and one subject; give one "
                              "part all their rules",
                              i, index);
        }
    }
    return CASKIT_OK;
}

static bool is_answered(const limit_operation *part) {
    return status_of(part) == CASKIT_OK && !part->own.decision.degraded;
}

/* By its rules, and not only because its limiter fails closed. */
static bool is_refused(const limit_operation *part) {
    const caskit_ratelimit_decision *decision = &part->own.decision;
    return status_of(part) == CASKIT_OK && !decision->allowed &&
           (!decision->degraded || part->local.table ||
            decision->retry_after_ms == CASKIT_RATELIMIT_NEVER);
}

static void run_all(part_list *list, bool peeks) {
    for (size_t i = 0; i < list->count; i++) {
        list->each[i]->peeks = peeks;
    }
    caskit__limit_decide(&list->call, list->each, list->count);
}

/* A flood that one subject refuses would otherwise spend and give back on all the others. */
static bool is_refused_by_a_read(part_list *list) {
    bool likely = false;
    for (size_t i = 0; i < list->count; i++) {
        likely |= can_never_pass(&list->each[i]->own.record) ||
                  caskit__hint_holds(list->each[i]->hint, list->call.began_us);
    }
    if (!likely) {
        return false;
    }
    run_all(list, true);
    bool refused = false;
    for (size_t i = 0; i < list->count; i++) {
        /* A refusal that must store something, such as a time moved back, has to be a real hit. */
        refused |= is_refused(list->each[i]) && !list->each[i]->would_write;
    }
    return refused;
}

/* From the weakest claim on the decision to the strongest. */
static int rank(const limit_operation *part) {
    if (status_of(part) != CASKIT_OK) {
        return 3;
    }
    if (caskit__first_enforced(&part->policy->rules) == part->policy->rules.count) {
        return -1; /* Shadow rules alone never bind beside an enforced rule. */
    }
    const caskit_ratelimit_decision *decision = &part->own.decision;
    if (is_refused(part)) {
        return 4;
    }
    return !decision->allowed ? 2 : decision->degraded ? 1 : 0;
}

static bool binds_more(const limit_operation *a, const limit_operation *b) {
    const caskit_ratelimit_decision *ours = &a->own.decision;
    const caskit_ratelimit_decision *theirs = &b->own.decision;
    if (rank(a) != rank(b)) {
        return rank(a) > rank(b);
    }
    return ours->retry_after_ms != theirs->retry_after_ms
               ? ours->retry_after_ms > theirs->retry_after_ms
               : ours->remaining < theirs->remaining;
}

/* Each is sent once. One that fails leaves its cost spent, which passes no limit. */
static void give_back(part_list *list) {
    limit_operation *admitted[CASKIT_RATELIMIT_MAX_PARTS];
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        limit_operation *part = list->each[i];
        if (is_answered(part) && !part->peeks && part->own.decision.allowed) {
            caskit__limit_refer_to_hit(&part->own.record, part, RECORD_GIVE_BACK);
            admitted[count++] = part;
        }
    }
    caskit__limit_operate(&list->call, admitted, count);
    for (size_t i = 0; i < count; i++) {
        caskit__limit_change_locally(admitted[i]);
    }
}

/* Any other failure would say that nothing is spent. */
static void admit_doubt(const part_list *list, limit_operation *failed) {
    for (size_t i = 0; i < list->count && status_of(failed) != CASKIT_OUTCOME_UNKNOWN; i++) {
        const limit_operation *part = list->each[i];
        bool given_back = part->own.record.kind == RECORD_GIVE_BACK;
        if (given_back ? status_of(part) != CASKIT_OK
                       : status_of(part) == CASKIT_OUTCOME_UNKNOWN ||
                             part->own.decision.degraded == CASKIT_OUTCOME_UNKNOWN) {
            failed->entry.member.status =
                CK_FAIL(&failed->error, CASKIT_OUTCOME_UNKNOWN, "%s; part %zu may be spent",
                        failed->error.message, i);
        }
    }
}

static void count_parts(const part_list *list, bool call_allowed) {
    for (size_t i = 0; i < list->count; i++) {
        const limit_operation *part = list->each[i];
        if (status_of(part) == CASKIT_OK) {
            caskit__limit_count(part->limiter, part->policy, &part->own.decision, call_allowed);
        }
    }
}

static void fail_all(part_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        limit_operation *part = list->each[i];
        part->own.record.id = caskit__hints_next_id(part->hint.all, list->call.client);
        part->entry.member.status =
            CK_FAIL(&part->error, CASKIT_UNAVAILABLE, "memcached was not asked");
    }
    caskit__limit_degrade(list->each, list->count);
}

static caskit_status decide(part_list *list, bool asks_servers, caskit_ratelimit_decision *decision,
                            caskit_error *error) {
    caskit__call_begin(&list->call, list->operations[0].limiter->client);
    if (!asks_servers) {
        fail_all(list);
    } else if (!is_refused_by_a_read(list)) {
        run_all(list, false);
    }
    size_t binding = 0;
    uint64_t shadow_parts = 0;
    uint32_t after_loss = 0;
    for (size_t i = 0; i < list->count; i++) {
        binding = binds_more(list->each[i], list->each[binding]) ? i : binding;
        after_loss |= list->each[i]->own.decision.after_loss;
        shadow_parts |=
            (uint64_t)(is_answered(list->each[i]) && list->each[i]->own.decision.shadow_refusals)
            << i;
    }
    limit_operation *part = list->each[binding];
    caskit_status status = status_of(part);
    caskit_ratelimit_decision decided = part->own.decision;
    decided.part = binding;
    decided.after_loss = after_loss;
    decided.shadow_parts = shadow_parts;
    if (status == CASKIT_OK) {
        count_parts(list, decided.allowed);
    }
    if (status != CASKIT_OK || !decided.allowed) {
        give_back(list);
    } else {
        for (size_t i = 0; i < list->count; i++) {
            caskit__limit_issue_ticket(list->each[i]);
        }
    }
    if (status == CASKIT_OK) {
        caskit__struct_out(decision, &decided, sizeof decided);
    } else {
        admit_doubt(list, part);
    }
    return caskit__limit_end_call(&list->call, part, error);
}

static caskit_status hit_parts(const caskit_ratelimit_part *parts, size_t count, bool asks_servers,
                               caskit_ratelimit_decision *decision, caskit_error *error) {
    CK_TRY(caskit__limit_clear_decision(decision, error));
    if (!parts || count == 0 || count > CASKIT_RATELIMIT_MAX_PARTS) {
        return CK_INVALID(error, "a call needs 1 to %d parts", CASKIT_RATELIMIT_MAX_PARTS);
    }
    CK_TRY(caskit__struct_check(parts, error));
    /* A gateway mostly has one part, and a block of that size is slow to allocate. */
    limit_operation alone;
    part_list list;
    list.count = count;
    list.operations = count == 1 ? &alone : malloc(count * sizeof alone);
    if (!list.operations) {
        return CK_NO_MEMORY(error);
    }
    caskit_status status = CASKIT_OK;
    for (size_t i = 0; i < count && status == CASKIT_OK; i++) {
        status = read_part(&list, i, parts, error);
    }
    if (status == CASKIT_OK) {
        status = decide(&list, asks_servers, decision, error);
    }
    if (count > 1) {
        free(list.operations);
    }
    return status;
}

caskit_status caskit_ratelimit_hit_all(const caskit_ratelimit_part *parts, size_t count,
                                       caskit_ratelimit_decision *decision, caskit_error *error) {
    return hit_parts(parts, count, true, decision, error);
}

caskit_status caskit_ratelimit_hit_locally(const caskit_ratelimit_part *parts, size_t count,
                                           caskit_ratelimit_decision *decision,
                                           caskit_error *error) {
    return hit_parts(parts, count, false, decision, error);
}
