#include "decision.h"

#include "cli/escape.h"
#include "cli/output.h"

#include <caskit/ratelimit_headers.h>

static void print_header(void *context, const char *name, const char *value) {
    cli_context *cli = context;
    if (cli->json) {
        output_text(cli, name, value);
    } else {
        printf("%s: %s\n", name, value);
    }
}

static void print_tightest_rule(cli_context *cli, const caskit_ratelimit_policy *policy,
                                const caskit_ratelimit_decision *decision) {
    caskit_ratelimit_rule rule = CASKIT_RATELIMIT_RULE();
    if (cli_ok(cli,
               caskit_ratelimit_policy_rule(policy, decision->tightest_rule, &rule, &cli->error))) {
        output_text(cli, "rule", rule.label);
    }
}

/* The field is there only if the policy has a shadow rule. */
static void print_shadow_refusals(cli_context *cli, const caskit_ratelimit_policy *policy,
                                  const caskit_ratelimit_decision *decision) {
    size_t shadows = 0;
    size_t listed = 0;
    caskit_ratelimit_rule rule = CASKIT_RATELIMIT_RULE();
    for (size_t i = 0; caskit_ratelimit_policy_rule(policy, i, &rule, NULL) == CASKIT_OK; i++) {
        if (rule.shadow && shadows++ == 0) {
            output_field(cli, "shadow_refusals");
            putchar('[');
        }
        if (decision->shadow_refusals >> i & 1) {
            fputs(listed++ > 0 ? "," : "", stdout);
            escape_json(stdout, CASKIT_STR(rule.label));
        }
    }
    fputs(shadows > 0 ? "]" : "", stdout);
}

/* On standard error, so that trying a rule changes nothing for a script that reads the answer. */
static void warn_of_shadow_refusals(const caskit_ratelimit_policy *policy,
                                    const caskit_ratelimit_decision *decision) {
    caskit_ratelimit_rule rule = CASKIT_RATELIMIT_RULE();
    for (size_t i = 0; caskit_ratelimit_policy_rule(policy, i, &rule, NULL) == CASKIT_OK; i++) {
        if (decision->shadow_refusals >> i & 1) {
            cli_warn("shadow rule '%s' would have refused", rule.label);
        }
    }
}

static void print_decision(cli_context *cli, const caskit_ratelimit_policy *policy,
                           const caskit_ratelimit_decision *decision, const char *ticket) {
    output_text(cli, "decision", decision->allowed ? "allowed" : "refused");
    if (cli->json && decision->degraded) {
        output_field(cli, "remaining");
        fputs("null", stdout);
    } else {
        output_uint(cli, "remaining", decision->remaining);
    }
    if (decision->retry_after_ms == CASKIT_RATELIMIT_NEVER) {
        output_field(cli, "retry_after_ms");
        fputs(cli->json ? "null" : "never", stdout);
    } else {
        output_uint(cli, "retry_after_ms", decision->retry_after_ms);
    }
    if (cli->json) {
        output_bool(cli, "degraded", decision->degraded);
    }
    if (cli->json && !decision->degraded) {
        print_tightest_rule(cli, policy, decision);
        print_shadow_refusals(cli, policy, decision);
    }
    if (cli->json && decision->blocked) {
        output_bool(cli, "blocked", true);
    }
    if (cli_has(cli, "--losses")) {
        output_bool(cli, "after_loss", decision->after_loss);
    }
    if (*ticket) {
        output_text(cli, "ticket", ticket);
    }
    output_end_record(cli);
}

void limit_report(cli_context *cli, const caskit_ratelimit_policy *policy,
                  const caskit_ratelimit_decision *decision, const char *ticket) {
    if (decision->degraded) {
        cli_warn("the answer is degraded: %s", cli->error.message);
    }
    warn_of_shadow_refusals(policy, decision);
    cli_raise_exit(cli, decision->allowed ? CLI_DONE : CLI_NO);
    uint32_t styles = (cli_has(cli, "--headers") ? CASKIT_RATELIMIT_HEADERS_IETF : 0U) |
                      (cli_has(cli, "--x-headers") ? CASKIT_RATELIMIT_HEADERS_X : 0U);
    if (styles == 0) {
        print_decision(cli, policy, decision, ticket);
    } else if (cli_ok(cli, caskit_ratelimit_headers(policy, decision, styles, print_header, cli,
                                                    &cli->error)) &&
               cli->json) {
        fputs(cli->in_record ? "" : "{", stdout); /* Shadow rules alone give no field. */
        output_end_record(cli);
    }
}
