/* Reads the limiter's rules from the options. */
#ifndef TOOLS_LIMIT_POLICY_H
#define TOOLS_LIMIT_POLICY_H

#include "cli/cli.h"

#include <caskit/ratelimit.h>

/* The policy of all --rule and --shadow-rule options. The caller frees it; NULL if one is bad. */
caskit_ratelimit_policy *limit_policy(cli_context *cli);

/* Whether it has a concurrency rule. */
bool limit_takes_slots(const caskit_ratelimit_policy *policy);

#endif
