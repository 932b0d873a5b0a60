/*
 * The header, which says what incarnation a name stands for.
 *
 * It is written after all pages, so a missing page is always a lost one. A header that takes the
 * place of another names the old pages, and nobody uses it until they are deleted. So a page that
 * is left proves that its incarnation was not dropped or loaded over, and lets a handle put an
 * evicted header back.
 *
 * Other keys hold copies of the header. A copy is written after the header and may be stale, so it
 * counts only where the header is missing, and only while a page of its incarnation is left.
 */
#ifndef BLOOM_HEADER_H
#define BLOOM_HEADER_H

#include "filter.h"

/* Gives the handle the stored incarnation and layout, or is CASKIT_NOT_FOUND. */
caskit_status caskit__header_open(ck_call *call, caskit_bloom *filter);

/* Publishes the handle's pages. Unless it `replaces`, a filter that is there already wins, and the
 * handle opens that one. Pages that it certainly has not published are deleted. */
caskit_status caskit__header_publish(ck_call *call, caskit_bloom *filter, bool replaces);

caskit_status caskit__header_drop(ck_call *call, caskit_bloom *filter);

/* Makes sure that the name still stands for the handle's incarnation. */
caskit_status caskit__header_confirm(ck_call *call, caskit_bloom *filter);

/* Once a second, confirms the header and refreshes its copies, which also keeps them from eviction.
 * Fails only if the incarnation has ended. */
caskit_status caskit__header_keep_alive(ck_call *call, caskit_bloom *filter);

/* After a pass over all pages: confirms the header, and sees to copies of each size that it met. */
caskit_status caskit__header_end_pass(ck_call *call, caskit_bloom *filter);

/* For a handle that has just read the header and its copies. */
void caskit__header_postpone(caskit_bloom *filter);

/* Fails if the handle has learned that its incarnation is gone. No round trip. */
caskit_status caskit__header_ended(const caskit_bloom *filter, caskit_error *error);

#endif
