/* `limit replay`, which tries rules on an access log. */
#ifndef TOOLS_REPLAY_H
#define TOOLS_REPLAY_H

#include "cli/cli.h"

void limit_replay(cli_context *cli);

#endif
