#include "policy.h"

#include "rule_parser.h"

#include <caskit-private/checks.h>
#include <caskit-private/metrics.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

caskit_status caskit_ratelimit_policy_new(caskit_ratelimit_policy **policy, caskit_error *error) {
    if (!policy) {
        return CK_INVALID(error, "the place for the policy is NULL");
    }
    *policy = calloc(1, sizeof **policy);
    return *policy ? CASKIT_OK : CK_NO_MEMORY(error);
}

void caskit_ratelimit_policy_free(caskit_ratelimit_policy *policy) {
    free(policy);
}

static caskit_status check_label(const caskit_ratelimit_policy *policy, caskit_bytes label,
                                 caskit_error *error) {
    if (label.size == 0 || label.size > CASKIT_RATELIMIT_MAX_LABEL_SIZE) {
        return CK_INVALID(error, "a rule's label must have 1 to %d characters",
                          CASKIT_RATELIMIT_MAX_LABEL_SIZE);
    }
    const unsigned char *characters = label.data;
    for (size_t i = 0; i < label.size; i++) {
        if (characters[i] < ' ' || characters[i] > '~') {
            return CK_INVALID(error, "a rule's label must be printable ASCII, as HTTP fields are");
        }
    }
    for (size_t i = 0; i < policy->rules.count; i++) {
        if (caskit__bytes_equal(label, caskit_str(policy->labels[i]))) {
            return CK_INVALID(error, "two rules have the label '%s'", policy->labels[i]);
        }
    }
    return CASKIT_OK;
}

static caskit_status add_rule(caskit_ratelimit_policy *policy, caskit_bytes label, limit_rule rule,
                              caskit_error *error) {
    if (policy->rules.count == CASKIT_RATELIMIT_MAX_RULES) {
        return CK_INVALID(error, "a policy has at most %d rules", CASKIT_RATELIMIT_MAX_RULES);
    }
    if (rule.limit > CASKIT_RATELIMIT_MAX_LIMIT) {
        return CK_INVALID(error, "a rule's limit must be from 0 to %" PRIu64 ", not %" PRIu64,
                          CASKIT_RATELIMIT_MAX_LIMIT, rule.limit);
    }
    if (rule.window_ms == 0) {
        return CK_INVALID(error, "a rule's window must be at least 1ms");
    }
    CK_TRY(caskit__check_duration(rule.window_ms, "window", error));
    CK_TRY(check_label(policy, label, error));
    size_t index = policy->rules.count++;
    memcpy(policy->labels[index], label.data, label.size);
    policy->label_hashes[index] = caskit__metric_hash(policy->labels[index]);
    policy->rules.at[index] = rule;
    return CASKIT_OK;
}

static caskit_status add_given_rule(caskit_ratelimit_policy *policy, const char *label,
                                    limit_rule rule, caskit_error *error) {
    if (!policy || !label) {
        return CK_INVALID(error, "the policy or the label is NULL");
    }
    return add_rule(policy, caskit_str(label), rule, error);
}

caskit_status caskit_ratelimit_policy_add(caskit_ratelimit_policy *policy, const char *label,
                                          uint64_t limit, uint64_t window_ms, caskit_error *error) {
    return add_given_rule(policy, label, (limit_rule){limit, window_ms, .shadow = 0}, error);
}

caskit_status caskit_ratelimit_policy_add_shadow(caskit_ratelimit_policy *policy, const char *label,
                                                 uint64_t limit, uint64_t window_ms,
                                                 caskit_error *error) {
    return add_given_rule(policy, label, (limit_rule){limit, window_ms, .shadow = 1}, error);
}

static caskit_status add_spelled_rules(caskit_ratelimit_policy *policy, const char *text,
                                       caskit_error *error) {
    if (!text) {
        return CK_INVALID(error, "the policy's text is NULL");
    }
    spelled_rule spelled;
    do {
        CK_TRY(caskit__read_rule(&spelled, text, error));
        CK_TRY(add_rule(policy, spelled.label, spelled.rule, error));
        text = spelled.end + 1;
    } while (*spelled.end != '\0');
    return CASKIT_OK;
}

caskit_status caskit_ratelimit_policy_parse(caskit_ratelimit_policy **policy, const char *text,
                                            caskit_error *error) {
    CK_TRY(caskit_ratelimit_policy_new(policy, error));
    caskit_status status = add_spelled_rules(*policy, text, error);
    if (status != CASKIT_OK) {
        caskit_ratelimit_policy_free(*policy);
        *policy = NULL;
    }
    return status;
}

size_t caskit_ratelimit_policy_rule_count(const caskit_ratelimit_policy *policy) {
    return policy ? policy->rules.count : 0;
}

caskit_status caskit_ratelimit_policy_rule(const caskit_ratelimit_policy *policy, size_t index,
                                           caskit_ratelimit_rule *rule, caskit_error *error) {
    if (!rule || index >= caskit_ratelimit_policy_rule_count(policy)) {
        return CK_INVALID(error, "the policy has no rule %zu, or the place for it is NULL", index);
    }
    CK_TRY(caskit__struct_check(rule, error));
    caskit_ratelimit_rule ours = {
        .label = policy->labels[index],
        .limit = policy->rules.at[index].limit,
        .window_ms = policy->rules.at[index].window_ms,
        .shadow = policy->rules.at[index].shadow,
    };
    caskit__struct_out(rule, &ours, sizeof ours);
    return CASKIT_OK;
}
