/*
 * What a handle keeps track of in a filter with a source: whether it needs a fill, and whether old
 * pages have returned.
 *
 * They return when a server comes back with its memory after another has stood in for it. They look
 * sound, and lack what the stand-ins were given. Only their date shows it, to a handle that has
 * seen a later one.
 */
#ifndef BLOOM_SOURCE_H
#define BLOOM_SOURCE_H

#include "filter.h"

/* Returns whether the page is older than it has been. A missing page has no date. */
bool caskit__source_note_page(caskit_bloom *filter, uint32_t number, const bloom_page *page);

/* For a page that seemed older, which a slow read can too. If it still does, this deletes all
 * pages, so that they are filled again. */
caskit_status caskit__source_discard_if_older(ck_call *call, caskit_bloom *filter, uint32_t number);

#endif
