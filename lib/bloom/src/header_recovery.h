/* Finding a filter through the copies of its header. header.h gives the rules. */
#ifndef BLOOM_HEADER_RECOVERY_H
#define BLOOM_HEADER_RECOVERY_H

#include "header_copies.h"

/* The incarnation that a copy names and a sound page vouches for, or zeros. It reads no page on the
 * server `skipped`. CASKIT_STATE_LOST if there are two, since nothing says which is the later. */
caskit_status caskit__header_find_survivor(ck_call *call, const caskit_bloom *filter,
                                           const header_copies *copies, size_t skipped,
                                           bloom_header *survivor);

/* Reads the header, and puts it back from a copy if it is missing. If its server is down, a copy
 * stands in for it. Zeros mean that every server has answered, and that none has the filter. */
caskit_status caskit__header_find(ck_call *call, const caskit_bloom *filter, bloom_header *found);

/* What a create, a load or a drop has found. */
typedef struct name_survey {
    header_copies copies;
    bloom_header header; /* Zeros if there is none, or if no copy names anything. */
    bool had_filter;
} name_survey;

/* Comes before a change to the header, and needs every server. It puts a missing header back, and
 * deletes the pages of any other incarnation that a copy names, so that none can return. Unless the
 * caller `replaces` the filter, it fails where it cannot tell which one is the filter. */
caskit_status caskit__header_prepare_change(ck_call *call, const caskit_bloom *filter,
                                            bool replaces, name_survey *survey);

#endif
