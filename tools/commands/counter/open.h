/* Opens the counters and the table that the options name. */
#ifndef TOOLS_COUNTER_OPEN_H
#define TOOLS_COUNTER_OPEN_H

#include "cli/cli.h"
#include "database/database.h"

/* Each reports its failure. The first takes `--family` and gives NULL; the second `--table`. */
caskit_shardcounter *open_counters(cli_context *cli, caskit_shardcounter_options options);
bool open_table(cli_context *cli, caskit_shardcounter_table **table,
                caskit_shardcounter_table_options options);

bool names_a_table(const cli_context *cli);

#endif
