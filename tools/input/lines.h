/* Streams the lines of a file in batches, in bounded memory. */
#ifndef TOOLS_LINES_H
#define TOOLS_LINES_H

#include "cli/cli.h"

enum {
    MAX_BATCH_LINES = 1 << 18
};

typedef struct line_batch {
    const char *source; /* For messages. */
    uint64_t first_number;
    size_t count;
    /* Without their ends, and the first without a UTF-8 byte-order mark. */
    const caskit_bytes *lines;
    /* The size of the line end that follows each in memory; 0 for a last line that has none. */
    const uint8_t *end_sizes;
} line_batch;

/* Returns whether to go on. */
typedef bool (*line_batch_fn)(cli_context *cli, void *context, const line_batch *batch);

/*
 * Reads `path`, or standard input for NULL or "-", compressed or not. A batch holds what has
 * arrived, so a line from a slow pipe is passed on at once, and output is flushed after each. A
 * line over CASKIT_MAX_NAME_SIZE stops it, after the lines before. Returns whether it reached the
 * end.
 */
bool read_lines(cli_context *cli, const char *path, line_batch_fn on_batch, void *context);

/* Returns whether to go on. */
typedef bool (*input_pause_fn)(cli_context *cli, void *context);

/* As read_lines, but passes over the NULs that begin a log which was truncated while its server had
 * it open. `on_pause`, unless NULL, is called when a pipe has been silent for a moment. */
bool read_log_lines(cli_context *cli, const char *path, line_batch_fn on_batch,
                    input_pause_fn on_pause, void *context);

#endif
