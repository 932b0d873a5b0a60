/* `bloom repair`, which heals lost pages from the items. */
#ifndef TOOLS_BLOOM_REPAIR_H
#define TOOLS_BLOOM_REPAIR_H

#include "cli/cli.h"

extern const cli_option bloom_repair_options[];

void bloom_repair(cli_context *cli);

extern const cli_option bloom_fill_options[];
void bloom_fill(cli_context *cli);

#endif
