/* The commands that print totals: `counter get`, `counter merge` and `counter restore`. */
#ifndef TOOLS_COUNTER_TOTALS_H
#define TOOLS_COUNTER_TOTALS_H

#include "cli/cli.h"

void counter_get(cli_context *cli);
void counter_merge(cli_context *cli);
void counter_delete(cli_context *cli);
void counter_restore(cli_context *cli);

#endif
