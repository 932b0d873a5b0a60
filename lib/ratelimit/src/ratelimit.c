#include "degraded.h"
#include "metrics.h"
#include "operation.h"
#include "shortcuts.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/hash.h>

#include <stdlib.h>

enum {
    DEFAULT_RESERVE_MS = 100,
    DEFAULT_LOCAL_SUBJECTS = 10000,
    MAX_LOCAL_SUBJECTS = 10000000,
};

static caskit_status read_options(caskit_ratelimit_options *options,
                                  const caskit_ratelimit_options *given, caskit_error *error) {
    CK_TRY(caskit__struct_in(options, sizeof *options, given, error));
    if (options->on_failure > CASKIT_RATELIMIT_REFUSE) {
        return CK_INVALID(error, "on_failure is not a caskit_ratelimit_failure_mode");
    }
    if (options->reserve_ms > CASKIT_RATELIMIT_MAX_RESERVE_MS) {
        return CK_INVALID(error, "reserve_ms is over %d", CASKIT_RATELIMIT_MAX_RESERVE_MS);
    }
    if (options->journal > 1) {
        return CK_INVALID(error, "journal must be 0 or 1");
    }
    if (options->local_subjects > MAX_LOCAL_SUBJECTS) {
        return CK_INVALID(error, "local_subjects is over %d", MAX_LOCAL_SUBJECTS);
    }
    if (options->local_subjects == 0) {
        options->local_subjects = DEFAULT_LOCAL_SUBJECTS;
    }
    if (options->reserve_ms == 0) {
        options->reserve_ms = DEFAULT_RESERVE_MS;
    }
    return caskit__check_duration(options->history_ms, "history", error);
}

caskit_status caskit_ratelimit_open(caskit_ratelimit **limiter, caskit_client *client,
                                    const char *name, const caskit_ratelimit_options *options,
                                    caskit_error *error) {
    if (!limiter) {
        return CK_INVALID(error, "the place for the limiter is NULL");
    }
    *limiter = NULL;
    caskit_ratelimit opened = {.client = client};
    CK_TRY(read_options(&opened.options, options, error));
    CK_TRY(
        caskit__key_family(&opened.family, client, &caskit__limit_kind, caskit_str(name), error));
    opened.metrics = caskit__limit_metrics(client, name);
    *limiter = opened.metrics ? malloc(sizeof opened) : NULL;
    if (!*limiter) {
        return CK_NO_MEMORY(error);
    }
    **limiter = opened;
    return CASKIT_OK;
}

void caskit_ratelimit_close(caskit_ratelimit *limiter) {
    if (limiter) {
        local_table *table = caskit__process_local_find(&limiter->local_table, limiter->client);
        if (table) {
            caskit__local_free_subjects(table, limiter->options.local_subjects);
        }
        caskit__process_local_free(&limiter->local_table, limiter->client);
        caskit__process_local_free(&limiter->shortcuts, limiter->client);
        caskit__process_local_free(&limiter->hints, limiter->client);
        free(limiter);
    }
}

static caskit_status receipt_name(uint64_t *name, caskit_bytes admission, caskit_error *error) {
    CK_TRY(caskit__check_name(admission, "admission's name", error));
    unsigned char digest[CK_DIGEST_SIZE];
    caskit__digest(admission, digest);
    *name = 0;
    for (size_t i = 0; i < sizeof *name; i++) {
        *name = *name << 8 | digest[i];
    }
    return CASKIT_OK;
}

static caskit_status ask_server(limit_operation *operation, caskit_error *error) {
    ck_call call;
    caskit__call_begin(&call, operation->limiter->client);
    caskit__limit_operate(&call, &operation, 1);
    if (operation->own.record.kind == RECORD_HIT) {
        caskit__limit_degrade(&operation, 1);
    } else {
        caskit__limit_change_locally(operation);
    }
    return caskit__limit_end_call(&call, operation, error);
}

static caskit_status ask_shortcuts_first(limit_operation *operation, caskit_error *error) {
    caskit_ratelimit *limiter = operation->limiter;
    journal_record *hit = &operation->own.record;
    caskit_ratelimit_decision *decision = &operation->own.decision;
    limit_shortcuts *shortcuts =
        caskit__process_local_get(&limiter->shortcuts, limiter->client, sizeof *shortcuts);
    if (!shortcuts) {
        return CK_NO_MEMORY(error);
    }
    limit_query query = {&limiter->options, &operation->key, &hit->rules, hit->cost,
                         caskit__monotonic_us(limiter->client)};
    if (caskit__shortcuts_answer(shortcuts, &query, decision, &hit->wanted_permits)) {
        return CASKIT_OK;
    }
    hit->wanted_permits = CK_MIN(hit->wanted_permits, CASKIT_RATELIMIT_MAX_LIMIT);
    CK_TRY(ask_server(operation, error));
    if (!decision->degraded) {
        uint64_t permits = decision->allowed ? operation->own.verdict.outcome - 1 : 0;
        caskit__shortcuts_learn(shortcuts, &query, decision, permits);
    }
    return CASKIT_OK;
}

typedef struct hit_request {
    caskit_bytes subject;
    uint64_t cost;
    const caskit_bytes *admission;
    bool peeks;
} hit_request;

static caskit_status decide(caskit_ratelimit *limiter, const caskit_ratelimit_policy *policy,
                            hit_request request, caskit_ratelimit_decision *decision,
                            caskit_error *error) {
    limit_operation operation;
    journal_record *hit = &operation.own.record;
    const caskit_ratelimit_decision *decided = &operation.own.decision;
    CK_TRY(caskit__limit_clear_decision(decision, error));
    CK_TRY(caskit__limit_prepare_hit(&operation, limiter, policy, request.subject, request.cost,
                                     error));
    if (request.admission) {
        CK_TRY(receipt_name(&hit->name, *request.admission, error));
    }
    hit->named = request.admission != NULL;
    operation.peeks = request.peeks;
    bool has_shortcuts = limiter->options.reserve_permits || limiter->options.remember_refusal_ms;
    CK_TRY(has_shortcuts && !request.peeks && !hit->named ? ask_shortcuts_first(&operation, error)
                                                          : ask_server(&operation, error));
    if (!request.peeks) {
        caskit__limit_count(limiter, policy, decided, decided->allowed);
    }
    caskit__struct_out(decision, decided, sizeof *decided);
    return CASKIT_OK;
}

caskit_status caskit_ratelimit_hit(caskit_ratelimit *limiter, const caskit_ratelimit_policy *policy,
                                   caskit_bytes subject, uint64_t cost,
                                   caskit_ratelimit_decision *decision, caskit_error *error) {
    return decide(limiter, policy, (hit_request){subject, cost, NULL, false}, decision, error);
}

caskit_status caskit_ratelimit_hit_named(caskit_ratelimit *limiter,
                                         const caskit_ratelimit_policy *policy,
                                         caskit_bytes subject, uint64_t cost,
                                         caskit_bytes admission,
                                         caskit_ratelimit_decision *decision, caskit_error *error) {
    return decide(limiter, policy, (hit_request){subject, cost, &admission, false}, decision,
                  error);
}

caskit_status caskit_ratelimit_peek(caskit_ratelimit *limiter,
                                    const caskit_ratelimit_policy *policy, caskit_bytes subject,
                                    uint64_t cost, caskit_ratelimit_decision *decision,
                                    caskit_error *error) {
    return decide(limiter, policy, (hit_request){subject, cost, NULL, true}, decision, error);
}

static caskit_status make_room(limit_operation *operation, caskit_error *error) {
    caskit_ratelimit *limiter = operation->limiter;
    caskit_status status = ask_server(operation, error);
    limit_shortcuts *shortcuts = caskit__process_local_find(&limiter->shortcuts, limiter->client);
    if (shortcuts) {
        caskit__shortcuts_forget(shortcuts, &operation->key);
    }
    return status;
}

caskit_status caskit_ratelimit_refund(caskit_ratelimit *limiter, caskit_bytes subject,
                                      caskit_bytes admission, uint64_t *refunded,
                                      caskit_error *error) {
    uint64_t name;
    limit_operation operation;
    CK_TRY(receipt_name(&name, admission, error));
    CK_TRY(caskit__limit_prepare(&operation, limiter, subject, RECORD_REFUND, error));
    operation.own.record.name = name;
    CK_TRY(make_room(&operation, error));
    if (refunded) {
        *refunded = operation.own.verdict.outcome;
    }
    return CASKIT_OK;
}

caskit_status caskit_ratelimit_forget(caskit_ratelimit *limiter, caskit_bytes subject,
                                      uint32_t *forgotten, caskit_error *error) {
    limit_operation operation;
    CK_TRY(caskit__limit_prepare(&operation, limiter, subject, RECORD_RESET, error));
    CK_TRY(make_room(&operation, error));
    if (forgotten) {
        *forgotten = operation.found;
    }
    return CASKIT_OK;
}

caskit_status caskit_ratelimit_reset(caskit_ratelimit *limiter, caskit_bytes subject,
                                     caskit_error *error) {
    return caskit_ratelimit_forget(limiter, subject, NULL, error);
}
