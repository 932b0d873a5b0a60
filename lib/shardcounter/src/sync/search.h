/*
 * Finds the counters that have no row, and so cannot be swept, in the lists of the servers' keys.
 * It goes by the shards, since they hold the adds and may have outlived their base.
 * That also shows any shard which its base does not list.
 */
#ifndef CASKIT_SHARDCOUNTER_SEARCH_H
#define CASKIT_SHARDCOUNTER_SEARCH_H

#include "sync/syncer.h"

/* Syncs them, but for the sorted names in `done`. What it cannot find goes into the report. Call it
 * after the rows have been swept, which has put the long names among them into their bases. */
caskit_status caskit__search_servers(syncer *step, const name_list *done, caskit_error *error);

#endif
