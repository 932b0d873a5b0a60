#include "measure.h"

#include <math.h>
#include <string.h>

enum {
    /* So wide, since each of millions of pages must stay within it in a filter that is full. */
    DEVIATIONS = 7,
    /* A layer's quota is this many deviations above the mean. */
    QUOTA_DEVIATIONS = 3,
};

/* The share of the bits that are set in any of the layers from `first` to before `end`. */
static double joint_fill(const bloom_page *page, size_t first, size_t end, bloom_shape shape) {
    int set = 0;
    for (size_t offset = 0; first < end && offset < shape.bytes; offset += sizeof(uint64_t)) {
        uint64_t any = 0;
        for (size_t i = first; i < end; i++) {
            uint64_t word;
            memcpy(&word, page->layers[i].bits + offset, sizeof word);
            any |= word;
        }
        set += __builtin_popcountll(any);
    }
    return set / (8.0 * shape.bytes);
}

static double items_at(double fill, bloom_shape shape) {
    double bits = 8.0 * shape.bytes;
    return -log(fmax(1 - fill, 0.5 / bits)) * bits / shape.hashes;
}

double caskit__bits_items(const unsigned char *bits, bloom_shape shape) {
    return items_at(joint_fill(&(bloom_page){.layers[0].bits = bits}, 0, 1, shape), shape);
}

/* The first layer among the last `slices` slices. */
static size_t first_within(const bloom_page *page, const bloom_moment *moment, uint64_t slices) {
    size_t index = 0;
    while (index < page->layer_count && page->layers[index].slice + slices <= moment->slice) {
        index++;
    }
    return index;
}

void caskit__page_measure(bloom_measures *sums, const bloom_page *page,
                          const bloom_moment *moment) {
    size_t first = first_within(page, moment, LIVE_SLICES);
    double items = 0;
    double rate = 0;
    for (size_t i = first; i < page->layer_count; i++) {
        bloom_shape shape = *layout_shape(moment->layout, i);
        double fill = joint_fill(page, i, i + 1, shape);
        sums->bits += UINT64_C(8) * shape.bytes;
        sums->set_bits += (uint64_t)round(fill * 8 * shape.bytes);
        items += items_at(fill, shape);
        rate += (1 - rate) * pow(fill, shape.hashes);
    }
    if (moment->layout->kind == CASKIT_BLOOM_WINDOWED) {
        bloom_shape shape = moment->layout->shapes[0];
        size_t recent = first_within(page, moment, SLICES_PER_WINDOW);
        double recent_fill = joint_fill(page, recent, page->layer_count, shape);
        double older_fill = joint_fill(page, first, recent, shape);
        items = items_at(joint_fill(page, first, page->layer_count, shape), shape);
        /* The first bound is close for slices that differ, the second for those that repeat. */
        rate = fmin(rate, pow(recent_fill, shape.hashes) + pow(older_fill, shape.hashes));
    }
    sums->items += items;
    sums->error_rate += rate;
}

/* Adds never take a layer past its quota, but a union can. The layer then has too many false
 * positives however empty the later ones are, so the page counts as past its last growth. */
static double crowded_load(const bloom_page *page, const bloom_layout *layout) {
    double load = 0;
    for (size_t i = 0; i < page->layer_count && i + 1 < layout_shape_count(layout); i++) {
        double crowding = (double)page->layers[i].count / layout->shapes[i].quota;
        load = crowding > 1 ? fmax(load, crowding * layout->shapes[0].quota * MAX_GROWTH) : load;
    }
    return load;
}

double caskit__page_load(const bloom_page *page, const bloom_moment *moment) {
    if (moment->layout->kind == CASKIT_BLOOM_WINDOWED) {
        /* An item can be in several slices, so their counts cannot be added up. */
        bloom_shape shape = moment->layout->shapes[0];
        size_t recent = first_within(page, moment, SLICES_PER_WINDOW);
        return items_at(joint_fill(page, recent, page->layer_count, shape), shape);
    }
    return fmax((double)page_item_count(page), crowded_load(page, moment->layout));
}

/* The most load that chance can put in that many pages of a filter that is full. */
static double most_load(const bloom_layout *layout, uint64_t pages) {
    double share = (double)pages / layout->pages;
    double full =
        share * (double)layout->capacity * (layout->kind == CASKIT_BLOOM_GROWING ? MAX_GROWTH : 1);
    /* Of the items that fall to these pages, and of an estimate from bits. */
    double variance = full * (1 - share + (layout->kind == CASKIT_BLOOM_WINDOWED ? 0.1 : 0));
    return full + DEVIATIONS * sqrt(variance);
}

bool caskit__over_full(const bloom_layout *layout, double load, uint64_t pages) {
    return load > most_load(layout, pages);
}

/* Even a union within the capacity takes a few pages a little past their quota. */
static bool is_overcrowded(const bloom_page *page, const bloom_layout *layout) {
    bool crowded = false;
    for (size_t i = 0; i < page->layer_count && i + 1 < layout_shape_count(layout); i++) {
        double quota = layout->shapes[i].quota;
        crowded |=
            (double)page->layers[i].count > quota + (DEVIATIONS - QUOTA_DEVIATIONS) * sqrt(quota);
    }
    return crowded;
}

size_t caskit__page_room(const bloom_page *page, const bloom_moment *moment, size_t wanted) {
    double most = most_load(moment->layout, 1);
    double load = (double)page_item_count(page);
    /* Counts overstate a windowed page's load, but are much quicker to take. */
    if (moment->layout->kind == CASKIT_BLOOM_WINDOWED && load + (double)wanted > most) {
        load = caskit__page_load(page, moment);
    }
    if (load > most || is_overcrowded(page, moment->layout)) {
        return 0;
    }
    return (size_t)fmin((double)wanted, most - load + 1);
}
