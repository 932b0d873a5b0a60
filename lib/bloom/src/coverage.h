/*
 * Whether the items of a repair are all that the filter was given. Pure.
 *
 * What a lost page held is unknown, but the hash spreads items evenly, so the sound pages stand for
 * it. A sample of them is copied, and each item marks its bits in the copy. Bits that stay unmarked
 * belong to items that were not given, however often the others were repeated.
 *
 * Items that were added after the loss need not be given. The stand-ins have their share of those,
 * so only what a sound page lacks beyond a stand-in counts as missing.
 */
#ifndef BLOOM_COVERAGE_H
#define BLOOM_COVERAGE_H

#include "page.h"

/* The sampled pages of one sort. */
typedef struct page_sample {
    uint64_t pages; /* Also the blank ones, which need no copy. */
    size_t copies;
    size_t bytes;
} page_sample;

/* Set `layout` and zero the rest. The filter is not windowed. */
typedef struct bloom_coverage {
    const bloom_layout *layout;
    page_sample sound;
    page_sample lost;
    ck_buffer copies; /* In the order of their numbers. */
    ck_buffer bits;
    uint64_t known_items; /* Of those that fell on sound copies, with `foreign_items`. */
    uint64_t foreign_items;
    uint64_t all_sound_pages; /* In the sample or not. */
    double all_sound_items;
} bloom_coverage;

/* Offers each page in order, before any item. False when out of memory. */
bool caskit__coverage_sample(bloom_coverage *coverage, uint32_t number, const bloom_page *page);

void caskit__coverage_mark(bloom_coverage *coverage, const bloom_entry *entries, size_t count);

/* CASKIT_STATE_LOST if most items so far were never added to the filter. */
caskit_status caskit__coverage_require_known(const bloom_coverage *coverage, caskit_error *error);

/* CASKIT_STATE_LOST if the items fall clearly short, or if no sound page is left to tell. */
caskit_status caskit__coverage_require_all(const bloom_coverage *coverage, caskit_error *error);

/* Whether a page that has been given the items still has far fewer than a sound one. The samples
 * can miss that, if it was lost much later than the other lost pages. Needs a sound page. */
bool caskit__coverage_too_empty(const bloom_coverage *coverage, const bloom_page *page);

void caskit__coverage_free(bloom_coverage *coverage);

#endif
