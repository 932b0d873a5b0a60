/* A sweep compares every row with its counter, a slice in each step. Its last slice is followed by
 * a search for counters that have no row, or with recounts by the names in their source. */
#ifndef CASKIT_SHARDCOUNTER_SWEEP_H
#define CASKIT_SHARDCOUNTER_SWEEP_H

#include "sync/syncer.h"

/* Begins one that the caller has asked for, or whose time has come. */
caskit_status caskit__sweep_if_due(syncer *step, caskit_error *error);

/* The step has synced the sorted names in `announced` already. */
caskit_status caskit__sweep_slice(syncer *step, const name_list *announced, caskit_error *error);

#endif
