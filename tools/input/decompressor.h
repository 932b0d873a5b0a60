/* bzip2, xz and zstd through libarchive, and gzip through zlib. */
#ifndef TOOLS_DECOMPRESSOR_H
#define TOOLS_DECOMPRESSOR_H

#include "cli/cli.h"
#include "input/byte_stream.h"

typedef struct decompressor decompressor;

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
