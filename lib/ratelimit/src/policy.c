#include "policy.h"

#include "rule_parser.h"

#include <caskit-private/checks.h>
#include <caskit-private/metrics.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_LEASE_MS = 60000,
    DAY_MS = 86400000,
};

caskit_status caskit_ratelimit_policy_new(caskit_ratelimit_policy **policy, caskit_error *error) {
    CK_TRY(ck_check_given(policy, "place for the policy", error));
    *policy = calloc(1, sizeof **policy);
    return *policy ? CASKIT_OK : CK_NO_MEMORY(error);
}

void caskit_ratelimit_policy_free(caskit_ratelimit_policy *policy) {
    for (size_t i = 0; i < caskit_ratelimit_policy_rule_count(policy); i++) {
        caskit__calendar_free(policy->calendars[i]);
    }
    free(policy);
}

void caskit__policy_rules_at(const caskit_ratelimit_policy *policy, int64_t now_ms,
                             limit_rules *rules) {
    memcpy(rules, &policy->rules, size_of_rules(&policy->rules));
    for (size_t i = 0; rules->has_terms && i < rules->count; i++) {
        if (policy->calendars[i]) {
            caskit__calendar_place(policy->calendars[i], &rules->at[i], now_ms);
        }
    }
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

static caskit_status check_rule(const limit_rule *rule, caskit_error *error) {
    if (rule->kind > CASKIT_RATELIMIT_CONCURRENT || rule->shadow > 1) {
        return CK_INVALID(error, "a rule's kind is unknown, or its shadow is not 0 or 1");
    }
    uint64_t most = rule->kind == CASKIT_RATELIMIT_CONCURRENT ? CASKIT_RATELIMIT_MAX_SLOTS
                                                              : CASKIT_RATELIMIT_MAX_LIMIT;
    if (rule->limit > most) {
        return CK_INVALID(error, "a rule's limit must be from 0 to %" PRIu64 ", not %" PRIu64, most,
                          rule->limit);
    }
    if (rule->window_ms == 0) {
        return CK_INVALID(error, "a rule's window must be at least 1ms");
    }
    CK_TRY(caskit__check_duration(rule->window_ms, "window", error));
    return caskit__check_duration(rule->ban_ms, "ban", error);
}

static uint64_t window_of(const limit_rule *rule) {
    switch (rule->kind) {
    case CASKIT_RATELIMIT_CALENDAR_DAY:
        return DAY_MS;
    case CASKIT_RATELIMIT_CALENDAR_WEEK:
        return 7 * (uint64_t)DAY_MS;
    case CASKIT_RATELIMIT_CALENDAR_MONTH:
        return 31 * (uint64_t)DAY_MS;
    case CASKIT_RATELIMIT_CONCURRENT:
        return rule->window_ms ? rule->window_ms : DEFAULT_LEASE_MS;
    default:
        return rule->window_ms;
    }
}

static caskit_status add_rule(caskit_ratelimit_policy *policy, const spelled_rule *spelled,
                              caskit_error *error) {
    size_t index = policy->rules.count;
    if (index == CASKIT_RATELIMIT_MAX_RULES) {
        return CK_INVALID(error, "a policy has at most %d rules", CASKIT_RATELIMIT_MAX_RULES);
    }
    limit_rule rule = spelled->rule;
    rule.window_ms = window_of(&rule);
    CK_TRY(check_rule(&rule, error));
    CK_TRY(check_label(policy, spelled->label, error));
    if (is_calendar(&rule)) {
        CK_TRY(caskit__calendar_new(&policy->calendars[index], spelled->zone, error));
    } else if (spelled->zone.data) {
        return CK_INVALID(error, "only a calendar rule has a time zone");
    }
    memcpy(policy->labels[index], spelled->label.data, spelled->label.size);
    policy->label_hashes[index] = caskit__metric_hash(policy->labels[index]);
    policy->rules.at[policy->rules.count++] = rule;
    policy->rules.has_terms |= rule.kind != CASKIT_RATELIMIT_SLIDING || rule.ban_ms > 0;
    return CASKIT_OK;
}

caskit_status caskit_ratelimit_policy_add_rule(caskit_ratelimit_policy *policy,
                                               const caskit_ratelimit_rule *rule,
                                               caskit_error *error) {
    caskit_ratelimit_rule given;
    CK_TRY(caskit__struct_in(&given, sizeof given, rule, error));
    if (!policy || !given.label) {
        return CK_INVALID(error, "the policy or the label is NULL");
    }
    spelled_rule spelled = {
        .label = caskit_str(given.label),
        .zone = given.zone ? caskit_str(given.zone) : (caskit_bytes){0},
        .rule = {given.limit, given.window_ms, given.shadow, given.kind, .ban_ms = given.ban_ms},
    };
    return add_rule(policy, &spelled, error);
}

caskit_status caskit_ratelimit_policy_add(caskit_ratelimit_policy *policy, const char *label,
                                          uint64_t limit, uint64_t window_ms, caskit_error *error) {
    caskit_ratelimit_rule rule =
        CASKIT_RATELIMIT_RULE(.label = label, .limit = limit, .window_ms = window_ms);
    return caskit_ratelimit_policy_add_rule(policy, &rule, error);
}

caskit_status caskit_ratelimit_policy_add_shadow(caskit_ratelimit_policy *policy, const char *label,
                                                 uint64_t limit, uint64_t window_ms,
                                                 caskit_error *error) {
    caskit_ratelimit_rule rule =
        CASKIT_RATELIMIT_RULE(.label = label, .limit = limit, .window_ms = window_ms, .shadow = 1);
    return caskit_ratelimit_policy_add_rule(policy, &rule, error);
}

static caskit_status add_spelled_rules(caskit_ratelimit_policy *policy, const char *text,
                                       caskit_error *error) {
    CK_TRY(ck_check_given(text, "policy's text", error));
    spelled_rule spelled;
    do {
        CK_TRY(caskit__read_rule(&spelled, text, error));
        CK_TRY(add_rule(policy, &spelled, error));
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
        .kind = policy->rules.at[index].kind,
        .zone = caskit__calendar_zone(policy->calendars[index]),
        .ban_ms = policy->rules.at[index].ban_ms,
    };
    caskit__struct_out(rule, &ours, sizeof ours);
    return CASKIT_OK;
}
