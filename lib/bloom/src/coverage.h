/*
 * Whether the items of a repair are all that the filter was given. Pure.
 *
 * What a lost page held is unknown, but a source that lacks items lacks them on the sound pages
 * too. Those are copied as samples, and each item marks its bits there. A bit that stays unmarked
 * proves that an item was not given, however often the others were repeated.
 *
 * A page does not tell when an item came. So the items from after the loss must be given too,
 * though the stand-ins have them: any allowance for those would hide as many earlier ones.
 */
#ifndef BLOOM_COVERAGE_H
#define BLOOM_COVERAGE_H

#include "page.h"

/* Set the first two fields and zero the rest. The filter is not windowed. */
typedef struct bloom_coverage {
    const bloom_layout *layout;
    uint64_t most_bytes;    /* Of `bits`. Sound pages that do not fit are left unchecked. */
    uint64_t checked_pages; /* Also the blank ones, which need no sample. */
    ck_buffer samples;      /* In the order of their numbers. */
    ck_buffer bits;
    uint64_t known_items; /* Of those that fell on samples, with `foreign_items`. */
    uint64_t foreign_items;
} bloom_coverage;

/* Offers each sound page in order, before any item. False when out of memory. */
bool caskit__coverage_sample(bloom_coverage *coverage, uint32_t number, const bloom_page *page);

void caskit__coverage_mark(bloom_coverage *coverage, const bloom_entry *entries, size_t count);

/* CASKIT_STATE_LOST if most items so far were never added to the filter. */
caskit_status caskit__coverage_require_known(const bloom_coverage *coverage, caskit_error *error);

/* CASKIT_STATE_LOST if more items than that are missing, or if no sound page is left to tell. */
caskit_status caskit__coverage_require_all(const bloom_coverage *coverage, uint64_t max_missing,
                                           caskit_error *error);

/* The most items that can be missing and still pass that check once in a hundred times. */
uint64_t caskit__coverage_max_unnoticed(const bloom_coverage *coverage, uint64_t max_missing);

void caskit__coverage_free(bloom_coverage *coverage);

#endif
