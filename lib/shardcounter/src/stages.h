/* What a reconciliation is for, and the rules that decide each counter's next stage. Pure. */
#ifndef CASKIT_SHARDCOUNTER_STAGES_H
#define CASKIT_SHARDCOUNTER_STAGES_H

#include "shards.h"
#include "sync/checkpoint.h"

#include <caskit-private/hash.h>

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
    const bool
        *only; /* If not NULL, says which names to work on. The other totals stay as they are. */
    size_t shards; /* To prepare or restore: at least this many. */
    counter_seed seed;
    /* To prepare for an add: servers that hold only later shards may be down. Each total's
     * `shards` then counts only those that the add can use. */
    bool partial;
    /* To prepare after an `incr` that met no number: write each number again as it is. */
    bool rewrites;
    /* To seed: one for each name. A counter that has changed since is not found. A syncer's merge
     * gives only the rows. */
    const seed_order *orders;
    counter_base *bases; /* If not NULL, gets the base behind each total. */
} reconcile_request;

typedef enum counter_stage {
    TO_READ_BASE,
    TO_READ_SHARDS,
    TO_CONFIRM, /* What it found counts if the base has not changed meanwhile. */
    TO_COMMIT,
    TO_ACTIVATE,
    TO_RETRY, /* After a pause, since a rival or a fault got in the way. */
    ANSWERED,
    FAILED,
} counter_stage;

typedef struct counter_work {
    ck_key key;
    ck_hash name;
    caskit_bytes stored_name;
    size_t index;    /* Among the names. */
    size_t original; /* The first counter with this key, which answers for both. */
    counter_stage stage;
    caskit_status status; /* FAILED */
    bool creates;         /* Makes a blank base if there is none. */
    bool matched;         /* The base was still the one that was read. */
    bool must_recheck;    /* A restore has written, and has yet to see its shards in that base. */
    bool may_have_written;
    uint64_t incarnation; /* The envelope's, or 0 if there is no base. */
    uint64_t version;
    const seed_order *order;
    int64_t unmerged; /* The adds that a seed has left in shards which the row has yet to list. */
    size_t shards_in_reach;
    counter_base base;
    shard_run shards;
} counter_work;

/* Sets the stage of a counter whose shards have been read, and changes its base to what is to be
 * written or answered. Returns any failure. */
caskit_status caskit__counter_plan(counter_work *work, const reconcile_request *request,
                                   caskit_error *error);

caskit_shardcounter_total caskit__merged_total(const counter_base *base,
                                               uint64_t value_incarnation);

#endif
