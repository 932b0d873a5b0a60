/*
 * Gives counters the totals of their rows, in three steps: make sure that each counter exists, load
 * the rows, and seed only a counter that is still the one from the first step. In that order, a row
 * is never newer than the counter that it goes into.
 */
#ifndef CASKIT_SHARDCOUNTER_REFILL_H
#define CASKIT_SHARDCOUNTER_REFILL_H

#include "chunks.h"
#include "sync/database.h"

/* A counter of epoch 0 was never compared with its row, and so may have replaced a lost one. */
static inline bool is_miss(const caskit_shardcounter_total *total) {
    return total->status == CASKIT_NOT_FOUND || total->status == CASKIT_STATE_LOST ||
           (total->status == CASKIT_OK && total->epoch == 0);
}

/* These work on the totals with CASKIT_NOT_FOUND, and note failures in `worst`. */

/* The first step. It leaves that status, with the incarnation and epoch that it saw. */
void caskit__refill_prepare(const name_chunk *chunk, caskit_error *worst);

/* The other two. A counter that has changed since the first keeps that status. */
void caskit__refill_seed(const name_chunk *chunk, const caskit_shardcounter_database *database,
                         caskit_error *worst);

/* In place of the other two, for counters that are out of reach: gives them their rows' totals. */
void caskit__answer_from_rows(const name_chunk *chunk, const caskit_shardcounter_database *database,
                              caskit_error *worst);

void caskit__read_misses(const name_chunk *chunk, caskit_error *worst);
void caskit__fail_misses(const name_chunk *chunk, const caskit_error *cause, caskit_error *worst);

#endif
