/* One counter's part in a reconciliation, and the rules that decide its next stage. Pure. */
#ifndef CASKIT_SHARDCOUNTER_STAGES_H
#define CASKIT_SHARDCOUNTER_STAGES_H

#include "reconcile.h"
#include "shards.h"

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
    size_t shards_in_reach;
    counter_base base;
    shard_run shards;
} counter_work;

/* Sets the stage of a counter whose shards have been read, and changes its base to what is to be
 * written or answered. Returns any failure. */
caskit_status caskit__counter_plan(counter_work *work, const reconcile_request *request,
                                   caskit_error *error);

#endif
