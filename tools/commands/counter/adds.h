/* The commands that add: `counter add` and `counter feed`. */
#ifndef TOOLS_COUNTER_ADDS_H
#define TOOLS_COUNTER_ADDS_H

#include "cli/cli.h"

void counter_add(cli_context *cli);
void counter_feed(cli_context *cli);

#endif
