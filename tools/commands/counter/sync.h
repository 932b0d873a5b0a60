/* `counter sync`: the loop around the library's sync step, with its pauses, reports and signals. */
#ifndef TOOLS_COUNTER_SYNC_H
#define TOOLS_COUNTER_SYNC_H

#include "cli/cli.h"

void counter_sync(cli_context *cli);

#endif
