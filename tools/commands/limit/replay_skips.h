/* Reports the lines that a replay cannot read. After the first few, neighbours that have the same
 * cause share a message, so that a file in the wrong format does not flood the terminal. */
#ifndef TOOLS_REPLAY_SKIPS_H
#define TOOLS_REPLAY_SKIPS_H

#include <stdint.h>

/* Begin with zeros. */
typedef struct replay_skips {
    uint64_t count;
    /* The lines that are not yet reported; there are none while `source` is NULL. */
    const char *source;
    uint64_t first;
    uint64_t last;
    char cause[320];
} replay_skips;

void replay_skips_add(replay_skips *skips, const char *source, uint64_t number, const char *cause);
void replay_skips_flush(replay_skips *skips);

#endif
