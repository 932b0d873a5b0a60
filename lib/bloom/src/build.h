/* Making a new incarnation. */
#ifndef BLOOM_BUILD_H
#define BLOOM_BUILD_H

#include "filter.h"

/* Gives each page in turn, with its bits lent until the next. */
typedef caskit_status (*bloom_source_fn)(void *context, bloom_page *page, caskit_error *error);

/* Chooses an incarnation for the handle's layout and writes all its pages, or else deletes them.
 * With a source they are all in doubt. `memory` is about what they need. With `replaces`, the name
 * may have a filter in use. */
caskit_status caskit__bloom_build(ck_call *call, caskit_bloom *filter, uint64_t memory,
                                  bool replaces, bloom_source_fn next_page, void *context);

#endif
