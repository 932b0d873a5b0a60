/* The calls that judge one subject. */
#include "decide.h"
#include "metrics.h"
#include "shortcuts.h"

#include <caskit-private/clock.h>
#include <caskit-private/task.h>

static caskit_status ask_server(limit_operation *operation, caskit_error *error) {
    ck_call call;
    caskit__call_begin(&call, operation->limiter->client);
    caskit__limit_decide(&call, &operation, 1);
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
    char *ticket;
    uint64_t wait_ms;
    bool peeks;
} hit_request;

static caskit_status prepare(limit_operation *operation, const hit_request *request,
                             caskit_error *error) {
    operation->peeks = request->peeks;
    operation->own.record.wait_ms = request->wait_ms;
    if (request->admission) {
        CK_TRY(caskit__limit_prepare_name(operation, *request->admission, error));
    }
    if (request->wait_ms > CASKIT_RATELIMIT_MAX_WAIT_MS) {
        return CK_INVALID(error, "the longest wait is over an hour");
    }
    if (request->wait_ms > 0 && lease_of(&operation->policy->rules) > 0) {
        return CK_INVALID(error, "a hit cannot wait under a concurrency rule, since nobody knows "
                                 "when a slot will be free");
    }
    return request->peeks ? CASKIT_OK
                          : caskit__limit_prepare_ticket(operation, request->ticket, error);
}

static bool may_take_shortcuts(const limit_operation *operation) {
    const caskit_ratelimit_options *options = &operation->limiter->options;
    const journal_record *hit = &operation->own.record;
    return (options->reserve_permits || options->remember_refusal_ms) && !operation->peeks &&
           !operation->ticket && !hit->named && !hit->rules.has_terms && hit->wait_ms == 0;
}

static caskit_status decide(caskit_ratelimit *limiter, const caskit_ratelimit_policy *policy,
                            const hit_request *request, caskit_ratelimit_decision *decision,
                            caskit_error *error) {
    limit_operation operation;
    const caskit_ratelimit_decision *decided = &operation.own.decision;
    CK_TRY(caskit__limit_clear_decision(decision, error));
    CK_TRY(caskit__limit_prepare_hit(&operation, limiter, policy, request->subject, request->cost,
                                     error));
    CK_TRY(prepare(&operation, request, error));
    CK_TRY(may_take_shortcuts(&operation) ? ask_shortcuts_first(&operation, error)
                                          : ask_server(&operation, error));
    if (!request->peeks) {
        caskit__limit_count(limiter, policy, decided, decided->allowed);
    }
    if (decided->allowed) {
        caskit__limit_issue_ticket(&operation);
    }
    caskit__struct_out(decision, decided, sizeof *decided);
    return CASKIT_OK;
}

caskit_status caskit_ratelimit_hit(caskit_ratelimit *limiter, const caskit_ratelimit_policy *policy,
                                   caskit_bytes subject, uint64_t cost,
                                   caskit_ratelimit_decision *decision, caskit_error *error) {
    return decide(limiter, policy, &(hit_request){subject, .cost = cost}, decision, error);
}

caskit_status caskit_ratelimit_hit_named(caskit_ratelimit *limiter,
                                         const caskit_ratelimit_policy *policy,
                                         caskit_bytes subject, uint64_t cost,
                                         caskit_bytes admission,
                                         caskit_ratelimit_decision *decision, caskit_error *error) {
    return decide(limiter, policy, &(hit_request){subject, cost, .admission = &admission}, decision,
                  error);
}

caskit_status caskit_ratelimit_peek(caskit_ratelimit *limiter,
                                    const caskit_ratelimit_policy *policy, caskit_bytes subject,
                                    uint64_t cost, caskit_ratelimit_decision *decision,
                                    caskit_error *error) {
    return decide(limiter, policy, &(hit_request){subject, cost, .peeks = true}, decision, error);
}

caskit_status caskit_ratelimit_reserve(caskit_ratelimit *limiter,
                                       const caskit_ratelimit_policy *policy, caskit_bytes subject,
                                       uint64_t estimate, char *ticket,
                                       caskit_ratelimit_decision *decision, caskit_error *error) {
    return caskit_ratelimit_book(limiter, policy, subject, estimate, 0, ticket, decision, error);
}

caskit_status caskit_ratelimit_book(caskit_ratelimit *limiter,
                                    const caskit_ratelimit_policy *policy, caskit_bytes subject,
                                    uint64_t cost, uint64_t longest_wait_ms, char *ticket,
                                    caskit_ratelimit_decision *decision, caskit_error *error) {
    if (ticket) {
        ticket[0] = '\0';
    }
    hit_request request = {subject, cost, .ticket = ticket, .wait_ms = longest_wait_ms};
    return decide(limiter, policy, &request, decision, error);
}

caskit_status caskit_ratelimit_wait(caskit_ratelimit *limiter,
                                    const caskit_ratelimit_policy *policy, caskit_bytes subject,
                                    uint64_t cost, uint64_t longest_wait_ms, char *ticket,
                                    caskit_ratelimit_decision *decision, caskit_error *error) {
    caskit_ratelimit_decision decided = CASKIT_RATELIMIT_DECISION();
    CK_TRY(caskit__limit_clear_decision(decision, error));
    CK_TRY(ck_check_given(limiter, "limiter", error));
    for (uint64_t left_ms = longest_wait_ms;;) {
        int64_t began_us = caskit__monotonic_us(limiter->client);
        CK_TRY(caskit_ratelimit_book(limiter, policy, subject, cost, left_ms, ticket, &decided,
                                     error));
        /* Without memcached there is no queue, so the hit tries again when it should fit. */
        bool tries_again = !decided.allowed && decided.degraded && !decided.blocked &&
                           decided.retry_after_ms <= left_ms;
        uint64_t sleep_ms = tries_again ? decided.retry_after_ms : decided.wait_ms;
        if (sleep_ms > 0) {
            caskit__sleep_us(limiter->client, (int64_t)sleep_ms * 1000);
        }
        if (sleep_ms > 0 && caskit__cancelled()) {
            return CK_FAIL(error, CASKIT_CANCELLED, "the call was cancelled");
        }
        if (!tries_again) {
            caskit__struct_out(decision, &decided, sizeof decided);
            return CASKIT_OK;
        }
        uint64_t took_ms = (uint64_t)(caskit__monotonic_us(limiter->client) - began_us) / 1000;
        left_ms -= CK_MIN(CK_MAX(took_ms, sleep_ms), left_ms);
    }
}
