/*
 * Everything but the `incr` itself is a reconciliation: read the bases, then the shards, and write
 * a base only if it is still the one that was read. Readings are thus never older than the base
 * that they go into, and a reconciliation can stop or be repeated at any step.
 */
#ifndef CASKIT_SHARDCOUNTER_RECONCILE_H
#define CASKIT_SHARDCOUNTER_RECONCILE_H

#include "base.h"
#include "handle.h"
#include "statuses.h"
#include "sync/checkpoint.h"

#include <caskit-private/update.h>

typedef enum reconcile_goal {
    GOAL_GET,
    GOAL_MERGED, /* The same, less the adds since the last merge. */
    GOAL_MERGE,
    GOAL_PREPARE, /* Make the counter and every shard ready for adds. */
    GOAL_RESTORE,
    GOAL_SEED, /* Merge, and bring the total in line with a database's row. */
} reconcile_goal;

/* A row, which was read after its counter was seen with this incarnation and epoch. */
typedef struct seed_order {
    const counter_row *row;
    uint64_t incarnation;
    uint64_t epoch;
} seed_order;

typedef struct reconcile_request {
    reconcile_goal goal;
    size_t shards; /* To prepare or restore: at least this many. */
    counter_seed seed;
    /* To prepare for an add: servers that hold only later shards may be down. Each total's
     * `shards` then counts only those that the add can use. */
    bool partial;
    /* To prepare after an `incr` that met no number: write each number again as it is. */
    bool rewrites;
    /* To seed: one for each name. A counter that has changed since is not found. */
    const seed_order *orders;
    counter_base *bases; /* If not NULL, gets the base behind each total. */
} reconcile_request;

/* Takes up to CK_CHUNK_KEYS checked names. Returns as the public calls for many counters do. */
caskit_status caskit__reconcile(caskit_shardcounter *counters, ck_call *call,
                                const reconcile_request *request, const caskit_bytes *names,
                                size_t count, caskit_shardcounter_total *totals);

/* The same for merged totals, of which one wait reads this many. */
enum {
    MERGED_CHUNK = CK_CHUNK_KEYS / 2
};
caskit_status caskit__read_merged(caskit_shardcounter *counters, ck_call *call,
                                  const caskit_bytes *names, size_t count,
                                  caskit_shardcounter_total *totals);

caskit_shardcounter_total caskit__merged_total(const counter_base *base,
                                               uint64_t value_incarnation);

#endif
