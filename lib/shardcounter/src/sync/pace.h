/* Spaces the recounts of large totals, in proportion to what each costs the database. Forgetting
 * one is safe, and only brings its next recount forward. */
#ifndef CASKIT_SHARDCOUNTER_PACE_H
#define CASKIT_SHARDCOUNTER_PACE_H

#include "handle.h"

bool caskit__recount_must_wait(caskit_shardcounter *counters, caskit_bytes name, int64_t total);
void caskit__recount_note(caskit_shardcounter *counters, caskit_bytes name, int64_t total);

#endif
