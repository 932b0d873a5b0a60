/* A page: a short list of layers of bits, and the rules for checking and adding. Pure. */
#ifndef BLOOM_PAGE_H
#define BLOOM_PAGE_H

#include "entries.h"
#include "layout.h"

#include <caskit-private/buffer.h>

enum {
    /* The live slices, and two that clocks which run ahead have begun. */
    MAX_LAYERS = LIVE_SLICES + 2,
    /* The most records that count in a tail. */
    MAX_RECORDS = 12,
};

/* The doubt of a page that stands in for a lost one, until it is given an end. */
#define ENDLESS_DOUBT INT64_MAX

typedef struct bloom_layer {
    uint64_t slice;            /* 0 unless the filter is windowed. */
    uint64_t count;            /* Adds that changed it. */
    const unsigned char *bits; /* Borrowed. NULL in a blank layer that is yet to be stored. */
} bloom_layer;

typedef struct bloom_page {
    int64_t doubt_until_ms; /* Before this time, an item without its bits may still be a member. */
    int64_t made_ms; /* When it was created or stood in for another. Stored only with a source. */
    size_t layer_count;
    bloom_layer layers[MAX_LAYERS]; /* Oldest first. */
} bloom_page;

/* What a page that memcached does not have counts as. */
#define LOST_PAGE ((bloom_page){.doubt_until_ms = ENDLESS_DOUBT})

static inline bloom_page stand_in_at(int64_t now_ms) {
    return (bloom_page){.doubt_until_ms = ENDLESS_DOUBT, .made_ms = now_ms};
}

/* A filter at one time. */
typedef struct bloom_moment {
    const bloom_layout *layout;
    int64_t now_ms;
    uint64_t slice;
} bloom_moment;

bloom_moment caskit__bloom_moment(const bloom_layout *layout, int64_t now_ms);

static inline bool layer_is_live(const bloom_layer *layer, const bloom_moment *moment) {
    return layer->slice + LIVE_SLICES > moment->slice;
}

static inline bool page_in_doubt(const bloom_page *page, const bloom_moment *moment) {
    return moment->now_ms < page->doubt_until_ms;
}

/* An item that is in several slices of a windowed page counts in each. */
static inline uint64_t page_item_count(const bloom_page *page) {
    uint64_t items = 0;
    for (size_t i = 0; i < page->layer_count; i++) {
        items += page->layers[i].count;
    }
    return items;
}

/* An item in the bits of one layer. Setting it returns whether any of its bits was clear. */
bool caskit__bits_have(const unsigned char *bits, bloom_shape shape, uint64_t seed);
bool caskit__bits_set(unsigned char *bits, bloom_shape shape, uint64_t seed);

void caskit__page_drop_dead_layers(bloom_page *page, const bloom_moment *moment);

/* The place of the slice's layer, which it begins if need be. In a full list, that of the next
 * later layer, or MAX_LAYERS if there is none. */
size_t caskit__page_find_slice(bloom_page *page, uint64_t slice);

/* Sets the answer of each entry. */
void caskit__page_check(const bloom_page *page, const bloom_moment *moment,
                        const bloom_entry *entries, size_t count, caskit_bloom_answer *answers);

/* The chance that the page takes a new item for seen, going by its counts. */
double caskit__page_error_rate(const bloom_page *page, const bloom_moment *moment);

/* What follows a small page: see tail.h. Zeros stand for none. */
typedef struct bloom_tail {
    const unsigned char *head; /* Borrowed, with the records behind it. */
    size_t room;               /* The records beyond so many are void. */
    size_t record_count;
    caskit_bloom_answer answers[MAX_RECORDS]; /* From the replay: "unknown" for a void record. */
} bloom_tail;

/* A page that is being changed. Set `page` and zero the rest. */
typedef struct bloom_edit {
    bloom_page page;
    bloom_tail tail;
    bool changed;
    bool estimates;    /* Set it to get `false_seen`, which takes longer than the adds do. */
    double false_seen; /* About how many new items its adds have taken for seen. */
    size_t owned_count;
    unsigned char *owned[MAX_LAYERS]; /* The bits of the layers that it writes to. */
} bloom_edit;

/* Gives the layer bits that may be written to. NULL when out of memory. */
unsigned char *caskit__page_own_bits(bloom_edit *edit, bloom_layer *layer, size_t size);

/* Adds the entries in order, and sets the answer of each. False when out of memory. */
bool caskit__page_add(bloom_edit *edit, const bloom_moment *moment, const bloom_entry *entries,
                      size_t count, caskit_bloom_answer *answers);

/* Gives a windowed page's endless doubt an end, by which all that it lost has left the window. */
void caskit__page_start_healing(bloom_edit *edit, const bloom_moment *moment);

void caskit__page_edit_free(bloom_edit *edit);

#endif
