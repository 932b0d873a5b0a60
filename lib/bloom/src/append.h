/* Adding a few items to a small page in one round trip, by core's journal. tail.h gives the rules.
 */
#ifndef BLOOM_APPEND_H
#define BLOOM_APPEND_H

#include "page_task.h"

/* Appends the items of each task that has only a few. Each task gets a status, and stays unfinished
 * with those that are yet to be added by `cas`. The call's error has the cause of a failure. */
void caskit__append_items(ck_call *call, caskit_bloom *filter, page_task *tasks, const ck_key *keys,
                          size_t count, caskit_status *statuses, caskit_bloom_answer *answers);

#endif
