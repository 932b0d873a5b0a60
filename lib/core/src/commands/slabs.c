#include "commands/slabs.h"

#include "servers/cluster_format.h"

#include <caskit-private/checks.h>

enum {
    ITEM_HEADER_SIZE = 48,
    /* The header, the token, the flags, and the ends of the key and the value. */
    ITEM_OVERHEAD = ITEM_HEADER_SIZE + 8 + 4 + 3,
    CHUNK_HEADER_SIZE = 64,
    CHUNK_ALIGNMENT = 8,
    LEAST_CHUNK_LIMIT = 1024,
};

/* The server names only the classes that have pages. The others follow from its settings. */
void caskit__slabs_complete(ck_slabs *self) {
    ck_server_report *server = &self->server;
    server->memory_taken = server->memory_taken == CK_UNTOLD ? 0 : server->memory_taken;
    if (server->most_chunk_size < LEAST_CHUNK_LIMIT ||
        server->most_chunk_size > CK_SLAB_PAGE_SIZE) {
        server->most_chunk_size = CK_SLAB_PAGE_SIZE / 2;
    }
    uint64_t percent = CK_MIN(CK_MAX(server->growth_percent, 101), CK_SLAB_PAGE_SIZE);
    uint64_t size = ITEM_HEADER_SIZE + CK_MIN(server->least_data_size, CK_SLAB_PAGE_SIZE);
    size_t class = 1;
    for (; class < CK_SLAB_CLASSES - 1 && size * percent < server->most_chunk_size * 100;
         class ++) {
        uint64_t *chunk_size = &server->classes[class].chunk_size;
        if (*chunk_size == 0 || *chunk_size > server->most_chunk_size) {
            *chunk_size = (size + CHUNK_ALIGNMENT - 1) / CHUNK_ALIGNMENT * CHUNK_ALIGNMENT;
        }
        size = *chunk_size * percent / 100;
    }
    server->classes[class].chunk_size = server->most_chunk_size;
    self->last_class = class;
}

ck_slab_place caskit__slabs_place(const ck_slabs *self, uint64_t item_size) {
    ck_slab_place place = {.class = 1};
    if (item_size > self->server.most_chunk_size) {
        uint64_t part_size = self->server.most_chunk_size - CHUNK_HEADER_SIZE;
        place.full_chunks = item_size / part_size;
        item_size = item_size % part_size + CHUNK_HEADER_SIZE;
    }
    while (place.class < self->last_class &&
           self->server.classes[place.class].chunk_size < item_size) {
        place.class ++;
    }
    return place;
}

size_t caskit__slabs_add_new(ck_slabs *self, uint64_t count, uint64_t size) {
    ck_slab_place place = caskit__slabs_place(self, ITEM_OVERHEAD + size);
    self->plans[place.class].copies += count;
    self->plans[self->last_class].copies += count * place.full_chunks;
    return place.class;
}

void caskit__slabs_add_copy(ck_slabs *self, const ck_dumped_key *copy) {
    ck_slab_place place = caskit__slabs_place(self, copy->size);
    self->plans[place.class].copies++;
    self->plans[self->last_class].copies += place.full_chunks;
    self->largest_copy = CK_MAX(self->largest_copy, copy->size);
    /* The placeholders of one batch are there at a time. */
    place = caskit__slabs_place(self, ITEM_OVERHEAD + copy->key.size + caskit__placeholder().size);
    uint64_t *placeholders = &self->plans[place.class].placeholders;
    *placeholders = CK_MIN(*placeholders + 1, CK_CHUNK_KEYS);
}

void caskit__slabs_add_stray(ck_slabs *self, const ck_dumped_key *stray) {
    ck_slab_place place = caskit__slabs_place(self, stray->size);
    self->plans[place.class].strays++;
    self->plans[self->last_class].strays += place.full_chunks;
}

static uint64_t chunks_in_a_page(const ck_slabs *self, size_t class) {
    return CK_MAX(CK_SLAB_PAGE_SIZE / self->server.classes[class].chunk_size, 1);
}

static uint64_t chunks_lacking(const ck_slabs *self, size_t class) {
    const ck_class_report *now = &self->server.classes[class];
    const ck_class_plan *plan = &self->plans[class];
    uint64_t free = ck_less(now->pages * chunks_in_a_page(self, class), now->used_chunks);
    return ck_less(plan->copies + plan->placeholders, free + plan->strays);
}

uint64_t caskit__slabs_shortage(const ck_slabs *self, size_t class) {
    const ck_server_report *server = &self->server;
    uint64_t pages = ck_less(server->memory_limit, server->memory_taken) / CK_SLAB_PAGE_SIZE +
                     server->pooled_pages;
    for (size_t other = 1; other <= self->last_class; other++) {
        uint64_t in_a_page = chunks_in_a_page(self, other);
        uint64_t wanted = (chunks_lacking(self, other) + in_a_page - 1) / in_a_page;
        pages = other == class ? pages : ck_less(pages, wanted);
    }
    /* A class gets its first page even beyond the limit. */
    pages = CK_MAX(pages, (uint64_t)(server->classes[class].pages == 0));
    return ck_less(chunks_lacking(self, class), pages * chunks_in_a_page(self, class));
}
