/*
 * The keys that hold copies of the header.
 *
 * A name has a fixed set of slots, whatever the servers are. Copies are written to the first slots
 * that lie on different servers, and if there are enough, not on the header's: their homes. Whoever
 * looks for a copy reads all slots, and so finds it also if the list of servers has changed.
 *
 * memcached evicts each size of item apart from the others. A copy is padded to the size of a page,
 * so that a flood of other items, which spares the pages, spares it too. The pages of a growing
 * filter have one of four sizes, and each size has homes of its own. A handle keeps the copies of
 * the first size, and of each other that it has met.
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
    size_t home_layers;  /* Of the pages whose size the home is for. 0 if the slot is no home. */
    bloom_header header; /* Zeros if the slot is empty. */
    size_t size;         /* Of the stored body. */
} header_copy;

/* The slots that could be read, less the empty ones that are no home. */
typedef struct header_copies {
    size_t count;
    header_copy slots[COPY_SLOTS];
    size_t named_count;
    bloom_header named[COPY_SLOTS]; /* One for each incarnation that they name. */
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

/* Whether the slot needs no write: it names the handle's filter, and in a home has the right size.
 */
bool caskit__copy_is_current(const caskit_bloom *filter, const header_copy *copy);

/* `wanted` is the handle's incarnation for a home, or 0 to empty any slot. CASKIT_CONTENTION, and
 * no change, if the slot has come to name a third incarnation since it was read. */
caskit_status caskit__copies_replace(ck_call *call, const caskit_bloom *filter,
                                     const header_copy *copy, uint64_t wanted);

#endif
