#include "fuzz.h"

#include <caskit-private/checks.h>

#include "commands/limit/access_log.h"
#include "history.h"
#include "steps.h"

#include <stdlib.h>

static void hit_history(caskit_bytes body, int64_t now_ms) {
    static const limit_rules rules = {2, {{100, 1000}, {1000000, 3600000}}};
    static const caskit_ratelimit_options options = {.reserve_ms = 100};
    static limit_history written;
    limit_hit hit = {&rules,         &options,      .cost = 1,
                     .spends = true, .named = true, .wanted_permits = 4};
    ck_buffer out = {0};
    ck_step step = {.current = {.exists = true, .body = body}, .now_ms = now_ms, .out = &out};
    caskit_status status = caskit__limit_hit_step(&hit, &step, NULL);
    fuzz_check(status == CASKIT_OK || (status == CASKIT_CORRUPT_VALUE && step.action == CK_KEEP));
    fuzz_check(step.action != CK_WRITE ||
               caskit__history_decode(&written, caskit__buffer_bytes(&out)));
    caskit__buffer_clear(&out);
    fuzz_check(caskit__limit_refund_step(&(limit_refund){.name = 1}, &step, NULL) == status);
    caskit__buffer_free(&out);
}

/* Whatever is accepted can be hit, and what that writes is accepted too. */
FUZZ_TARGET(limit_history) {
    hit_history(fuzz_body(input, "limit"), INT64_C(1800000000050));
    hit_history(fuzz_body(input, "limit"), 1000);
}

FUZZ_TARGET(limit_rules) {
    char *text = fuzz_text(input);
    caskit_ratelimit_policy *policy;
    caskit_status status = caskit_ratelimit_policy_parse(&policy, text, NULL);
    size_t count = caskit_ratelimit_policy_rule_count(policy);
    fuzz_check(status == (count > 0 ? CASKIT_OK : CASKIT_INVALID_ARGUMENT));
    for (size_t i = 0; i < count; i++) {
        caskit_ratelimit_rule rule = CASKIT_RATELIMIT_RULE();
        fuzz_check(caskit_ratelimit_policy_rule(policy, i, &rule, NULL) == CASKIT_OK);
        fuzz_check(rule.limit > 0 && rule.window_ms > 0 && rule.label[0] != '\0');
        for (const char *character = rule.label; *character; character++) {
            fuzz_check(*character >= ' ' && *character <= '~');
        }
    }
    caskit_ratelimit_policy_free(policy);
    free(text);
}

FUZZ_TARGET(access_log) {
    log_entry entry;
    if (!access_log_parse(input, &entry)) {
        fuzz_check(entry.time_s >= 0 && entry.client.data == input.data);
        fuzz_check(entry.client.size > 0 && entry.client.size < input.size);
    }
}
