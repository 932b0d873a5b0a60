#include "policy.h"

#include <caskit/ratelimit_headers.h>

#include <caskit-private/checks.h>

#include <string.h>

/* A label with every character escaped, its quotes, and two parameters. */
enum {
    MAX_ITEM_SIZE = 2 * CASKIT_RATELIMIT_MAX_LABEL_SIZE + 96
};

typedef struct header_sink {
    caskit_ratelimit_header_fn emit;
    void *context;
} header_sink;

static uint64_t seconds_up(uint64_t ms) {
    return ms / 1000 + (ms % 1000 != 0);
}

/* An RFC 9651 string. Like `put_parameter`, it returns the end of what it wrote. */
static char *put_label(char *out, const char *label) {
    *out++ = '"';
    for (; *label; label++) {
        if (*label == '"' || *label == '\\') {
            *out++ = '\\';
        }
        *out++ = *label;
    }
    *out++ = '"';
    return out;
}

static char *put_parameter(char *out, char name, uint64_t number) {
    *out++ = ';';
    *out++ = name;
    *out++ = '=';
    return caskit__put_uint(out, number);
}

static void emit_text(header_sink sink, const char *name, const char *value, char *end) {
    *end = '\0';
    sink.emit(sink.context, name, value);
}

static void emit_number(header_sink sink, const char *name, uint64_t number) {
    char value[24];
    emit_text(sink, name, value, caskit__put_uint(value, number));
}

/* A month has no one length, and calls in progress have no window. */
static char *put_terms(char *out, const limit_rule *rule) {
    out = put_parameter(out, 'q', rule->limit);
    if (rule->kind == CASKIT_RATELIMIT_CONCURRENT) {
        return stpcpy(out, ";qu=\"concurrent-requests\"");
    }
    return rule->kind == CASKIT_RATELIMIT_CALENDAR_MONTH
               ? out
               : put_parameter(out, 'w', seconds_up(rule->window_ms));
}

static bool has_time_of_reset(const limit_rule *rule, const caskit_ratelimit_decision *decision) {
    return rule->limit > 0 && (rule->kind != CASKIT_RATELIMIT_CONCURRENT || decision->blocked);
}

static void emit_ietf(header_sink sink, const caskit_ratelimit_policy *policy,
                      const caskit_ratelimit_decision *decision) {
    char value[CASKIT_RATELIMIT_MAX_RULES * MAX_ITEM_SIZE];
    char *end = value;
    for (size_t i = 0; i < policy->rules.count; i++) {
        if (!policy->rules.at[i].shadow) {
            end = end > value ? stpcpy(end, ", ") : end;
            end = put_label(end, policy->labels[i]);
            end = put_terms(end, &policy->rules.at[i]);
        }
    }
    emit_text(sink, "RateLimit-Policy", value, end);
    if (!decision->degraded) {
        size_t rule = decision->tightest_rule;
        end = put_label(value, policy->labels[rule]);
        /* The draft has renamed these two, and a client ignores the names that it does not know. */
        static const char names[][2] = {{'r', 't'}, {'a', 'w'}};
        for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
            end = put_parameter(end, names[i][0], decision->rule_remaining[rule]);
            if (has_time_of_reset(&policy->rules.at[rule], decision)) {
                end = put_parameter(end, names[i][1], seconds_up(decision->rule_reset_ms[rule]));
            }
        }
        emit_text(sink, "RateLimit", value, end);
    }
}

static void emit_x(header_sink sink, const caskit_ratelimit_policy *policy,
                   const caskit_ratelimit_decision *decision) {
    size_t rule = decision->tightest_rule;
    emit_number(sink, "X-RateLimit-Limit", policy->rules.at[rule].limit);
    if (!decision->degraded) {
        emit_number(sink, "X-RateLimit-Remaining", decision->rule_remaining[rule]);
    }
    if (!decision->degraded && has_time_of_reset(&policy->rules.at[rule], decision)) {
        emit_number(sink, "X-RateLimit-Reset", seconds_up(decision->rule_reset_ms[rule]));
    }
}

caskit_status caskit_ratelimit_headers(const caskit_ratelimit_policy *policy,
                                       const caskit_ratelimit_decision *decision, uint32_t styles,
                                       caskit_ratelimit_header_fn emit, void *context,
                                       caskit_error *error) {
    if (!policy || !decision || !emit) {
        return CK_INVALID(error, "the policy, the decision or the function is NULL");
    }
    if (styles == 0 || styles > (CASKIT_RATELIMIT_HEADERS_IETF | CASKIT_RATELIMIT_HEADERS_X)) {
        return CK_INVALID(error, "the styles are not of caskit_ratelimit_header_style");
    }
    caskit_ratelimit_decision decided;
    CK_TRY(caskit__struct_in(&decided, sizeof decided, decision, error));
    if (decided.tightest_rule >= policy->rules.count) {
        return CK_INVALID(error, "the decision was not made by this policy");
    }
    if (policy->rules.at[decided.tightest_rule].shadow) {
        decided.tightest_rule = caskit__first_enforced(&policy->rules);
    }
    if (decided.tightest_rule == policy->rules.count) {
        return CASKIT_OK; /* Nothing is enforced, so there is nothing for a client to obey. */
    }
    header_sink sink = {emit, context};
    if (styles & CASKIT_RATELIMIT_HEADERS_IETF) {
        emit_ietf(sink, policy, &decided);
    }
    if (styles & CASKIT_RATELIMIT_HEADERS_X) {
        emit_x(sink, policy, &decided);
    }
    if (!decided.allowed && decided.retry_after_ms != CASKIT_RATELIMIT_NEVER) {
        emit_number(sink, "Retry-After", seconds_up(CK_MAX(decided.retry_after_ms, 1)));
    }
    return CASKIT_OK;
}
