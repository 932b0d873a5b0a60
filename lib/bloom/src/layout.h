/* A filter's settings, and the pages and layers that follow from them. Pure. */
#ifndef BLOOM_LAYOUT_H
#define BLOOM_LAYOUT_H

#include <caskit/bloom.h>

#include <stdbool.h>

enum {
    /* Each layer of a growing page takes it to four times the items. */
    GROWING_LAYERS = 4,
    GROWTH = 4,
    MAX_GROWTH = 64,

    SLICES_PER_WINDOW = 4,
    /* The present slice, a window before it, and one more for clocks that differ. */
    LIVE_SLICES = SLICES_PER_WINDOW + 2,

    /* In fewer bits, chance decides too much of the error rate. */
    LEAST_LAYER_BYTES = 64,

    /* The most that a batch writes at a time. */
    HEADROOM_PAGES = 1000,

    /* Pages are sized for the longest name, and the key of a page adds two numbers to this. */
    LONGEST_HEADER_KEY = 140,
    /* The writers that a small page's envelope lists. The usual 32 would be a third of it. */
    SMALL_PAGE_WRITERS = 2,
    /* What follows a small page when it has no records: see tail.h. */
    TAIL_HEAD_BYTES = 79,
    /* Kept free for records, which also get what a shorter name leaves. */
    LEAST_RECORDS_BYTES = 120,
};

typedef struct bloom_shape {
    uint32_t bytes;  /* A multiple of 8. */
    uint32_t hashes; /* Bits set for each item. */
    uint32_t quota;  /* The items after which a growing page begins its next layer; else 0. */
} bloom_shape;

/* Stored whole, so that clients need not agree on any arithmetic in floating point. */
typedef struct bloom_layout {
    caskit_bloom_kind kind;
    bool small_pages; /* Each has a tail, to which adds are appended. */
    bool has_source;
    uint32_t pages;
    uint64_t capacity;
    double error_rate;
    uint64_t window_ms;
    bloom_shape shapes[GROWING_LAYERS];
} bloom_layout;

/* Checks the caller's settings, and sizes a filter for them. */
caskit_status caskit__layout_plan(bloom_layout *layout, const caskit_bloom_settings *settings,
                                  caskit_error *error);

/* Checks the settings alone. */
caskit_status caskit__layout_check(const bloom_layout *layout, caskit_error *error);

/* CASKIT_MISMATCH, with the first setting that differs. */
caskit_status caskit__layout_match(const bloom_layout *stored, const bloom_layout *wanted,
                                   caskit_error *error);

/* CASKIT_MISMATCH if it has none. */
caskit_status caskit__layout_require_source(const bloom_layout *layout, caskit_error *error);

/* As caskit__layout_match for a union, which also needs pages of one number and shape. */
caskit_status caskit__layout_match_source(const bloom_layout *source, const bloom_layout *target,
                                          caskit_error *error);

/* The share of false positives in a layer with that many items. */
double caskit__shape_rate(bloom_shape shape, double items);

/* The most that the envelope and the head of the tail add to a page. */
size_t caskit__layout_frame_bytes(const bloom_layout *layout);

/* The bytes of bits in a page when the filter holds its capacity. */
size_t caskit__layout_page_bytes(const bloom_layout *layout);

/* About what memcached sets aside for all pages when the filter holds its capacity. */
uint64_t caskit__layout_memory(const bloom_layout *layout);

/* More memory, for pages that a batch has replaced and that memcached frees a moment later. */
uint64_t caskit__layout_headroom(const bloom_layout *layout);

static inline uint32_t layout_headroom_pages(const bloom_layout *layout) {
    return layout->pages < HEADROOM_PAGES ? layout->pages : HEADROOM_PAGES;
}

/* The layers of a page when the filter holds its capacity. */
static inline size_t layout_base_layers(const bloom_layout *layout) {
    return layout->kind == CASKIT_BLOOM_WINDOWED ? LIVE_SLICES : 1;
}

/* Whether pages are stored at their full size from the start. The smallest filter is not: it is one
 * page, which cannot crowd itself out, and its spare room would be many times its bits. */
static inline bool layout_has_steady_size(const bloom_layout *layout) {
    return layout->shapes[0].bytes > LEAST_LAYER_BYTES;
}

static inline size_t layout_shape_count(const bloom_layout *layout) {
    return layout->kind == CASKIT_BLOOM_GROWING ? GROWING_LAYERS : 1;
}

static inline const bloom_shape *layout_shape(const bloom_layout *layout, size_t layer) {
    return &layout->shapes[layout->kind == CASKIT_BLOOM_GROWING ? layer : 0];
}

#endif
