/* Prints a limiter's decision. */
#ifndef TOOLS_LIMIT_DECISION_H
#define TOOLS_LIMIT_DECISION_H

#include "cli/cli.h"

#include <caskit/ratelimit.h>

/* Also sets the exit code. `ticket` is empty if there is none. */
void limit_report(cli_context *cli, const caskit_ratelimit_policy *policy,
                  const caskit_ratelimit_decision *decision, const char *ticket);

#endif
