#include "replay_skips.h"

#include "cli/cli.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    SKIPS_SHOWN_SINGLY = 10
};

void replay_skips_flush(replay_skips *skips) {
    if (skips->source && skips->first == skips->last) {
        cli_warn("%s: skipped line %" PRIu64 ": %s", skips->source, skips->first, skips->cause);
    } else if (skips->source) {
        cli_warn("%s: skipped lines %" PRIu64 " to %" PRIu64 ": %s", skips->source, skips->first,
                 skips->last, skips->cause);
    }
    skips->source = NULL;
}

void replay_skips_add(replay_skips *skips, const char *source, uint64_t number, const char *cause) {
    if (source != skips->source || number != skips->last + 1 || strcmp(cause, skips->cause) != 0) {
        replay_skips_flush(skips);
        skips->source = source;
        skips->first = number;
        snprintf(skips->cause, sizeof skips->cause, "%s", cause);
    }
    skips->last = number;
    if (++skips->count <= SKIPS_SHOWN_SINGLY) {
        replay_skips_flush(skips);
    }
}
