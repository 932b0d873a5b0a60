/* gzip through zlib. libarchive neither verifies its checksums nor passes on less than a block. */
#ifndef TOOLS_GZIP_H
#define TOOLS_GZIP_H

#include "input/byte_stream.h"

#include <stdbool.h>

typedef struct gzip_reader gzip_reader;

/* NULL when out of memory. */
gzip_reader *gzip_new(compressed_read_fn read_compressed, void *context);
void gzip_free(gzip_reader *self);

/* As decompressor_read and decompressor_has_input. Sets `failure` where it returns -1. */
ssize_t gzip_read(gzip_reader *self, void *buffer, size_t room, const char **failure);
bool gzip_has_input(const gzip_reader *self);

#endif
