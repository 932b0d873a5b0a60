#include "limiter.h"

#include "shortcuts.h"
#include "steps.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/envelope.h>
#include <caskit-private/hash.h>
#include <caskit-private/task.h>

#include <stdlib.h>

enum {
    DEFAULT_RESERVE_MS = 100,
    DEGRADED_RETRY_MS = 1000,
    /* No value leaves the server sooner, even when its clock jumps. */
    SHORTEST_STAY_MS = (CK_TTL_SLACK_S - 3) * 1000,
};

static const ck_kind limit_kind = {.name = "limit", .format = 1};

static caskit_status read_options(caskit_ratelimit_options *options,
                                  const caskit_ratelimit_options *given, caskit_error *error) {
    CK_TRY(caskit__struct_in(options, sizeof *options, given, error));
    if (options->on_failure > CASKIT_RATELIMIT_REFUSE) {
        return CK_INVALID(error, "on_failure is not a caskit_ratelimit_failure_mode");
    }
    if (options->reserve_ms > CASKIT_RATELIMIT_MAX_RESERVE_MS) {
        return CK_INVALID(error, "reserve_ms is over %d", CASKIT_RATELIMIT_MAX_RESERVE_MS);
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
    CK_TRY(caskit__key_family(&opened.family, client, &limit_kind, caskit_str(name), error));
    *limiter = malloc(sizeof opened);
    if (!*limiter) {
        return CK_NO_MEMORY(error);
    }
    **limiter = opened;
    return CASKIT_OK;
}

void caskit_ratelimit_close(caskit_ratelimit *limiter) {
    if (limiter) {
        caskit__process_local_free(&limiter->shortcuts, limiter->client);
        free(limiter);
    }
}

static caskit_status subject_key(ck_key *key, const caskit_ratelimit *limiter, caskit_bytes subject,
                                 caskit_error *error) {
    if (!limiter) {
        return CK_INVALID(error, "the limiter is NULL");
    }
    return caskit__key_member(key, &limiter->family, subject, "subject", error);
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

/* A lost subject starts afresh, so a write that was lost with it may be made again. */
static caskit_status run_step(ck_call *call, caskit_ratelimit *limiter, const ck_key *key,
                              ck_step_fn step, void *context, caskit_error *error) {
    ck_update update = {.kind = &limit_kind, .step = step, .context = context, .repeatable = true};
    caskit__call_begin(call, limiter->client);
    return caskit__call_end(call, caskit__update(call, key, &update), error);
}

static caskit_ratelimit_decision degraded_decision(const limit_hit *hit, caskit_status cause,
                                                   bool allowed) {
    uint64_t wait_ms = allowed ? 0 : DEGRADED_RETRY_MS;
    for (size_t i = 0; i < hit->rules->count; i++) {
        wait_ms = hit->cost > hit->rules->at[i].limit ? CASKIT_RATELIMIT_NEVER : wait_ms;
    }
    return (caskit_ratelimit_decision){
        .allowed = wait_ms == 0, .degraded = cause, .retry_after_ms = wait_ms};
}

static caskit_status ask_server(caskit_ratelimit *limiter, const ck_key *key, limit_hit *hit,
                                caskit_error *error) {
    ck_call call;
    caskit_status status = run_step(&call, limiter, key, caskit__limit_hit_step, hit, error);
    /* An `add` also succeeds after others' admissions have come and gone, which it did not count.
     */
    if (status == CASKIT_OK && hit->created &&
        caskit__wall_ms(limiter->client) - hit->judged_at_ms >= SHORTEST_STAY_MS) {
        status = CK_FAIL(error, CASKIT_OUTCOME_UNKNOWN,
                         "the hit was stored too long after it was judged to be trusted");
    }
    bool server_failed = status == CASKIT_UNAVAILABLE || status == CASKIT_OUTCOME_UNKNOWN ||
                         status == CASKIT_SERVER_FULL || status == CASKIT_CONTENTION;
    if (!server_failed || caskit__cancelled() ||
        limiter->options.on_failure == CASKIT_RATELIMIT_FAIL) {
        return status;
    }
    /* If a crowd could get through by using up the deadline, the heaviest callers would. */
    bool allowed = limiter->options.on_failure == CASKIT_RATELIMIT_ALLOW && !call.contended;
    hit->granted_permits = 0;
    hit->decision = degraded_decision(hit, status, allowed);
    return CASKIT_OK;
}

static caskit_status ask_shortcuts_first(caskit_ratelimit *limiter, const ck_key *key,
                                         limit_hit *hit, caskit_error *error) {
    limit_shortcuts *shortcuts =
        caskit__process_local_get(&limiter->shortcuts, limiter->client, sizeof *shortcuts);
    if (!shortcuts) {
        return CK_NO_MEMORY(error);
    }
    limit_query query = {&limiter->options, key, hit->rules, hit->cost,
                         caskit__monotonic_us(limiter->client)};
    if (caskit__shortcuts_answer(shortcuts, &query, &hit->decision, &hit->wanted_permits)) {
        return CASKIT_OK;
    }
    CK_TRY(ask_server(limiter, key, hit, error));
    if (!hit->decision.degraded) {
        caskit__shortcuts_learn(shortcuts, &query, &hit->decision, hit->granted_permits);
    }
    return CASKIT_OK;
}

static caskit_status decide(caskit_ratelimit *limiter, const caskit_ratelimit_policy *policy,
                            caskit_bytes subject, const caskit_bytes *admission, limit_hit *hit,
                            caskit_ratelimit_decision *decision, caskit_error *error) {
    if (!decision) {
        return CK_INVALID(error, "the place for the decision is NULL");
    }
    CK_TRY(caskit__struct_check(decision, error));
    /* A caller that misses a failure must not find an earlier "allowed" here. */
    caskit__struct_out(decision, &hit->decision, sizeof hit->decision);
    ck_key key;
    CK_TRY(subject_key(&key, limiter, subject, error));
    if (!policy || policy->rules.count == 0) {
        return CK_INVALID(error, "the policy is NULL or has no rule");
    }
    if (hit->cost == 0) {
        return CK_INVALID(error, "the cost must be at least 1");
    }
    if (admission) {
        CK_TRY(receipt_name(&hit->name, *admission, error));
    }
    hit->named = admission != NULL;
    hit->rules = &policy->rules;
    hit->options = &limiter->options;
    bool has_shortcuts = hit->options->reserve_permits || hit->options->remember_refusal_ms;
    CK_TRY(has_shortcuts && hit->spends && !hit->named
               ? ask_shortcuts_first(limiter, &key, hit, error)
               : ask_server(limiter, &key, hit, error));
    caskit__struct_out(decision, &hit->decision, sizeof hit->decision);
    return CASKIT_OK;
}

caskit_status caskit_ratelimit_hit(caskit_ratelimit *limiter, const caskit_ratelimit_policy *policy,
                                   caskit_bytes subject, uint64_t cost,
                                   caskit_ratelimit_decision *decision, caskit_error *error) {
    limit_hit hit = {.cost = cost, .spends = true};
    return decide(limiter, policy, subject, NULL, &hit, decision, error);
}

caskit_status caskit_ratelimit_hit_named(caskit_ratelimit *limiter,
                                         const caskit_ratelimit_policy *policy,
                                         caskit_bytes subject, uint64_t cost,
                                         caskit_bytes admission,
                                         caskit_ratelimit_decision *decision, caskit_error *error) {
    limit_hit hit = {.cost = cost, .spends = true};
    return decide(limiter, policy, subject, &admission, &hit, decision, error);
}

caskit_status caskit_ratelimit_peek(caskit_ratelimit *limiter,
                                    const caskit_ratelimit_policy *policy, caskit_bytes subject,
                                    uint64_t cost, caskit_ratelimit_decision *decision,
                                    caskit_error *error) {
    limit_hit hit = {.cost = cost};
    return decide(limiter, policy, subject, NULL, &hit, decision, error);
}

static caskit_status give_back(caskit_ratelimit *limiter, caskit_bytes subject, ck_step_fn step,
                               void *context, caskit_error *error) {
    ck_key key;
    CK_TRY(subject_key(&key, limiter, subject, error));
    ck_call call;
    caskit_status status = run_step(&call, limiter, &key, step, context, error);
    limit_shortcuts *shortcuts = caskit__process_local_find(&limiter->shortcuts, limiter->client);
    if (shortcuts) {
        caskit__shortcuts_forget(shortcuts, &key);
    }
    return status;
}

caskit_status caskit_ratelimit_refund(caskit_ratelimit *limiter, caskit_bytes subject,
                                      caskit_bytes admission, uint64_t *refunded,
                                      caskit_error *error) {
    limit_refund refund = {0};
    CK_TRY(receipt_name(&refund.name, admission, error));
    CK_TRY(give_back(limiter, subject, caskit__limit_refund_step, &refund, error));
    if (refunded) {
        *refunded = refund.refunded;
    }
    return CASKIT_OK;
}

caskit_status caskit_ratelimit_reset(caskit_ratelimit *limiter, caskit_bytes subject,
                                     caskit_error *error) {
    return give_back(limiter, subject, caskit__limit_reset_step, NULL, error);
}
