/* What the files of `caskit bloom` and `caskit dedup` share. */
#ifndef TOOLS_BLOOM_H
#define TOOLS_BLOOM_H

#include "cli/cli.h"
#include "cli/progress.h"

#include <caskit/bloom.h>

/* As cli_ok, but a filter that does not exist is lost state. */
bool bloom_ok(cli_context *cli, caskit_status status);

/* Each takes the first argument for the name, and gives NULL after reporting a failure. The second
 * opens a filter that exists, and says so when it has made one. */
caskit_bloom *bloom_open(cli_context *cli);
caskit_bloom *bloom_create_for_dedup(cli_context *cli);

/* Zeros for NULL. */
caskit_bloom_summary bloom_summary(const caskit_bloom *filter);

#define ALLOW_OVER_FULL "--allow-over-full"
#define BLOOM_CURE "give the filter's items to 'caskit bloom repair'"

void bloom_warn_over_full(void);
/* Warns of an over-full filter, and fails for one with lost pages. */
void bloom_warn_of_report(cli_context *cli, const caskit_bloom_report *report);

/* A line for each fact, or in JSON one object for all. Begins the field of its value. */
const char *bloom_next_fact(cli_context *cli, const char *name);

void bloom_add(cli_context *cli);
void bloom_check(cli_context *cli);
void bloom_dedup(cli_context *cli);
void bloom_repair(cli_context *cli);
void bloom_union(cli_context *cli);

extern const cli_option bloom_repair_options[];

#endif
