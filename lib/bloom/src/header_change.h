/* Reading and changing the header's own key. header.h gives the rules. */
#ifndef BLOOM_HEADER_CHANGE_H
#define BLOOM_HEADER_CHANGE_H

#include "filter.h"

typedef enum header_aim {
    AIM_READ,
    AIM_FILL,    /* Write `wanted` if there is no header. */
    AIM_REPLACE, /* Write it in any case; without an incarnation, it drops the filter. */
} header_aim;

typedef struct header_change {
    header_aim aim;
    bloom_header wanted;
    uint64_t swept; /* An incarnation whose pages this call has deleted. */

    bloom_header stored; /* After the step; zeros for none. */
    bool was_dropped;    /* In the last 10 s, for which a deleted value leaves its envelope. */
    bool applied;        /* The step put `wanted` there, or found it there. */
    bool is_begun;       /* A step of caskit__header_change_and_sweep has applied it. */
} header_change;

/* One update, which deletes no page. */
caskit_status caskit__header_change(ck_call *call, const caskit_bloom *filter,
                                    header_change *change);

/* Goes on until the header names no remains. */
caskit_status caskit__header_change_and_sweep(ck_call *call, const caskit_bloom *filter,
                                              header_change *change);

/* The same with no aim: it only finishes a change that it finds begun. */
caskit_status caskit__header_read(ck_call *call, const caskit_bloom *filter,
                                  header_change *reading);

#endif
