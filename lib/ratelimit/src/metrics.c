#include "metrics.h"

#include "limiter.h"
#include "policy.h"

typedef enum limiter_result {
    FAILED_OPEN,
    FAILED_CLOSED,
    REFUSED_LOCALLY,
} limiter_result;

typedef enum rule_result {
    ALLOWED,
    REFUSED,
    REFUSED_ELSEWHERE,
    SHADOW_REFUSED,
} rule_result;

static const ck_metric_family decisions = {
    .name = "caskit_ratelimit_decisions_total",
    .help = "Hits by their tightest rule and result. shadow_refused is counted besides the hit's "
            "own result.",
    .group_label = "limiter",
    .member_label = "rule",
    .group_results = {[FAILED_OPEN] = "failed_open",
                      [FAILED_CLOSED] = "failed_closed",
                      [REFUSED_LOCALLY] = "refused_locally"},
    .member_results = {[ALLOWED] = "allowed",
                       [REFUSED] = "refused",
                       [REFUSED_ELSEWHERE] = "refused_elsewhere",
                       [SHADOW_REFUSED] = "shadow_refused"},
};

/* A family of its own, so that it does not swell a sum over all decisions. */
static const ck_metric_family losses = {
    .name = "caskit_ratelimit_losses_total",
    .help = "Hits whose server could not vouch for the whole window of their rules.",
    .group_label = "limiter",
    .member_label = "rule",
    .group_results = {"after_loss"},
};

bool caskit__limit_find_metrics(caskit_ratelimit *limiter, const char *name) {
    limiter->metrics = caskit__metric_group(limiter->client, &decisions, caskit_str(name));
    limiter->loss_metrics = caskit__metric_group(limiter->client, &losses, caskit_str(name));
    return limiter->metrics && limiter->loss_metrics;
}

static void count_under_rule(ck_metric *metrics, const caskit_ratelimit_policy *policy, size_t rule,
                             rule_result result) {
    caskit__metric_count(
        caskit__metric_member(metrics, policy->labels[rule], policy->label_hashes[rule]), result);
}

void caskit__limit_count(const caskit_ratelimit *limiter, const caskit_ratelimit_policy *policy,
                         const caskit_ratelimit_decision *decision, bool call_allowed) {
    ck_metric *metrics = limiter->metrics;
    /* A cost above a limit is refused by its rule, whatever became of memcached. */
    if (decision->degraded && decision->retry_after_ms != CASKIT_RATELIMIT_NEVER) {
        bool fails_open = limiter->options.on_failure == CASKIT_RATELIMIT_ALLOW;
        limiter_result refusal = fails_open ? REFUSED_LOCALLY : FAILED_CLOSED;
        caskit__metric_count(metrics, decision->allowed ? FAILED_OPEN : refusal);
        return;
    }
    if (decision->after_loss) {
        caskit__metric_count(limiter->loss_metrics, 0);
    }
    rule_result refusal = decision->allowed ? REFUSED_ELSEWHERE : REFUSED;
    count_under_rule(metrics, policy, decision->tightest_rule, call_allowed ? ALLOWED : refusal);
    for (size_t i = 0; decision->shadow_refusals >> i != 0; i++) {
        if (decision->shadow_refusals >> i & 1) {
            count_under_rule(metrics, policy, i, SHADOW_REFUSED);
        }
    }
}
