/* Making a new incarnation. */
#ifndef BLOOM_BUILD_H
#define BLOOM_BUILD_H

#include "filter.h"

/* Gives each page in turn, with its bits lent until the next. */
typedef caskit_status (*bloom_page_fn)(void *context, bloom_page *page, caskit_error *error);

typedef struct bloom_build {
    uint64_t memory; /* About what the pages need. */
    bool replaces;   /* The name may have a filter in use. */
    bloom_page_fn next_page;
    void *context;
    bool starts_over; /* After the last page, `next_page` can give the first again. */
} bloom_build;

/* Chooses an incarnation for the handle's layout and writes all its pages, or else deletes them.
 * With a source they are all in doubt. */
caskit_status caskit__bloom_build(ck_call *call, caskit_bloom *filter, const bloom_build *build);

#endif
