#include "format.h"

#include "tail.h"

#include <caskit-private/checks.h>
#include <caskit-private/codec.h>
#include <caskit-private/envelope.h>

#include <string.h>

enum {
    MAX_HASHES = 64,
    MAX_SHAPE_BYTES = 1 << 19,
    /* The most bits that an item takes still leave more items than this to a page. */
    LEAST_ITEMS_PER_PAGE = 32,

    /* The bits of a layout's last field, which is left out if it is 0. */
    HAS_SMALL_PAGES = 1,
    HAS_SOURCE = 2,
    ALL_FEATURES = HAS_SMALL_PAGES | HAS_SOURCE,
};

/* Never written. As a constant it would take up its size in the library's file. */
static unsigned char no_bits[MAX_SHAPE_BYTES];

const ck_kind caskit__bloom_header_kind = {.name = "bloom", .format = 1};
/* A copy's envelope is as large as a page's. */
const ck_kind caskit__bloom_copy_kind = {
    .name = "copy", .format = 1, .steady_writers = CK_MAX_WRITERS};
const ck_kind caskit__bloom_claim_kind = {.name = "claim", .format = 1};

const ck_kind *caskit__page_kind(const bloom_layout *layout) {
    static const ck_kind steady = {.name = "page", .format = 1, .steady_writers = CK_MAX_WRITERS};
    static const ck_kind plain = {.name = "page", .format = 1};
    static const ck_kind small = {
        .name = "page", .format = 1, .steady_writers = SMALL_PAGE_WRITERS, .takes_appends = true};
    return layout->small_pages ? &small : layout_has_steady_size(layout) ? &steady : &plain;
}

void caskit__layout_encode(ck_buffer *out, const bloom_layout *layout) {
    uint64_t rate_bits;
    memcpy(&rate_bits, &layout->error_rate, sizeof rate_bits);
    unsigned features =
        (layout->small_pages ? HAS_SMALL_PAGES : 0U) | (layout->has_source ? HAS_SOURCE : 0U);
    caskit__pack_array(out, features ? 7 : 6);
    caskit__pack_uint(out, layout->kind);
    caskit__pack_uint(out, layout->capacity);
    caskit__pack_uint(out, rate_bits);
    caskit__pack_uint(out, layout->window_ms);
    caskit__pack_uint(out, layout->pages);
    caskit__pack_array(out, 3 * layout_shape_count(layout));
    for (size_t i = 0; i < layout_shape_count(layout); i++) {
        caskit__pack_uint(out, layout->shapes[i].bytes);
        caskit__pack_uint(out, layout->shapes[i].hashes);
        caskit__pack_uint(out, layout->shapes[i].quota);
    }
    if (features) {
        caskit__pack_uint(out, features);
    }
}

static uint32_t read_positive(ck_reader *reader, uint64_t most) {
    uint64_t number = caskit__read_uint(reader, most);
    caskit__read_require(reader, number > 0 && number <= UINT32_MAX);
    return (uint32_t)number;
}

static void read_layout(ck_reader *reader, bloom_layout *layout) {
    *layout = (bloom_layout){0};
    size_t fields = caskit__read_array(reader, 7);
    caskit__read_require(reader, fields >= 6);
    layout->kind = (caskit_bloom_kind)caskit__read_uint(reader, CASKIT_BLOOM_WINDOWED);
    layout->capacity = caskit__read_uint(reader, UINT64_MAX);
    uint64_t rate_bits = caskit__read_uint(reader, UINT64_MAX);
    memcpy(&layout->error_rate, &rate_bits, sizeof rate_bits);
    layout->window_ms = caskit__read_uint(reader, UINT64_MAX);
    layout->pages = read_positive(reader, layout->capacity / LEAST_ITEMS_PER_PAGE + 1);
    caskit__read_tuple(reader, 3 * layout_shape_count(layout));
    for (size_t i = 0; i < layout_shape_count(layout); i++) {
        bloom_shape *shape = &layout->shapes[i];
        shape->bytes = read_positive(reader, MAX_SHAPE_BYTES);
        shape->hashes = read_positive(reader, MAX_HASHES);
        shape->quota = (uint32_t)caskit__read_uint(reader, UINT32_MAX);
        caskit__read_require(reader, shape->bytes % 8 == 0);
        caskit__read_require(reader, (shape->quota > 0) == (layout->kind == CASKIT_BLOOM_GROWING));
    }
    uint64_t features = fields == 7 ? caskit__read_uint(reader, ALL_FEATURES) : 0;
    layout->small_pages = features & HAS_SMALL_PAGES;
    layout->has_source = features & HAS_SOURCE;
    caskit__read_require(reader, caskit__layout_check(layout, NULL) == CASKIT_OK);
}

bool caskit__layout_decode(bloom_layout *layout, caskit_bytes body) {
    ck_reader reader = caskit__reader(body);
    read_layout(&reader, layout);
    return caskit__read_complete(&reader);
}

void caskit__header_encode(ck_buffer *out, const bloom_header *header) {
    caskit__pack_array(out, 4);
    caskit__pack_uint(out, header->incarnation);
    if (header->incarnation) {
        caskit__layout_encode(out, &header->layout);
    } else {
        caskit__pack_nil(out);
    }
    caskit__pack_uint(out, header->remains.incarnation);
    caskit__pack_uint(out, header->remains.pages);
}

bool caskit__header_decode(bloom_header *header, caskit_bytes body) {
    ck_reader reader = caskit__reader(body);
    caskit__read_tuple(&reader, 4);
    *header = (bloom_header){.incarnation = caskit__read_uint(&reader, UINT64_MAX)};
    if (header->incarnation) {
        read_layout(&reader, &header->layout);
    } else {
        caskit__read_require(&reader, caskit__read_nil(&reader));
    }
    header->remains.incarnation = caskit__read_uint(&reader, UINT64_MAX);
    header->remains.pages = (uint32_t)caskit__read_uint(&reader, UINT32_MAX);
    return caskit__read_complete(&reader) && header->incarnation != header->remains.incarnation;
}

void caskit__header_copy_encode(ck_buffer *out, const bloom_header *header, size_t size) {
    size_t start = out->size;
    caskit__pack_array(out, 3);
    caskit__pack_uint(out, header->incarnation);
    caskit__layout_encode(out, &header->layout);
    size_t left = size - CK_MIN(out->size - start, size);
    /* msgpack puts 2 bytes before up to 255 others, 3 before up to 65,535, and else 5. */
    size_t head = left > 3 + UINT16_MAX ? 5 : left > 2 + UINT8_MAX ? 3 : 2;
    size_t padding = left - CK_MIN(left, head);
    caskit__pack_bytes(out, (caskit_bytes){no_bits, CK_MIN(padding, sizeof no_bits)});
}

bool caskit__header_copy_decode(bloom_header *header, caskit_bytes body) {
    ck_reader reader = caskit__reader(body);
    caskit__read_tuple(&reader, 3);
    *header = (bloom_header){.incarnation = caskit__read_uint(&reader, UINT64_MAX)};
    read_layout(&reader, &header->layout);
    caskit__read_bytes(&reader, MAX_SHAPE_BYTES);
    return caskit__read_complete(&reader) && header->incarnation;
}

/* Adds blank layers at the lowest free slices, where they are long dead and are dropped first. */
static void add_blank_layers(bloom_page *page, size_t least) {
    for (uint64_t slice = 0; page->layer_count < least; slice++) {
        caskit__page_find_slice(page, slice);
    }
}

void caskit__page_encode(ck_buffer *out, const bloom_page *page, const bloom_layout *layout) {
    bool steady = layout_has_steady_size(layout);
    void (*pack_count)(ck_buffer *, uint64_t) = steady ? caskit__pack_wide32 : caskit__pack_uint;
    void (*pack_time)(ck_buffer *, uint64_t) =
        steady && layout->window_ms ? caskit__pack_wide64 : caskit__pack_uint;
    bloom_page stored = *page;
    add_blank_layers(&stored, steady ? layout_base_layers(layout) : 0);
    caskit__pack_array(out, layout->has_source ? 3 : 2);
    if (stored.doubt_until_ms == ENDLESS_DOUBT) {
        caskit__pack_nil(out);
    } else {
        pack_time(out, (uint64_t)stored.doubt_until_ms);
    }
    caskit__pack_array(out, 3 * stored.layer_count);
    for (size_t i = 0; i < stored.layer_count; i++) {
        const bloom_layer *layer = &stored.layers[i];
        pack_time(out, layer->slice);
        pack_count(out, layer->count);
        caskit__pack_bytes(out, (caskit_bytes){layer->bits ? layer->bits : no_bits,
                                               layout_shape(layout, i)->bytes});
    }
    if (layout->has_source) {
        caskit__pack_wide64(out, (uint64_t)page->made_ms);
    }
}

static caskit_bytes rest_of(const ck_reader *reader) {
    return (caskit_bytes){reader->next, (size_t)(reader->end - reader->next)};
}

static ck_reader read_page(bloom_page *page, const bloom_layout *layout, caskit_bytes body) {
    bool windowed = layout->kind == CASKIT_BLOOM_WINDOWED;
    ck_reader reader = caskit__reader(body);
    caskit__read_tuple(&reader, layout->has_source ? 3 : 2);
    page->doubt_until_ms =
        caskit__read_nil(&reader)
            ? ENDLESS_DOUBT
            : (int64_t)caskit__read_uint(&reader, windowed ? CK_MAX_STORED_NUMBER : 0);
    size_t fields =
        caskit__read_array(&reader, 3 * (windowed ? MAX_LAYERS : layout_shape_count(layout)));
    caskit__read_require(&reader, fields % 3 == 0);
    page->layer_count = fields / 3;
    uint64_t last_slice = windowed ? CK_MAX_STORED_NUMBER / layout->window_ms : 0;
    for (size_t i = 0; i < page->layer_count; i++) {
        bloom_layer *layer = &page->layers[i];
        layer->slice = caskit__read_uint(&reader, last_slice);
        layer->count = caskit__read_uint(&reader, CK_MAX_STORED_NUMBER);
        caskit_bytes bits = caskit__read_bytes(&reader, MAX_SHAPE_BYTES);
        layer->bits = bits.data;
        caskit__read_require(&reader, bits.size == layout_shape(layout, i)->bytes);
        caskit__read_require(&reader, !windowed || i == 0 || layer[-1].slice < layer->slice);
    }
    page->made_ms =
        layout->has_source ? (int64_t)caskit__read_uint(&reader, CK_MAX_STORED_NUMBER) : 0;
    return reader;
}

bool caskit__page_decode(bloom_page *page, const bloom_layout *layout, caskit_bytes body) {
    ck_reader reader = read_page(page, layout, body);
    return caskit__read_complete(&reader);
}

bool caskit__stored_page_decode(bloom_edit *edit, const bloom_layout *layout, caskit_bytes body) {
    ck_reader reader = read_page(&edit->page, layout, body);
    return layout->small_pages ? !reader.failed && caskit__tail_open(&edit->tail, rest_of(&reader))
                               : caskit__read_complete(&reader);
}

bool caskit__page_holds_items(caskit_bytes body, const bloom_moment *moment) {
    ck_reader reader = caskit__reader(body);
    caskit__read_tuple(&reader, 2);
    if (caskit__read_nil(&reader)) {
        return false;
    }
    caskit__read_uint(&reader, CK_MAX_STORED_NUMBER);
    bool holds = false;
    for (size_t left = caskit__read_array(&reader, (size_t)3 * MAX_LAYERS) / 3; left > 0; left--) {
        bloom_layer layer = {.slice = caskit__read_uint(&reader, CK_MAX_STORED_NUMBER)};
        layer.count = caskit__read_uint(&reader, CK_MAX_STORED_NUMBER);
        caskit__read_bytes(&reader, MAX_SHAPE_BYTES);
        holds |= layer.count > 0 && (layer.slice == 0 || layer_is_live(&layer, moment));
    }
    bloom_tail tail;
    if (!reader.failed && caskit__tail_open(&tail, rest_of(&reader))) {
        return holds || caskit__tail_holds_items(&tail, moment);
    }
    return holds && caskit__read_complete(&reader);
}
