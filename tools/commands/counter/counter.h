/* What the counter commands share. */
#ifndef TOOLS_COUNTER_H
#define TOOLS_COUNTER_H

#include "cli/cli.h"
#include "database/database.h"

/* Each reports its failure. The first takes `--family` and gives NULL; the second `--table`. */
caskit_shardcounter *open_counters(cli_context *cli, caskit_shardcounter_options options);
bool open_table(cli_context *cli, caskit_shardcounter_table **table, const database *in,
                caskit_shardcounter_execute_fn execute, void *context);

void counter_add(cli_context *cli);
void counter_feed(cli_context *cli);
void counter_get(cli_context *cli);
void counter_merge(cli_context *cli);
void counter_restore(cli_context *cli);
void counter_sync(cli_context *cli);

#endif
