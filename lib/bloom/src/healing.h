/*
 * Whether a check may begin the healing of a lost windowed page.
 *
 * That stores a date, after which all clients answer "absent" again. From a clock that is behind,
 * they would do so for items that are still in the window. From one that is ahead, the page would
 * stay in doubt for that much longer. So a check first compares its clock with the server's.
 */
#ifndef BLOOM_HEALING_H
#define BLOOM_HEALING_H

#include "filter.h"

/* Asks the server of `page`. `sees_live_adds` says that this client's clock finds adds that are
 * still in the window, so it is not far ahead of the writers', whatever the server's says.
 * `*delay_ms` is to be added to this client's time, for what the comparison cannot rule out. */
bool caskit__check_may_heal(ck_call *call, const caskit_bloom *filter, const ck_key *page,
                            bool sees_live_adds, int64_t *delay_ms);

#endif
