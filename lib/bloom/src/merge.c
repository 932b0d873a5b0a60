#include "merge.h"

#include "measure.h"

#include <caskit-private/checks.h>

#include <math.h>

/* The layer that takes the source's layer `index`. One that it has just begun has no bits yet. */
static bloom_layer *counterpart(bloom_edit *edit, const bloom_moment *moment,
                                const bloom_page *source, size_t index) {
    bloom_page *page = &edit->page;
    if (moment->layout->kind != CASKIT_BLOOM_WINDOWED) {
        while (page->layer_count <= index) {
            page->layers[page->layer_count++] = (bloom_layer){0};
        }
        return &page->layers[index];
    }
    uint64_t slice = source->layers[index].slice;
    size_t place = caskit__page_find_slice(page, slice);
    /* The list is full, and all of it is earlier. A later slice only remembers for longer. */
    if (place == MAX_LAYERS) {
        page->layers[--place].slice = slice;
        edit->changed = true;
    }
    return &page->layers[place];
}

/* Returns whether any bit was clear. */
static bool join_bits(unsigned char *bits, const unsigned char *other, size_t size) {
    unsigned fresh = 0;
    for (size_t i = 0; i < size; i++) {
        fresh |= other[i] & ~(unsigned)bits[i];
        bits[i] |= other[i];
    }
    return fresh != 0;
}

static bool merge_layer(bloom_edit *edit, bloom_layer *layer, const bloom_layer *source,
                        bloom_shape shape) {
    unsigned char *bits = caskit__page_own_bits(edit, layer, shape.bytes);
    if (!bits) {
        return false;
    }
    double items_before = caskit__bits_items(bits, shape);
    if (join_bits(bits, source->bits, shape.bytes)) {
        /* The two may share items, so the bits say how many of the source's are new. */
        uint64_t gained = (uint64_t)round(caskit__bits_items(bits, shape) - items_before);
        uint64_t count = CK_MAX(layer->count + CK_MIN(gained, source->count), source->count);
        layer->count = CK_MIN(count, UINT32_MAX);
        edit->changed = true;
    }
    return true;
}

bool caskit__page_merge(bloom_edit *edit, const bloom_moment *moment, const bloom_page *source) {
    bloom_page live = *source;
    caskit__page_drop_dead_layers(&live, moment);
    caskit__page_drop_dead_layers(&edit->page, moment);
    if (live.doubt_until_ms > edit->page.doubt_until_ms) {
        edit->page.doubt_until_ms = live.doubt_until_ms;
        edit->changed = true;
    }
    for (size_t i = 0; i < live.layer_count; i++) {
        bloom_layer *layer = counterpart(edit, moment, &live, i);
        if (!merge_layer(edit, layer, &live.layers[i], *layout_shape(moment->layout, i))) {
            return false;
        }
    }
    return true;
}
