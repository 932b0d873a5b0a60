#include "page.h"

#include <caskit-private/checks.h>

#include <stdlib.h>
#include <string.h>

enum {
    /* Half of the bits are clear, so a branch after each probe would be guessed wrong often. */
    PROBES_PER_BRANCH = 4,
    MOST_RATE_SAMPLES = 16,
    PREFETCH_LEAD = 8,
};

bloom_moment caskit__bloom_moment(const bloom_layout *layout, int64_t now_ms) {
    uint64_t window_ms = layout->window_ms;
    return (bloom_moment){layout, now_ms,
                          window_ms ? (uint64_t)now_ms * SLICES_PER_WINDOW / window_ms : 0};
}

/* Double hashing has too few patterns in a layer this small to reach the lowest error rates. */
#define MULTIPLIER UINT64_C(6364136223846793005)
#define INCREMENT UINT64_C(1442695040888963407)

static uint64_t bit_of(uint64_t state, bloom_shape shape) {
    return (state >> 32) * (UINT64_C(8) * shape.bytes) >> 32;
}

static uint64_t next_state(uint64_t state) {
    return state * MULTIPLIER + INCREMENT;
}

/* Two steps for the time of one multiplication. */
static uint64_t state_after_next(uint64_t state) {
    return state * (MULTIPLIER * MULTIPLIER) + next_state(INCREMENT);
}

bool caskit__bits_have(const unsigned char *bits, bloom_shape shape, uint64_t seed) {
    unsigned all = 1;
    for (uint32_t left = shape.hashes; left > 0 && all;) {
        for (uint32_t stop = left - CK_MIN(left, PROBES_PER_BRANCH); left > stop; left--) {
            seed = next_state(seed);
            uint64_t bit = bit_of(seed, shape);
            all &= (unsigned)bits[bit / 8] >> bit % 8;
        }
    }
    return all;
}

/* Returns other than 0 if it was clear. */
static inline unsigned set_bit(unsigned char *bits, uint64_t bit) {
    static const unsigned char masks[] = {1, 2, 4, 8, 16, 32, 64, 128};
    unsigned char before = bits[bit / 8];
    bits[bit / 8] = before | masks[bit % 8];
    return before ^ bits[bit / 8];
}

bool caskit__bits_set(unsigned char *bits, bloom_shape shape, uint64_t seed) {
    unsigned fresh = 0;
    uint64_t first = next_state(seed);
    uint64_t second = next_state(first);
    for (uint32_t pairs = shape.hashes / 2; pairs > 0; pairs--) {
        fresh |= set_bit(bits, bit_of(first, shape));
        fresh |= set_bit(bits, bit_of(second, shape));
        first = state_after_next(first);
        second = state_after_next(second);
    }
    if (shape.hashes % 2 != 0) {
        fresh |= set_bit(bits, bit_of(first, shape));
    }
    return fresh != 0;
}

/* Looks in the live layers other than `skipped`. */
static bool holds(const bloom_page *page, const bloom_moment *moment, const bloom_layer *skipped,
                  uint64_t seed) {
    for (size_t i = page->layer_count; i-- > 0;) {
        const bloom_layer *layer = &page->layers[i];
        if (layer != skipped && layer_is_live(layer, moment) &&
            caskit__bits_have(layer->bits, *layout_shape(moment->layout, i), seed)) {
            return true;
        }
    }
    return false;
}

void caskit__page_check(const bloom_page *page, const bloom_moment *moment,
                        const bloom_entry *entries, size_t count, caskit_bloom_answer *answers) {
    caskit_bloom_answer miss =
        page_in_doubt(page, moment) ? CASKIT_BLOOM_UNKNOWN : CASKIT_BLOOM_ABSENT;
    for (size_t i = 0; i < count; i++) {
        answers[entries[i].index] =
            holds(page, moment, NULL, entries[i].seed) ? CASKIT_BLOOM_PRESENT : miss;
    }
}

/* The doubt ends in this client's past. That protects the others if this clock is far ahead. */
void caskit__page_drop_dead_layers(bloom_page *page, const bloom_moment *moment) {
    while (page->layer_count > 0 && !layer_is_live(&page->layers[0], moment)) {
        uint64_t due_slice = page->layers[0].slice + 1 + SLICES_PER_WINDOW;
        int64_t due_ms = (int64_t)(due_slice * moment->layout->window_ms / SLICES_PER_WINDOW);
        page->doubt_until_ms = CK_MAX(page->doubt_until_ms, due_ms);
        memmove(page->layers, page->layers + 1, --page->layer_count * sizeof page->layers[0]);
    }
}

size_t caskit__page_find_slice(bloom_page *page, uint64_t slice) {
    size_t index = 0;
    while (index < page->layer_count && page->layers[index].slice < slice) {
        index++;
    }
    bool found = index < page->layer_count && page->layers[index].slice == slice;
    if (!found && page->layer_count < MAX_LAYERS) {
        memmove(page->layers + index + 1, page->layers + index,
                (page->layer_count++ - index) * sizeof page->layers[0]);
        page->layers[index] = (bloom_layer){.slice = slice};
    }
    return index;
}

/* How many more items the layer takes before the page grows. */
static uint64_t room_in(const bloom_page *page, size_t index, const bloom_layout *layout) {
    if (index + 1 >= layout_shape_count(layout)) {
        return UINT64_MAX;
    }
    uint64_t quota = layout->shapes[index].quota;
    return quota - CK_MIN(page->layers[index].count, quota);
}

/* The layer that takes the next item. One that it has just begun has no bits yet. */
static size_t find_target(bloom_page *page, const bloom_moment *moment) {
    if (moment->layout->kind == CASKIT_BLOOM_WINDOWED) {
        caskit__page_drop_dead_layers(page, moment);
        /* This client's own slice, so that a wrong clock misdates only its own adds. A full list
         * of live layers has a later one, which remembers for longer. */
        return caskit__page_find_slice(page, moment->slice);
    }
    if (page->layer_count == 0 || room_in(page, page->layer_count - 1, moment->layout) == 0) {
        page->layers[page->layer_count++] = (bloom_layer){0};
    }
    return page->layer_count - 1;
}

/* The records of a tail can have any times, so each may drop a layer and begin another. */
static void free_dropped_bits(bloom_edit *edit) {
    for (size_t i = edit->owned_count; i-- > 0;) {
        bool is_used = false;
        for (size_t layer = 0; layer < edit->page.layer_count; layer++) {
            is_used |= edit->page.layers[layer].bits == edit->owned[i];
        }
        if (!is_used) {
            free(edit->owned[i]);
            edit->owned[i] = edit->owned[--edit->owned_count];
        }
    }
}

unsigned char *caskit__page_own_bits(bloom_edit *edit, bloom_layer *layer, size_t size) {
    for (size_t i = 0; i < edit->owned_count && layer->bits; i++) {
        if (edit->owned[i] == layer->bits) {
            return edit->owned[i];
        }
    }
    free_dropped_bits(edit);
    unsigned char *bits = layer->bits ? malloc(size) : calloc(1, size);
    if (bits && layer->bits) {
        memcpy(bits, layer->bits, size);
    }
    layer->bits = edit->owned[edit->owned_count++] = bits;
    return bits;
}

/* The chance that a new item is in none of the live layers other than `skipped`. */
static double chance_of_miss(const bloom_page *page, const bloom_moment *moment, size_t skipped) {
    double miss = 1;
    for (size_t i = 0; i < page->layer_count; i++) {
        if (i != skipped && layer_is_live(&page->layers[i], moment)) {
            miss *= 1 - caskit__shape_rate(*layout_shape(moment->layout, i),
                                           (double)page->layers[i].count);
        }
    }
    return miss;
}

double caskit__page_error_rate(const bloom_page *page, const bloom_moment *moment) {
    return 1 - chance_of_miss(page, moment, MAX_LAYERS);
}

/* How many new items pass for seen for each one that does not, on average while the layer `target`
 * gains `added` items. */
static double odds_of_false_seen(const bloom_page *page, const bloom_moment *moment, size_t target,
                                 uint64_t added) {
    double others_miss = chance_of_miss(page, moment, target);
    bloom_shape shape = *layout_shape(moment->layout, target);
    /* The rate changes little while a 64th of the bits are set. */
    uint64_t samples =
        CK_MIN(added * shape.hashes * 8 / shape.bytes + 1, CK_MIN(added, MOST_RATE_SAMPLES));
    double odds = 0;
    for (uint64_t i = 0; i < samples; i++) {
        double items = (double)page->layers[target].count +
                       ((double)i + 0.5) * (double)added / (double)samples;
        double misses = others_miss * (1 - caskit__shape_rate(shape, items));
        odds += (1 - misses) / CK_MAX(misses, 1e-6) / (double)samples;
    }
    return odds;
}

/* Adds entries to one layer until it has its quota. Returns how many; 0 when out of memory. */
static size_t fill_layer(bloom_edit *edit, const bloom_moment *moment, const bloom_entry *entries,
                         size_t count, caskit_bloom_answer *answers) {
    bloom_page *page = &edit->page;
    size_t target = find_target(page, moment);
    bloom_layer *layer = &page->layers[target];
    bloom_shape shape = *layout_shape(moment->layout, target);
    unsigned char *bits = caskit__page_own_bits(edit, layer, shape.bytes);
    uint64_t room = room_in(page, target, moment->layout);
    bool renews = moment->layout->kind == CASKIT_BLOOM_WINDOWED;
    caskit_bloom_answer miss =
        page_in_doubt(page, moment) ? CASKIT_BLOOM_UNKNOWN : CASKIT_BLOOM_NEW;
    uint64_t added = 0;
    uint64_t unseen = 0;
    size_t done = 0;
    for (; bits && done < count && added < room; done++) {
        /* The answers of a long batch are far apart, and a store that waits holds up the bits. */
        __builtin_prefetch(&answers[entries[CK_MIN(done + PREFETCH_LEAD, count - 1)].index], 1);
        uint64_t seed = entries[done].seed;
        bool elsewhere = holds(page, moment, layer, seed);
        bool fresh = (renews || !elsewhere) && caskit__bits_set(bits, shape, seed);
        added += fresh;
        unseen += fresh && !elsewhere;
        answers[entries[done].index] = fresh && !elsewhere ? miss : CASKIT_BLOOM_SEEN;
    }
    if (unseen > 0 && edit->estimates) {
        edit->false_seen += (double)unseen * odds_of_false_seen(page, moment, target, added);
    }
    layer->count += added;
    edit->changed |= added > 0;
    return done;
}

bool caskit__page_add(bloom_edit *edit, const bloom_moment *moment, const bloom_entry *entries,
                      size_t count, caskit_bloom_answer *answers) {
    bool renews = moment->layout->kind == CASKIT_BLOOM_WINDOWED;
    for (size_t done = 0; done < count;) {
        /* Nothing is copied, and no layer begun, for an item that changes nothing. */
        if (!renews && holds(&edit->page, moment, NULL, entries[done].seed)) {
            answers[entries[done++].index] = CASKIT_BLOOM_SEEN;
            continue;
        }
        size_t taken = fill_layer(edit, moment, entries + done, count - done, answers);
        if (taken == 0) {
            return false;
        }
        done += taken;
    }
    return true;
}

void caskit__page_start_healing(bloom_edit *edit, const bloom_moment *moment) {
    uint64_t window_ms = moment->layout->window_ms;
    if (window_ms > 0 && edit->page.doubt_until_ms == ENDLESS_DOUBT) {
        uint64_t skew_ms = (window_ms + SLICES_PER_WINDOW - 1) / SLICES_PER_WINDOW;
        edit->page.doubt_until_ms = moment->now_ms + (int64_t)(window_ms + skew_ms);
        edit->changed = true;
    }
}

void caskit__page_edit_free(bloom_edit *edit) {
    while (edit->owned_count > 0) {
        free(edit->owned[--edit->owned_count]);
    }
}
