/* How a database's row and a counter are brought in line, with nothing counted twice. Pure. */
#ifndef CASKIT_SHARDCOUNTER_CHECKPOINT_H
#define CASKIT_SHARDCOUNTER_CHECKPOINT_H

#include "base.h"

/* What a row has already taken from memcached. All zeros for a bare total. */
typedef struct counter_checkpoint {
    uint64_t incarnation;
    int64_t counted;
    size_t listed;     /* The slots that this incarnation had. */
    size_t slot_count; /* Any more are from earlier ones, whose shards may yet turn up. */
    base_slot slots[CASKIT_SHARDCOUNTER_MAX_SHARDS];
} counter_checkpoint;

typedef struct counter_row {
    bool exists;
    int64_t total;
    counter_checkpoint checkpoint;
} counter_row;

/* Both take a base that was merged after the row was read, and return false on overflow. */

/* Adds to the row what it has not yet taken from the base. */
bool caskit__row_advance(counter_row *row, const counter_base *base, uint64_t incarnation);

/* Gives the base the total that the row would then have, under a new epoch. */
bool caskit__base_seed(counter_base *base, uint64_t incarnation, const counter_row *row);

/* The form that a row stores: text, empty for a bare total. */
bool caskit__checkpoint_decode(counter_checkpoint *checkpoint, caskit_bytes text);
void caskit__checkpoint_encode(ck_buffer *out, const counter_checkpoint *checkpoint);

#endif
