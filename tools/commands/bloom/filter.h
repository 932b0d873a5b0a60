/* Opens or creates the filter that the command line describes. */
#ifndef TOOLS_BLOOM_FILTER_H
#define TOOLS_BLOOM_FILTER_H

#include "cli/cli.h"

#include <caskit/bloom.h>

/* As cli_ok, but a filter that does not exist is lost state. */
bool bloom_ok(cli_context *cli, caskit_status status);

/* The filter's name, which is the first argument. */
caskit_bytes bloom_name(const cli_context *cli);
caskit_bloom_options bloom_options(const cli_context *cli);
/* Changes only the settings that the command line gives. False after reporting wrong usage. */
bool bloom_read_settings(cli_context *cli, caskit_bloom_settings *settings);

/* NULL after reporting a failure. */
caskit_bloom *bloom_open(cli_context *cli);
/* As bloom_open, but creates a filter that is missing, and says so. */
caskit_bloom *bloom_create_for_dedup(cli_context *cli);

/* Zeros for NULL. */
caskit_bloom_summary bloom_summary(const caskit_bloom *filter);

#define ALLOW_OVER_FULL "--allow-over-full"

/* A false positive makes `dedup` drop a record. */
#define DEDUP_ERROR_RATE 1e-9

#endif
