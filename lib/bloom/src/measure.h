/* How full pages are. Pure. */
#ifndef BLOOM_MEASURE_H
#define BLOOM_MEASURE_H

#include "page.h"

/* Sums over pages. */
typedef struct bloom_measures {
    double items;
    double error_rate;
    uint64_t bits;
    uint64_t set_bits;
} bloom_measures;

void caskit__page_measure(bloom_measures *sums, const bloom_page *page, const bloom_moment *moment);

/* About how many items have set these bits. */
double caskit__bits_items(const unsigned char *bits, bloom_shape shape);

/* The items that count against the capacity. Far cheaper than measuring. */
double caskit__page_load(const bloom_page *page, const bloom_moment *moment);

/* Whether `load` in that many of the pages is more than chance explains in a filter that is full.
 */
bool caskit__over_full(const bloom_layout *layout, double load, uint64_t pages);

/* How many of `wanted` adds the page can take before it alone shows that the filter is over-full.
 */
size_t caskit__page_room(const bloom_page *page, const bloom_moment *moment, size_t wanted);

#endif
