#include "coverage.h"

#include "measure.h"

#include <caskit-private/checks.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct page_sample {
    uint32_t number; /* First, so that a page's number can serve as the key of a search. */
    size_t layer_count;
    /* In `bits`, where each layer is followed by as many bytes of marks. */
    size_t offsets[GROWING_LAYERS];
} page_sample;

bool caskit__coverage_sample(bloom_coverage *coverage, uint32_t number, const bloom_page *page) {
    if (coverage->bits.size >= coverage->most_bytes) {
        return true;
    }
    coverage->checked_pages++;
    if (page_item_count(page) == 0) {
        return true;
    }
    page_sample sample = {.number = number, .layer_count = page->layer_count};
    for (size_t i = 0; i < page->layer_count; i++) {
        size_t size = layout_shape(coverage->layout, i)->bytes;
        sample.offsets[i] = coverage->bits.size;
        unsigned char *bits = caskit__buffer_extend(&coverage->bits, 2 * size);
        if (!bits) {
            return false;
        }
        memcpy(bits, page->layers[i].bits, size);
        memset(bits + size, 0, size);
    }
    caskit__buffer_append(&coverage->samples, &sample, sizeof sample);
    return !coverage->samples.failed;
}

static size_t sample_count(const bloom_coverage *coverage) {
    return coverage->samples.size / sizeof(page_sample);
}

static int compare_numbers(const void *a, const void *b) {
    uint32_t first = *(const uint32_t *)a;
    uint32_t second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

/* Returns whether the page holds the item. */
static bool mark_item(bloom_coverage *coverage, const page_sample *sample, uint64_t seed) {
    bool held = false;
    for (size_t i = 0; i < sample->layer_count; i++) {
        bloom_shape shape = *layout_shape(coverage->layout, i);
        unsigned char *bits = coverage->bits.data + sample->offsets[i];
        if (caskit__bits_have(bits, shape, seed)) {
            caskit__bits_set(bits + shape.bytes, shape, seed);
            held = true;
        }
    }
    return held;
}

void caskit__coverage_mark(bloom_coverage *coverage, const bloom_entry *entries, size_t count) {
    for (size_t i = 0; i < count && sample_count(coverage) > 0; i++) {
        const page_sample *sample =
            bsearch(&entries[i].page, coverage->samples.data, sample_count(coverage),
                    sizeof *sample, compare_numbers);
        if (sample) {
            bool held = mark_item(coverage, sample, entries[i].seed);
            coverage->known_items += held;
            coverage->foreign_items += !held;
        }
    }
}

caskit_status caskit__coverage_require_known(const bloom_coverage *coverage, caskit_error *error) {
    if (coverage->foreign_items > coverage->known_items) {
        return CK_FAIL(error, CASKIT_STATE_LOST,
                       "most of the items were never added to the filter, so nothing was healed; "
                       "check their source and their form, or force the repair");
    }
    return CASKIT_OK;
}

/* About how many items of the sample were not given. It is 0 only if each bit is marked. */
static double unmarked_items(const bloom_coverage *coverage, const page_sample *sample) {
    double items = 0;
    for (size_t i = 0; i < sample->layer_count; i++) {
        bloom_shape shape = *layout_shape(coverage->layout, i);
        const unsigned char *bits = coverage->bits.data + sample->offsets[i];
        items += caskit__bits_items(bits, shape) - caskit__bits_items(bits + shape.bytes, shape);
    }
    return items;
}

caskit_status caskit__coverage_require_all(const bloom_coverage *coverage, uint64_t max_missing,
                                           caskit_error *error) {
    if (coverage->checked_pages == 0) {
        return CK_FAIL(error, CASKIT_STATE_LOST,
                       "no sound page is left to check the items against, so nothing was healed; "
                       "force the repair if they are complete");
    }
    const page_sample *samples = (const void *)coverage->samples.data;
    double missing = 0;
    for (size_t i = 0; i < sample_count(coverage); i++) {
        missing += unmarked_items(coverage, &samples[i]);
    }
    missing *= coverage->layout->pages / (double)coverage->checked_pages;
    if (missing > (double)max_missing) {
        return CK_FAIL(error, CASKIT_STATE_LOST,
                       "too few items: they lack about %.0f of the filter's, so nothing was "
                       "healed; give all that were added before the repair began, also those "
                       "since the loss, or allow for some with --max-missing (max_missing)",
                       fmax(missing, 1));
    }
    return CASKIT_OK;
}

uint64_t caskit__coverage_max_unnoticed(const bloom_coverage *coverage, uint64_t max_missing) {
    if (coverage->checked_pages == 0) {
        return UINT64_MAX;
    }
    double share = (double)coverage->checked_pages / coverage->layout->pages;
    /* That many can all miss the checked pages. */
    double items = log(0.01) / log1p(-share);
    /* An allowance is judged by an estimate, which can be three standard errors too low. */
    items += (double)max_missing + 3 * sqrt((double)max_missing * (1 - share) / share);
    return items < (double)INT64_MAX ? (uint64_t)items : UINT64_MAX;
}

void caskit__coverage_free(bloom_coverage *coverage) {
    caskit__buffer_free(&coverage->samples);
    caskit__buffer_free(&coverage->bits);
}
