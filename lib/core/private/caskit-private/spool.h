/* A list of keys that is written once and then read once. A long one goes to a temporary file. */
#ifndef CASKIT_PRIVATE_SPOOL_H
#define CASKIT_PRIVATE_SPOOL_H

#include <caskit-private/key_dump.h>

#include <stdio.h>

/* Zeroed is empty. */
typedef struct ck_spool {
    ck_buffer latest; /* Those that are not in the file. */
    size_t taken;
    FILE *file;
    int file_error; /* An errno. */
} ck_spool;

CASKIT_API void caskit__spool_put(ck_spool *spool, const ck_dumped_key *dumped);

/* Call it between writing and reading. */
CASKIT_API void caskit__spool_rewind(ck_spool *spool);

/* False at the end, or after a failure. */
CASKIT_API bool caskit__spool_take(ck_spool *spool, ck_dumped_key *dumped);

/* Whether all has gone well so far. */
CASKIT_API caskit_status caskit__spool_status(const ck_spool *spool, caskit_error *error);
CASKIT_API void caskit__spool_free(ck_spool *spool);

#endif
