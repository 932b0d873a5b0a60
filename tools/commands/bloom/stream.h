/* The commands that pass items through a filter: `bloom add`, `bloom check` and `dedup`. */
#ifndef TOOLS_BLOOM_STREAM_H
#define TOOLS_BLOOM_STREAM_H

#include "cli/cli.h"

void bloom_add(cli_context *cli);
void bloom_check(cli_context *cli);
void bloom_dedup(cli_context *cli);

#endif
