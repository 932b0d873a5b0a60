/* Works through a caller's names and totals in chunks, each with a deadline of its own. */
#ifndef CASKIT_SHARDCOUNTER_CHUNKS_H
#define CASKIT_SHARDCOUNTER_CHUNKS_H

#include "reconcile.h"

typedef struct name_chunk {
    caskit_shardcounter *counters;
    const caskit_bytes *names;
    size_t count;
    caskit_shardcounter_total *totals;
} name_chunk;

caskit_status caskit__check_batch(const name_chunk *all, caskit_error *error);

/* Gets up to CK_CHUNK_KEYS checked names, and fills their totals. Returns as the public calls for
 * many counters do. */
typedef caskit_status (*chunk_fn)(const void *context, const name_chunk *chunk,
                                  caskit_error *error);

/* The caller's totals may be of an older or a newer size than ours, so each chunk works on a copy.
 */
caskit_status caskit__each_chunk(const name_chunk *all, chunk_fn run, const void *context,
                                 caskit_error *error);

/* A reconciliation as a call of its own. */
caskit_status caskit__answer(const name_chunk *chunk, const reconcile_request *request,
                             caskit_error *error);

#endif
