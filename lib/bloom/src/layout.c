#include "layout.h"

#include <caskit-private/checks.h>
#include <caskit-private/envelope.h>

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    /* memcached's own head, and the longest key of a page. */
    ITEM_OVERHEAD = 59 + LONGEST_HEADER_KEY + 26,
    /* What a page's body has beside its layers: with a time, and with none. A layer that is not
     * windowed has a short slice, which leaves room for the date in a page with a source. */
    DATED_BODY_OVERHEAD = 13,
    BODY_OVERHEAD = 4,
    /* A layer's slice, its count, and the length of its bits. */
    LAYER_OVERHEAD = 17,
    /* memcached cuts its memory into slabs, and each slab into chunks of one size. */
    SLAB_BYTES = 1 << 20,
    LEAST_CHUNK_BYTES = 96,
    /* For a moment memcached holds an appended record as an item, and a page that has taken one
     * too many is of the next size. Each of the two sizes takes a slab. */
    APPEND_SLABS = 2,
    /* On fewer pages, writers meet so often that their appends keep undoing each other's folds. */
    LEAST_SMALL_PAGES = 50,
};

/* The chunk that a page fills, from memcached's default sizes. A larger page loses less to its
 * overhead, and a smaller one is quicker to move; a growing page is small because it will grow.
 * A small page is the largest with which an add moves under 2,000 bytes, since a batch pays for
 * each page that it meets. */
static const struct {
    uint32_t small, large;
} planned_chunk_bytes[] = {
    [CASKIT_BLOOM_GROWING] = {1856, 2904},
    [CASKIT_BLOOM_FIXED] = {1856, 4544},
    [CASKIT_BLOOM_WINDOWED] = {3632, 7104},
};

/* Aims a little under the target, since the rate of any one filter scatters around its mean. */
#define AIM 0.95

static const double growing_shares[GROWING_LAYERS] = {0.4, 0.2, 0.2, 0.2};

double caskit__shape_rate(bloom_shape shape, double items) {
    return pow(1 - exp(-items * shape.hashes / (8.0 * shape.bytes)), shape.hashes);
}

/* The mean over pages whose items vary as Poisson has it. Weights begin far out in the tail. */
static double mean_rate_with(bloom_shape shape, double mean_items) {
    double reach = 10 * sqrt(mean_items) + 10;
    double weight = 1;
    double weights = 0;
    double sum = 0;
    for (uint32_t items = (uint32_t)fmax(mean_items - reach, 0); items < mean_items + reach;) {
        sum += weight * caskit__shape_rate(shape, items);
        weights += weight;
        weight *= mean_items / ++items;
    }
    return sum / weights;
}

/* For exactly that many items. */
static bloom_shape shape_for(double items, double rate) {
    double hashes = fmax(round(-log2(rate)), 1);
    double bits = -items * hashes / log1p(-pow(rate, 1 / hashes));
    return (bloom_shape){.bytes = (uint32_t)fmax(8 * ceil(bits / 64), LEAST_LAYER_BYTES),
                         .hashes = (uint32_t)hashes};
}

static void shape_layers(bloom_layout *layout, double rate) {
    double mean_items = (double)layout->capacity / layout->pages;
    if (layout->kind != CASKIT_BLOOM_GROWING) {
        layout->shapes[0] = shape_for(mean_items, rate);
        while (mean_rate_with(layout->shapes[0], mean_items) > rate) {
            layout->shapes[0].bytes += 8;
        }
        return;
    }
    /* With this much to spare, hardly a page grows before the filter holds its capacity. */
    uint32_t total = (uint32_t)ceil(mean_items + 3 * sqrt(mean_items));
    for (uint32_t i = 0, before = 0; i < GROWING_LAYERS; i++, before = total, total *= GROWTH) {
        layout->shapes[i] = shape_for(total - before, rate * growing_shares[i]);
        layout->shapes[i].quota = total - before;
    }
}

size_t caskit__layout_frame_bytes(const bloom_layout *layout) {
    /* msgpack takes 2 bytes less to begin a short list of writers. */
    return layout->small_pages ? CK_STEADY_ENVELOPE_SIZE(SMALL_PAGE_WRITERS) - 2 + TAIL_HEAD_BYTES
                               : CK_STEADY_ENVELOPE_SIZE(CK_MAX_WRITERS);
}

/* What a page's item takes beside its layers. All large pages allow for a time. */
static size_t page_overhead(const bloom_layout *layout) {
    bool is_lean = layout->small_pages && layout->kind != CASKIT_BLOOM_WINDOWED;
    return ITEM_OVERHEAD + caskit__layout_frame_bytes(layout) +
           (is_lean ? BODY_OVERHEAD : DATED_BODY_OVERHEAD) +
           (layout->small_pages ? LEAST_RECORDS_BYTES : 0);
}

static void spread_over_pages(bloom_layout *layout) {
    bool windowed = layout->kind == CASKIT_BLOOM_WINDOWED;
    /* The live slices reach into two windows, and each of those may hold the whole capacity. */
    double rate = layout->error_rate * AIM / (windowed ? 2 : 1);
    size_t chunk = layout->small_pages ? planned_chunk_bytes[layout->kind].small
                                       : planned_chunk_bytes[layout->kind].large;
    size_t room = chunk - page_overhead(layout);
    uint32_t most_bytes = (uint32_t)(room / layout_base_layers(layout) - LAYER_OVERHEAD);
    double least_bytes = (double)layout->capacity * -log2(rate) / M_LN2 / 8;
    layout->pages = (uint32_t)ceil(least_bytes / most_bytes);
    for (shape_layers(layout, rate); layout->shapes[0].bytes > most_bytes;) {
        /* Room that a small page leaves unused weighs more, so it is sized in finer steps. */
        layout->pages += 1 + layout->pages / (layout->small_pages ? 400 : 100);
        shape_layers(layout, rate);
    }
}

caskit_status caskit__layout_check(const bloom_layout *layout, caskit_error *error) {
    if (layout->capacity < 1 || layout->capacity > CASKIT_BLOOM_MAX_CAPACITY) {
        return CK_INVALID(error, "the capacity must be from 1 to %" PRIu64 ", not %" PRIu64,
                          CASKIT_BLOOM_MAX_CAPACITY, layout->capacity);
    }
    if (!(layout->error_rate >= CASKIT_BLOOM_MIN_ERROR_RATE &&
          layout->error_rate <= CASKIT_BLOOM_MAX_ERROR_RATE)) {
        return CK_INVALID(error, "the error rate must be from 1e-12 to 0.5, as in 0.01 for 1%%");
    }
    if ((layout->kind == CASKIT_BLOOM_WINDOWED) != (layout->window_ms > 0)) {
        return CK_INVALID(error, "a windowed filter needs a window, and no other kind takes one");
    }
    if (layout->has_source && layout->window_ms > 0) {
        return CK_INVALID(error, "a windowed filter takes no source, since it forgets");
    }
    return caskit__check_duration(layout->window_ms, "window", error);
}

caskit_status caskit__layout_plan(bloom_layout *layout, const caskit_bloom_settings *settings,
                                  caskit_error *error) {
    caskit_bloom_settings given;
    CK_TRY(caskit__struct_in(&given, sizeof given, settings, error));
    if (given.kind > CASKIT_BLOOM_WINDOWED) {
        return CK_INVALID(error, "the kind is not a caskit_bloom_kind");
    }
    *layout = (bloom_layout){
        .kind = (caskit_bloom_kind)given.kind,
        .small_pages = !given.large_pages,
        .has_source = given.has_source != 0,
        .capacity = given.capacity,
        .error_rate = given.error_rate,
        .window_ms = given.window_ms,
    };
    CK_TRY(caskit__layout_check(layout, error));
    spread_over_pages(layout);
    if (layout->small_pages && layout->pages < LEAST_SMALL_PAGES) {
        layout->small_pages = false;
        spread_over_pages(layout);
    }
    return CASKIT_OK;
}

#define DIFFERS(error, lead, format, ...)                                                          \
    CK_FAIL(error, CASKIT_MISMATCH, "%s: " format, lead, __VA_ARGS__)

static caskit_status match_settings(const bloom_layout *stored, const bloom_layout *wanted,
                                    const char *lead, caskit_error *error) {
    static const char *const kinds[] = {"growing", "fixed", "windowed"};
    if (stored->kind != wanted->kind) {
        return DIFFERS(error, lead, "it is %s, not %s", kinds[stored->kind], kinds[wanted->kind]);
    }
    if (stored->capacity != wanted->capacity) {
        return DIFFERS(error, lead, "its capacity is %" PRIu64 ", not %" PRIu64, stored->capacity,
                       wanted->capacity);
    }
    if (stored->error_rate != wanted->error_rate) {
        return DIFFERS(error, lead, "its error rate is %.15g, not %.15g", stored->error_rate,
                       wanted->error_rate);
    }
    if (stored->window_ms != wanted->window_ms) {
        return DIFFERS(error, lead, "its window is %" PRIu64 " ms, not %" PRIu64, stored->window_ms,
                       wanted->window_ms);
    }
    return CASKIT_OK;
}

caskit_status caskit__layout_match(const bloom_layout *stored, const bloom_layout *wanted,
                                   caskit_error *error) {
    if (wanted->has_source) {
        CK_TRY(caskit__layout_require_source(stored, error));
    }
    return match_settings(stored, wanted, "the filter exists with other settings", error);
}

caskit_status caskit__layout_require_source(const bloom_layout *layout, caskit_error *error) {
    return layout->has_source
               ? CASKIT_OK
               : CK_FAIL(error, CASKIT_MISMATCH,
                         "the filter was made without a source, so it may lack items and not know "
                         "it; drop it, and create it with --unfilled (source, has_source)");
}

caskit_status caskit__layout_match_source(const bloom_layout *source, const bloom_layout *target,
                                          caskit_error *error) {
    CK_TRY(match_settings(source, target, "the source filter differs from the target", error));
    if (source->small_pages != target->small_pages) {
        return DIFFERS(error, "only one of the two filters has large pages",
                       "create the %s with --large-pages (large_pages)",
                       source->small_pages ? "source" : "target");
    }
    const char *lead = "the source filter has the target's settings, but another release sized it";
    if (source->pages != target->pages) {
        return DIFFERS(error, lead, "it has %" PRIu32 " pages, not %" PRIu32, source->pages,
                       target->pages);
    }
    for (size_t i = 0; i < layout_shape_count(source); i++) {
        if (memcmp(&source->shapes[i], &target->shapes[i], sizeof(bloom_shape)) != 0) {
            return DIFFERS(error, lead, "layer %zu of its pages has another shape", i + 1);
        }
    }
    return CASKIT_OK;
}

size_t caskit__layout_page_bytes(const bloom_layout *layout) {
    return layout_base_layers(layout) * layout->shapes[0].bytes;
}

/* What memcached sets aside for that many pages, each with these layers and bytes of bits. */
static uint64_t memory_of(const bloom_layout *layout, uint64_t pages, size_t layers, size_t bytes) {
    /* By default, each size of chunk is a quarter above the last. */
    uint64_t chunk = LEAST_CHUNK_BYTES;
    while (chunk < page_overhead(layout) + layers * LAYER_OVERHEAD + bytes) {
        chunk = (chunk + chunk / 4 + 7) / 8 * 8;
    }
    /* The end of a slab is too short for another chunk, and goes to waste. */
    return chunk > SLAB_BYTES ? pages * chunk : pages * SLAB_BYTES / (SLAB_BYTES / chunk);
}

uint64_t caskit__layout_memory(const bloom_layout *layout) {
    size_t bytes = caskit__layout_page_bytes(layout);
    /* At capacity, about one growing page in 700 has begun its second layer. This allows more. */
    uint64_t grown = layout->kind == CASKIT_BLOOM_GROWING ? layout->pages / 200 : 0;
    return memory_of(layout, layout->pages, layout_base_layers(layout), bytes) +
           memory_of(layout, grown, 2, bytes + layout->shapes[1].bytes);
}

uint64_t caskit__layout_headroom(const bloom_layout *layout) {
    return (layout->small_pages ? APPEND_SLABS * SLAB_BYTES : 0) +
           memory_of(layout, layout_headroom_pages(layout), layout_base_layers(layout),
                     caskit__layout_page_bytes(layout));
}
