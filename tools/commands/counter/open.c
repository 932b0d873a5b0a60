#include "open.h"

/* By default the command looks for every shard that a counter can have, whatever the writers are
 * set to. */
caskit_shardcounter *open_counters(cli_context *cli, caskit_shardcounter_options options) {
    const char *family = cli_value(cli, "--family");
    caskit_shardcounter *counters = NULL;
    options.max_shards = options.max_shards ? options.max_shards : CASKIT_SHARDCOUNTER_MAX_SHARDS;
    cli_ok(cli, caskit_shardcounter_open(&counters, cli->client, family ? family : "default",
                                         &options, &cli->error));
    return counters;
}

bool open_table(cli_context *cli, caskit_shardcounter_table **table,
                caskit_shardcounter_table_options options) {
    options.name = cli_value(cli, "--table");
    options.key_column = cli_value(cli, "--key-column");
    options.total_column = cli_value(cli, "--total-column");
    return options.name ? cli_ok(cli, caskit_shardcounter_table_open(table, &options, &cli->error))
                        : cli_fail(cli, CLI_USAGE, "give the --table that holds the totals");
}

bool names_a_table(const cli_context *cli) {
    return cli_has(cli, "--database") || cli_has(cli, "--table") || cli_has(cli, "--key-column") ||
           cli_has(cli, "--total-column");
}
