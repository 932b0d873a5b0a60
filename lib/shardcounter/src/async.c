#include <caskit/shardcounter_async.h>

#include "handle.h"

#include <caskit-private/start.h>

CK_START(caskit_shardcounter_add, CK_CLIENT_OF(first), caskit_shardcounter *, caskit_bytes,
         int64_t);
CK_START(caskit_shardcounter_grow, CK_CLIENT_OF(first), caskit_shardcounter *, caskit_bytes,
         uint64_t);
CK_START(caskit_shardcounter_add_buffered, CK_CLIENT_OF(first), caskit_shardcounter *, caskit_bytes,
         int64_t);
CK_START(caskit_shardcounter_flush, CK_CLIENT_OF(first), caskit_shardcounter *,
         caskit_shardcounter_flushed *);
CK_START(caskit_shardcounter_get, CK_CLIENT_OF(first), caskit_shardcounter *, caskit_bytes,
         caskit_shardcounter_total *);
CK_START(caskit_shardcounter_merge, CK_CLIENT_OF(first), caskit_shardcounter *, caskit_bytes,
         caskit_shardcounter_total *);
CK_START(caskit_shardcounter_get_many, CK_CLIENT_OF(first), caskit_shardcounter *,
         const caskit_bytes *, size_t, caskit_shardcounter_total *);
CK_START(caskit_shardcounter_merge_many, CK_CLIENT_OF(first), caskit_shardcounter *,
         const caskit_bytes *, size_t, caskit_shardcounter_total *);
CK_START(caskit_shardcounter_get_merged, CK_CLIENT_OF(first), caskit_shardcounter *,
         const caskit_bytes *, size_t, caskit_shardcounter_total *);
CK_START(caskit_shardcounter_merge_touched, CK_CLIENT_OF(first), caskit_shardcounter *,
         caskit_shardcounter_merged_fn, void *);
CK_START(caskit_shardcounter_restore, CK_CLIENT_OF(first), caskit_shardcounter *, caskit_bytes,
         int64_t, uint64_t, uint64_t, caskit_shardcounter_total *);
CK_START(caskit_shardcounter_sync, CK_CLIENT_OF(first), caskit_shardcounter *,
         const caskit_shardcounter_database *, const caskit_shardcounter_sync_options *,
         caskit_shardcounter_synced *);
CK_START(caskit_shardcounter_get_or_load, CK_CLIENT_OF(first), caskit_shardcounter *,
         const caskit_shardcounter_database *, const caskit_bytes *, size_t,
         caskit_shardcounter_total *);
CK_START(caskit_shardcounter_find_misses, CK_CLIENT_OF(first), caskit_shardcounter *,
         const caskit_bytes *, size_t, caskit_shardcounter_total *);
CK_START(caskit_shardcounter_load_misses, CK_CLIENT_OF(first), caskit_shardcounter *,
         const caskit_shardcounter_database *, const caskit_bytes *, size_t,
         caskit_shardcounter_total *);
CK_START(caskit_shardcounter_delete, CK_CLIENT_OF(first), caskit_shardcounter *,
         const caskit_shardcounter_database *, const caskit_bytes *, size_t);
