/*
 * Reads each base in one wait with the shards that it probably lists. A total is the merged one
 * plus what the listed shards have gained, which no merge changes. So where all marks match, it
 * does not matter that a shard may have been read before its base. All else is left to a
 * reconciliation.
 */
#ifndef CASKIT_SHARDCOUNTER_GLANCE_H
#define CASKIT_SHARDCOUNTER_GLANCE_H

#include "handle.h"
#include "stages.h"

typedef struct glance {
    ck_call *call;
    const reconcile_request *request;
    int64_t now_ms;
    ck_item *items; /* Each base, and then its shards. The block holds the keys too. */
    size_t item_count;
    size_t next;
    ck_arena values;
    uint8_t shards[CK_CHUNK_KEYS]; /* How many were read for each name. */
} glance;

enum {
    /* So many counters of one shard take one wait. */
    GLANCE_NAMES = CK_CHUNK_KEYS / 2
};

/* Reads the counters from `first` to before `end` that the request is for. False when out of
 * memory. Free it in any case. */
bool caskit__glance_read(glance *self, caskit_shardcounter *counters, ck_call *call,
                         const reconcile_request *request, const caskit_bytes *names, size_t first,
                         size_t end);

/* Call it for each of those in turn. Sets the work's stage, and its base if that could be read.
 * The stage is FAILED only for a counter that is not found. */
void caskit__glance_take(glance *self, size_t index, counter_work *work);

void caskit__glance_free(glance *self);

#endif
