/*
 * The keys that hold copies of the header.
 *
 * A name has a fixed set of slots, whatever the servers are. Copies are written to the first slots
 * that lie on different servers, and if there are enough, not on the header's: their homes. Whoever
 * looks for a copy reads all slots, and so finds it also if the list of servers has changed.
 *
 * memcached evicts each size of item apart from the others. A copy is padded to the size of a page,
 * so that a flood of small items, which spares the pages, spares it too.
 */
#ifndef BLOOM_HEADER_COPIES_H
#define BLOOM_HEADER_COPIES_H

#include "pages.h"

enum {
    /* Those below hold copies without padding, which are read and never written. */
    FIRST_PADDED_SLOT = 32,
    /* With two servers, all padded slots fall on one for about one name in a billion. */
    COPY_SLOTS = 64,
};

typedef struct header_copy {
    uint32_t slot;
    bool is_home;
    bloom_header header; /* Zeros if the slot is empty. */
} header_copy;

/* The slots that could be read, less the empty ones that are no home. */
typedef struct header_copies {
    size_t count;
    header_copy slots[COPY_SLOTS];
} header_copies;

typedef enum copies_scope {
    HOME_SLOTS,
    ALL_SLOTS,
} copies_scope;

/* One wait. It leaves out the slots of the server `skipped`, and returns the first failure. */
caskit_status caskit__copies_read(ck_call *call, const caskit_bloom *filter, copies_scope scope,
                                  size_t skipped, header_copies *copies);

/* Whether any of them names the incarnation. */
bool caskit__copies_name(const header_copies *copies, uint64_t incarnation);

/* Keeps one slot for each incarnation that they name. */
void caskit__copies_distinct(const header_copies *copies, header_copies *distinct);

/* Puts `wanted` in a home, or empties any slot if that has no incarnation. CASKIT_CONTENTION, and
 * no change, if the slot has come to name a third incarnation since it was read. */
caskit_status caskit__copies_replace(ck_call *call, const caskit_bloom *filter,
                                     const header_copy *copy, const bloom_header *wanted);

#endif
