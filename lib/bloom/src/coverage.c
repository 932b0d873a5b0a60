#include "coverage.h"

#include "measure.h"

#include <caskit-private/checks.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* The size of each of the two samples. */
    MOST_COPIES = 256,
    MOST_COPIED_BYTES = 1 << 20,
    DEVIATIONS = 4,
    /* Wider, since a filter can have millions of pages that each take this test. */
    PAGE_DEVIATIONS = 7,
};

/* Adds that failed while a server was down have reached only the other servers' pages. */
#define TOLERATED_SHARE 0.02
/* Refused even where the items are so few that chance could explain it. */
#define GROSS_SHARE 0.5

typedef struct page_copy {
    uint32_t number; /* First, so that a page's number can serve as the key of a search. */
    bool lost;
    size_t layer_count;
    /* In `bits`, where each layer is followed by as many bytes of marks. */
    size_t offsets[GROWING_LAYERS];
} page_copy;

static uint64_t items_in(const bloom_page *page) {
    uint64_t items = 0;
    for (size_t i = 0; i < page->layer_count; i++) {
        items += page->layers[i].count;
    }
    return items;
}

bool caskit__coverage_sample(bloom_coverage *coverage, uint32_t number, const bloom_page *page) {
    page_copy copy = {number, page->doubt_until_ms == ENDLESS_DOUBT, page->layer_count, {0}};
    if (!copy.lost) {
        coverage->all_sound_pages++;
        coverage->all_sound_items += (double)items_in(page);
    }
    page_sample *sample = copy.lost ? &coverage->lost : &coverage->sound;
    if (sample->copies >= MOST_COPIES || sample->bytes >= MOST_COPIED_BYTES) {
        return true;
    }
    sample->pages++;
    if (items_in(page) == 0) {
        return true;
    }
    for (size_t i = 0; i < page->layer_count; i++) {
        size_t size = layout_shape(coverage->layout, i)->bytes;
        copy.offsets[i] = coverage->bits.size;
        unsigned char *bits = caskit__buffer_extend(&coverage->bits, 2 * size);
        if (!bits) {
            return false;
        }
        memcpy(bits, page->layers[i].bits, size);
        memset(bits + size, 0, size);
        sample->bytes += size;
    }
    sample->copies++;
    caskit__buffer_append(&coverage->copies, &copy, sizeof copy);
    return !coverage->copies.failed;
}

static size_t copy_count(const bloom_coverage *coverage) {
    return coverage->copies.size / sizeof(page_copy);
}

static int compare_numbers(const void *a, const void *b) {
    uint32_t first = *(const uint32_t *)a;
    uint32_t second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

/* Returns whether the page holds the item. */
static bool mark_item(bloom_coverage *coverage, const page_copy *copy, uint64_t seed) {
    bool held = false;
    for (size_t i = 0; i < copy->layer_count; i++) {
        bloom_shape shape = *layout_shape(coverage->layout, i);
        unsigned char *bits = coverage->bits.data + copy->offsets[i];
        if (caskit__bits_have(bits, shape, seed)) {
            caskit__bits_set(bits + shape.bytes, shape, seed);
            held = true;
        }
    }
    return held;
}

void caskit__coverage_mark(bloom_coverage *coverage, const bloom_entry *entries, size_t count) {
    for (size_t i = 0; i < count && copy_count(coverage) > 0; i++) {
        const page_copy *copy = bsearch(&entries[i].page, coverage->copies.data,
                                        copy_count(coverage), sizeof *copy, compare_numbers);
        bool held = copy && mark_item(coverage, copy, entries[i].seed);
        if (copy && !copy->lost) {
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

/* Items in an average page of one sort. */
typedef struct page_means {
    double held;
    double unmarked;
} page_means;

static page_means means_of(const bloom_coverage *coverage, bool lost) {
    double pages = (double)(lost ? coverage->lost : coverage->sound).pages;
    const page_copy *copies = (const void *)coverage->copies.data;
    page_means means = {0};
    for (size_t i = 0; i < copy_count(coverage); i++) {
        for (size_t layer = 0; copies[i].lost == lost && layer < copies[i].layer_count; layer++) {
            bloom_shape shape = *layout_shape(coverage->layout, layer);
            const unsigned char *bits = coverage->bits.data + copies[i].offsets[layer];
            double held = caskit__bits_items(bits, shape);
            means.held += held / pages;
            means.unmarked += (held - caskit__bits_items(bits + shape.bytes, shape)) / pages;
        }
    }
    return means;
}

caskit_status caskit__coverage_require_all(const bloom_coverage *coverage, caskit_error *error) {
    if (coverage->sound.pages == 0) {
        return CK_FAIL(error, CASKIT_STATE_LOST,
                       "no sound page is left to check the items against, so nothing was healed; "
                       "force the repair if they are complete");
    }
    page_means sound = means_of(coverage, false);
    page_means lost = means_of(coverage, true);
    double missing = sound.unmarked - lost.unmarked;
    /* Later adds that were not given must not make a shortfall look small. */
    double needed = sound.held - lost.unmarked;
    /* Later adds fall on the pages as Poisson has it. Stand-ins with none count as having one. */
    double lost_pages = (double)coverage->lost.pages;
    double variance =
        (lost.unmarked + 1 / lost_pages) * (1 / (double)coverage->sound.pages + 1 / lost_pages);
    double allowed = fmax(TOLERATED_SHARE * needed, DEVIATIONS * sqrt(variance));
    if (missing > fmin(allowed, GROSS_SHARE * needed)) {
        return CK_FAIL(error, CASKIT_STATE_LOST,
                       "too few items: they lack about %.0f%% of what the sound pages hold, so "
                       "nothing was healed; give all that were added, or force the repair",
                       100 * missing / needed);
    }
    return CASKIT_OK;
}

bool caskit__coverage_too_empty(const bloom_coverage *coverage, const bloom_page *page) {
    double pages = (double)coverage->all_sound_pages;
    double mean = coverage->all_sound_items / pages;
    double chance = PAGE_DEVIATIONS * sqrt(mean * (1 + 1 / pages));
    return (double)items_in(page) < (1 - TOLERATED_SHARE) * mean - chance;
}

void caskit__coverage_free(bloom_coverage *coverage) {
    caskit__buffer_free(&coverage->copies);
    caskit__buffer_free(&coverage->bits);
}
