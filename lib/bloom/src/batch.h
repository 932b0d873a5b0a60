/* Adds or checks entries in memcached, a chunk of pages at a time. */
#ifndef BLOOM_BATCH_H
#define BLOOM_BATCH_H

#include "filter.h"

/* The entries are grouped by page, and may be reordered. Those that a failure touches get
 * "unknown". Returns CASKIT_OUTCOME_UNKNOWN if any page has it, or else the first failure. */
caskit_status caskit__bloom_batch(ck_call *call, caskit_bloom *filter, bool adds,
                                  bloom_entry *entries, size_t count, caskit_bloom_answer *answers);

#endif
