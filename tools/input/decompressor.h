/* bzip2, xz and zstd through libarchive, and gzip through zlib. */
#ifndef TOOLS_DECOMPRESSOR_H
#define TOOLS_DECOMPRESSOR_H

#include "cli/cli.h"

#include <sys/types.h>

typedef struct decompressor decompressor;

/* Gives compressed bytes, as read(2) does. */
typedef ssize_t (*compressed_read_fn)(void *context, void *buffer, size_t room);

/* NULL after reporting a failure. `format` is the name of the program that writes it. */
decompressor *decompressor_new(cli_context *cli, const char *file_name, const char *format,
                               compressed_read_fn read_compressed, void *context);
void decompressor_free(decompressor *self);

/* As source_read. The end is that of the last member. */
ssize_t decompressor_read(decompressor *self, void *buffer, size_t room);
const char *decompressor_failure(const decompressor *self);

/* Whether the next read is sure to need no more compressed bytes. */
bool decompressor_has_input(const decompressor *self);

#endif
