/* Opens or creates the filter of a stream. Creating one mostly waits for memcached, so a thread can
 * do that while the first batch is read. */
#ifndef TOOLS_BLOOM_OPENING_H
#define TOOLS_BLOOM_OPENING_H

#include "cli/cli.h"

#include <caskit/bloom.h>

#include <pthread.h>

typedef struct filter_opening {
    cli_context cli; /* A copy, so that the thread has an error and an exit code of its own. */
    caskit_bloom *filter;
    bool in_thread;
    pthread_t thread;
} filter_opening;

/* Without `may_overlap`, the work is done when this returns. The opening must not move. */
void opening_begin(filter_opening *self, const cli_context *cli, bool may_overlap);

/* Waits for the filter, which the caller closes. NULL if a failure has been reported. It can be
 * called again. */
caskit_bloom *opening_finish(filter_opening *self, cli_context *cli);

#endif
