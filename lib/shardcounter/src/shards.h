/* The shards in one round of a reconciliation: reading them, and bringing them to life. */
#ifndef CASKIT_SHARDCOUNTER_SHARDS_H
#define CASKIT_SHARDCOUNTER_SHARDS_H

#include "base.h"

#include <caskit-private/commands.h>

/* Shards 0 to `count` - 1 of one counter. Set the fields up to `ttl_ms`. */
typedef struct shard_run {
    const ck_key *base_key;
    const counter_base *base;
    size_t count;
    size_t wanted; /* So many are to exist. */
    bool partial;  /* Only shard 0 must be within reach. */
    bool rewrites; /* Activation also writes the numbers again. */
    uint32_t ttl_ms;

    caskit_status status; /* After a failure, the run is left alone. */
    size_t first;         /* Its place in the set. */
    shard_reading *readings;
} shard_run;

typedef struct shard_write {
    ck_request request;
    shard_run *run;
    size_t index;
    ck_item *item;
    char digits[SHARD_DIGITS_SIZE];
} shard_write;

/* Set the fields up to `run_count`, and zero the rest. */
typedef struct shard_set {
    ck_call *call;
    caskit_error *worst; /* Notes each failure. */
    shard_run **runs;
    size_t run_count;

    size_t size;
    ck_item *items; /* Its block holds the other arrays too. */
    ck_key *keys;
    shard_reading *readings;
    shard_write *writes;
    size_t write_count;
    ck_request_list due; /* Those writes, as a batch. */
} shard_set;

/* Reads all shards, and puts a placeholder where one is wanted and missing, or stale. */
void caskit__shards_read(shard_set *set);

/* Turns placeholders into numbers. Only for runs whose bases list them: remove the others. */
void caskit__shards_activate(shard_set *set);

/* Removes each shard that has not changed since it was read. */
void caskit__shards_remove(shard_set *set);

void caskit__shards_free(shard_set *set);

/* How many of the shards in use, from 0 on, could be read. */
size_t caskit__shards_in_reach(const shard_run *run);

bool caskit__shards_any(const shard_run *run, size_t count, shard_state state);

#endif
