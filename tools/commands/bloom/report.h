/* Prints a filter's report, and warns of its state. */
#ifndef TOOLS_BLOOM_REPORT_H
#define TOOLS_BLOOM_REPORT_H

#include "cli/cli.h"

#include <caskit/bloom.h>

#define BLOOM_REPAIR_ADVICE "give the filter's items to 'caskit bloom repair'"
#define BLOOM_FILL_ADVICE "run 'caskit bloom fill', or wait for a worker that has the source"

void bloom_warn_over_full(void);
/* Warns of an over-full filter, and fails for one with lost pages. */
void bloom_warn_of_report(cli_context *cli, const caskit_bloom *filter,
                          const caskit_bloom_report *report);

/* A report has a line for each name and value, or in JSON one object for all. Prints what comes
 * before the value, and returns `name`. */
const char *bloom_next_field(cli_context *cli, const char *name);

void bloom_print_report(cli_context *cli, const caskit_bloom_report *report);

#endif
