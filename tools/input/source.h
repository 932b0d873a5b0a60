/* The bytes of a file or of standard input, decompressed if they are compressed. */
#ifndef TOOLS_SOURCE_H
#define TOOLS_SOURCE_H

#include "cli/cli.h"
#include "input/byte_stream.h"

typedef struct source source;

/* A `path` of NULL or "-" is standard input. These three do not open the file, which would cut off
 * the writer of a named pipe. */
const char *source_name(const char *path);
mode_t source_mode(const char *path); /* 0 if there is no such file. */
/* Reports the first file that cannot be read. `paths` ends in NULL. */
bool source_check_all(cli_context *cli, char *const *paths);

/* NULL after reporting a failure. */
source *source_open(cli_context *cli, const char *path);
void source_close(source *self);

/* Gives what has arrived, and waits only if nothing has. 0 at the end, -1 after a failure, or
 * READ_NOT_YET. */
ssize_t source_read(source *self, void *buffer, size_t room);
/* Why a read failed, or NULL. */
const char *source_failure(const source *self);

/* Whether more bytes, or the end, arrive within the time. */
bool source_ready(const source *self, int wait_ms);

#endif
