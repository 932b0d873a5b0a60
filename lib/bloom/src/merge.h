/* The union of two pages of one layout. Pure. */
#ifndef BLOOM_MERGE_H
#define BLOOM_MERGE_H

#include "page.h"

/* Gives the page the bits and the doubt of `source`. Doing so again changes nothing. False when out
 * of memory. */
bool caskit__page_merge(bloom_edit *edit, const bloom_moment *moment, const bloom_page *source);

#endif
