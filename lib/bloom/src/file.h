/* The saved form of a filter, as a stream of frames: docs/formats/bloom.md. */
#ifndef BLOOM_FILE_H
#define BLOOM_FILE_H

#include "format.h"

#include <caskit-private/hash.h>

#include <stdio.h>

/* Set `stream` and `path`, and zero the rest. Free `frame` at the end. */
typedef struct bloom_file {
    FILE *stream;
    const char *path; /* For messages. */
    ck_hash checksum; /* Of all frames so far. */
    ck_buffer frame;
    bloom_layout layout; /* When reading. */
    uint32_t pages_read;
} bloom_file;

/* CASKIT_IO_ERROR, as "cannot <verb> <path>" with errno's reason. */
caskit_status caskit__file_failure(const char *verb, const char *path, caskit_error *error);

caskit_status caskit__file_write_start(bloom_file *file, const bloom_layout *layout,
                                       caskit_error *error);
caskit_status caskit__file_write_page(bloom_file *file, const bloom_page *page,
                                      const bloom_layout *layout, caskit_error *error);

/* Fills in the layout. */
caskit_status caskit__file_read_start(bloom_file *file, caskit_error *error);
/* Gives a sound page, lent until the next. With the last, it checks that the file ends. */
caskit_status caskit__file_read_page(bloom_file *file, bloom_page *page, caskit_error *error);

/* Reads the whole file. `bytes` gets the sum of its pages. */
caskit_status caskit__file_verify(bloom_file *file, uint64_t *bytes, caskit_error *error);

#endif
