/*
 * How a database's row and a counter are brought in line, with nothing counted twice. Pure.
 *
 * A row remembers how much it has taken from each shard, and goes on remembering when the shard
 * has vanished. So it does not matter which base lists a shard, or when an old one comes back.
 *
 * Release 1.1.0 forgot vanished shards. A row that it has written may thus hold a shard that its
 * checkpoint does not list. But a syncer merges a shard before a row takes it, so a shard that was
 * never merged is new. To keep that evidence, nobody merges such a shard until the row lists it.
 */
#ifndef CASKIT_SHARDCOUNTER_CHECKPOINT_H
#define CASKIT_SHARDCOUNTER_CHECKPOINT_H

#include "base.h"

enum {
    /* Past this, a row forgets the shards that have been gone for longest. */
    MAX_REMEMBERED_SHARDS = 256,
    /* In place of the incarnation of a counter whose loss has been reported. */
    REPORTED_LOST = 1,
};

typedef struct taken_shard {
    uint64_t id; /* The shard's index, times 2^32, plus its mark. */
    int64_t reading;
} taken_shard;

/* A shard that is not listed has given the row nothing, unless the list has gaps. */
typedef struct counter_checkpoint {
    /* The counter that the row last took from, or 0 for a bare total. It only serves to tell that
     * memcached has lost that counter. */
    uint64_t incarnation;
    bool has_gaps; /* The row comes from release 1.1.0. It lists shards with no adds as well. */
    size_t count;
    taken_shard shards[MAX_REMEMBERED_SHARDS]; /* Those seen last come first. */
} counter_checkpoint;

typedef struct counter_row {
    bool exists;
    int64_t total;
    counter_checkpoint checkpoint;
} counter_row;

/* Whether the list has gaps, and the base's shard at this index may be in one. */
bool caskit__is_unknown_shard(const counter_checkpoint *checkpoint, const counter_base *base,
                              size_t index);

/* Whether the row has taken all of this counter, so that a merge would bring it nothing. */
bool caskit__checkpoint_is_current(const counter_checkpoint *checkpoint, const counter_base *base,
                                   uint64_t incarnation);

bool caskit__checkpoint_lists_later_shards(const counter_checkpoint *checkpoint);

/* These take a base that was merged after the row was read. False stands for an overflow. */

/* The row's total, once it has taken what it lacks of the base's shards. It takes nothing of
 * an unknown one. */
bool caskit__row_total(const counter_row *row, const counter_base *base, int64_t *total);

/* Gives the base that total, under a new epoch. */
bool caskit__base_seed(counter_base *base, const counter_row *row);

/* Notes the base's shards as taken. Returns whether that has changed anything. */
bool caskit__checkpoint_advance(counter_checkpoint *checkpoint, const counter_base *base,
                                uint64_t incarnation);

/* The form that a row stores: text, empty for a bare total. */
bool caskit__checkpoint_decode(counter_checkpoint *checkpoint, caskit_bytes text);
void caskit__checkpoint_encode(ck_buffer *out, const counter_checkpoint *checkpoint);

#endif
