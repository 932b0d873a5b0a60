#include "commands/slabs.h"

#include "servers/cluster_format.h"

#include <caskit-private/checks.h>

enum {
    SLAB_PAGE_SIZE = 1 << 20,
    ITEM_HEADER_SIZE = 48,
    /* The header, the token, the flags, and the ends of the key and the value. */
    ITEM_OVERHEAD = ITEM_HEADER_SIZE + 8 + 4 + 3,
    CHUNK_HEADER_SIZE = 64,
    CHUNK_ALIGNMENT = 8,
    LEAST_CHUNK_LIMIT = 1024,
};

void caskit__slabs_take_stat(void *slabs, caskit_bytes name, caskit_bytes value) {
    ck_slabs *self = slabs;
    caskit__take_numbers(
        CK_NUMBERS({"limit_maxbytes", &self->memory_limit}, {"total_malloced", &self->allocated},
                   {"slab_global_page_pool", &self->pooled_pages},
                   {"item_size_max", &self->most_item_size}, {"chunk_size", &self->least_data_size},
                   {"slab_chunk_max", &self->most_chunk_size}),
        name, value);
    uint64_t number, hundredths;
    if (ck_is_word(name, "evictions")) {
        self->never_evicts |= ck_is_word(value, "off");
    } else if (ck_is_word(name, "growth_factor")) {
        if (caskit__parse_uint(caskit__split(&value, '.'), &number) &&
            caskit__parse_uint(value, &hundredths)) {
            self->growth_percent = number * 100 + hundredths;
        }
    } else if (caskit__parse_uint(caskit__split(&name, ':'), &number) && number < CK_SLAB_CLASSES) {
        ck_slab_class *class = &self->classes[number];
        caskit__take_numbers(CK_NUMBERS({"chunk_size", &class->chunk_size},
                                        {"total_pages", &class->pages},
                                        {"used_chunks", &class->used}),
                             name, value);
    }
}

/* The server names only the classes that have pages. The others follow from its settings. */
void caskit__slabs_complete(ck_slabs *self) {
    if (self->most_chunk_size < LEAST_CHUNK_LIMIT || self->most_chunk_size > SLAB_PAGE_SIZE) {
        self->most_chunk_size = SLAB_PAGE_SIZE / 2;
    }
    uint64_t percent = CK_MIN(CK_MAX(self->growth_percent, 101), SLAB_PAGE_SIZE);
    uint64_t size = ITEM_HEADER_SIZE + CK_MIN(self->least_data_size, SLAB_PAGE_SIZE);
    size_t class = 1;
    for (; class < CK_SLAB_CLASSES - 1 && size * percent < self->most_chunk_size * 100; class ++) {
        uint64_t *chunk_size = &self->classes[class].chunk_size;
        if (*chunk_size == 0 || *chunk_size > self->most_chunk_size) {
            *chunk_size = (size + CHUNK_ALIGNMENT - 1) / CHUNK_ALIGNMENT * CHUNK_ALIGNMENT;
        }
        size = *chunk_size * percent / 100;
    }
    self->classes[class].chunk_size = self->most_chunk_size;
    self->last_class = class;
}

ck_slab_place caskit__slabs_place(const ck_slabs *self, uint64_t item_size) {
    ck_slab_place place = {.class = 1};
    if (item_size > self->most_chunk_size) {
        uint64_t part_size = self->most_chunk_size - CHUNK_HEADER_SIZE;
        place.full_chunks = item_size / part_size;
        item_size = item_size % part_size + CHUNK_HEADER_SIZE;
    }
    while (place.class < self->last_class && self->classes[place.class].chunk_size < item_size) {
        place.class ++;
    }
    return place;
}

size_t caskit__slabs_add_new(ck_slabs *self, uint64_t count, uint64_t size) {
    ck_slab_place place = caskit__slabs_place(self, ITEM_OVERHEAD + size);
    self->classes[place.class].copies += count;
    self->classes[self->last_class].copies += count * place.full_chunks;
    return place.class;
}

void caskit__slabs_add_copy(ck_slabs *self, const ck_dumped_key *copy) {
    ck_slab_place place = caskit__slabs_place(self, copy->size);
    self->classes[place.class].copies++;
    self->classes[self->last_class].copies += place.full_chunks;
    self->largest_copy = CK_MAX(self->largest_copy, copy->size);
    /* The placeholders of one batch are there at a time. */
    place = caskit__slabs_place(self, ITEM_OVERHEAD + copy->key.size + caskit__placeholder().size);
    uint64_t *placeholders = &self->classes[place.class].placeholders;
    *placeholders = CK_MIN(*placeholders + 1, CK_CHUNK_KEYS);
}

void caskit__slabs_add_stray(ck_slabs *self, const ck_dumped_key *stray) {
    ck_slab_place place = caskit__slabs_place(self, stray->size);
    self->classes[place.class].strays++;
    self->classes[self->last_class].strays += place.full_chunks;
}

static uint64_t less(uint64_t number, uint64_t taken) {
    return number - CK_MIN(number, taken);
}

static uint64_t chunks_in_a_page(const ck_slab_class *class) {
    return CK_MAX(SLAB_PAGE_SIZE / class->chunk_size, 1);
}

static uint64_t chunks_lacking(const ck_slab_class *class) {
    uint64_t free = less(class->pages * chunks_in_a_page(class), class->used) + class->strays;
    return less(class->copies + class->placeholders, free);
}

uint64_t caskit__slabs_shortage(const ck_slabs *self, size_t class) {
    uint64_t pages =
        less(self->memory_limit, self->allocated) / SLAB_PAGE_SIZE + self->pooled_pages;
    for (size_t other = 1; other <= self->last_class; other++) {
        const ck_slab_class *each = &self->classes[other];
        uint64_t wanted =
            (chunks_lacking(each) + chunks_in_a_page(each) - 1) / chunks_in_a_page(each);
        pages = other == class ? pages : less(pages, wanted);
    }
    const ck_slab_class *own = &self->classes[class];
    /* A class gets its first page even beyond the limit. */
    pages = CK_MAX(pages, (uint64_t)(own->pages == 0));
    return less(chunks_lacking(own), pages * chunks_in_a_page(own));
}
