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
    GOAL_DELETE, /* A counter that is gone afterwards is not found. */
    GOAL_SEED,   /* Merge, and bring the total in line with a database's row. */
} reconcile_goal;

/* A row, which was read after its counter was seen with this incarnation and epoch. */
typedef struct seed_order {
    const counter_row *row;
    uint64_t incarnation;
    uint64_t epoch;
} seed_order;

typedef struct reconcile_request {
    reconcile_goal goal;
    /* If not NULL, says which names to work on. The other totals stay as they are. */
    const bool *only;
    /* Begin with a glance, as reads always do. It suits counters that probably exist. */
    bool glances;
    /* To get: a counter with neither base nor shard 0 is not searched for other shards. */
    bool shallow;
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

static inline bool is_wanted(const reconcile_request *request, size_t index) {
    return !request->only || request->only[index];
}

typedef enum counter_stage {
    TO_READ_BASE,
    TO_READ_SHARDS,
    TO_CONFIRM, /* What it found counts if the base has not changed meanwhile. */
    TO_COMMIT,
    TO_ACTIVATE,
    TO_REMOVE_SHARDS,
    TO_ERASE,
    TO_RETRY, /* After a pause, since a rival or a fault got in the way. */
    ANSWERED,
    FAILED,
} counter_stage;

typedef struct counter_work {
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
    bool renews; /* The commit begins a new incarnation, which the next round reads. */
    bool has_deleted;
    uint64_t incarnation; /* The envelope's, or 0 if there is no base. */
    uint64_t version;
    const seed_order *order;
    int64_t unmerged; /* The adds that a seed has left in shards which the row has yet to list. */
    size_t shards_in_reach;
    shard_run shards;
    /* These are large, and so are not cleared. */
    ck_key key;
    counter_base base;
} counter_work;

/* Sets the stage of a counter whose shards have been read, and changes its base to what is to be
 * written or answered. Returns any failure. */
caskit_status caskit__counter_plan(counter_work *work, const reconcile_request *request,
                                   caskit_error *error);

caskit_shardcounter_total caskit__merged_total(const counter_base *base,
                                               uint64_t value_incarnation);

#endif
