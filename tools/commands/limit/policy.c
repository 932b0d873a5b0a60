#include "policy.h"

#include <string.h>

/* One option may hold several rules. */
static bool add_rules(cli_context *cli, caskit_ratelimit_policy *policy, const char *text,
                      bool as_shadows) {
    caskit_ratelimit_policy *parsed;
    bool ok = cli_ok(cli, caskit_ratelimit_policy_parse(&parsed, text, &cli->error));
    caskit_ratelimit_rule rule = CASKIT_RATELIMIT_RULE();
    for (size_t i = 0; ok && caskit_ratelimit_policy_rule(parsed, i, &rule, NULL) == CASKIT_OK;
         i++) {
        rule.shadow |= as_shadows;
        ok = cli_ok(cli, caskit_ratelimit_policy_add_rule(policy, &rule, &cli->error));
    }
    caskit_ratelimit_policy_free(parsed);
    return ok;
}

caskit_ratelimit_policy *limit_policy(cli_context *cli) {
    if (!cli_has(cli, "--rule") && !cli_has(cli, "--shadow-rule")) {
        cli_fail(cli, CLI_USAGE, "give at least one rule, as in --rule 100/1m");
        return NULL;
    }
    caskit_ratelimit_policy *policy;
    bool ok = cli_ok(cli, caskit_ratelimit_policy_new(&policy, &cli->error));
    for (size_t i = 0; ok && i < cli->given_count; i++) {
        bool shadow = strcmp(cli->given[i].option->name, "--shadow-rule") == 0;
        if (shadow || strcmp(cli->given[i].option->name, "--rule") == 0) {
            ok = add_rules(cli, policy, cli->given[i].value, shadow);
        }
    }
    if (!ok) {
        caskit_ratelimit_policy_free(policy);
        return NULL;
    }
    return policy;
}

bool limit_takes_slots(const caskit_ratelimit_policy *policy) {
    caskit_ratelimit_rule rule = CASKIT_RATELIMIT_RULE();
    for (size_t i = 0; caskit_ratelimit_policy_rule(policy, i, &rule, NULL) == CASKIT_OK; i++) {
        if (rule.kind == CASKIT_RATELIMIT_CONCURRENT) {
            return true;
        }
    }
    return false;
}
