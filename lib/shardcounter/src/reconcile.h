/*
 * Everything but the `incr` itself is a reconciliation: read the bases, then the shards, and write
 * a base only if it is still the one that was read. Readings are thus never older than the base
 * that they go into, and a reconciliation can stop or be repeated at any step.
 */
#ifndef CASKIT_SHARDCOUNTER_RECONCILE_H
#define CASKIT_SHARDCOUNTER_RECONCILE_H

#include "handle.h"
#include "stages.h"

#include <caskit-private/update.h>

/* Takes up to CK_CHUNK_KEYS checked names. Returns as the public calls for many counters do. */
caskit_status caskit__reconcile(caskit_shardcounter *counters, ck_call *call,
                                const reconcile_request *request, const caskit_bytes *names,
                                size_t count, caskit_shardcounter_total *totals);

#endif
