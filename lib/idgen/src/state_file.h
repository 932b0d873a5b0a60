/* The durable guard's file, which holds the first number that was never handed out. */
#ifndef CASKIT_IDGEN_STATE_FILE_H
#define CASKIT_IDGEN_STATE_FILE_H

#include "sequence.h"

#include <caskit-private/commands.h>

#include <limits.h>

#define ID_LINE_CAPACITY 64

typedef struct id_file {
    uint64_t start;
    char path[PATH_MAX]; /* Absolute, so that a change of directory does not lose the file. */
} id_file;

/* Does not touch the file. */
caskit_status caskit__id_file_locate(id_file *file, const caskit_idgen_options *options,
                                     caskit_error *error);

/* Marks `demand.count` more numbers as used, or only checks the file for a count of 0. It is
 * CASKIT_STATE_LOST if they would not begin at `demand.least` or above. */
caskit_status caskit__id_file_take(const id_file *file, ck_call *call, id_demand demand,
                                   id_span *range);

/* The file's text. `format` returns its size, which is the same for every number. */
size_t caskit__id_line_format(char text[ID_LINE_CAPACITY], uint64_t next);
caskit_status caskit__id_line_parse(uint64_t *next, caskit_bytes text, caskit_error *error);

#endif
