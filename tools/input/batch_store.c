#include "input/batch_store.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    /* The caller's answer, and the library's note of which pages the item belongs to. */
    ANSWER_BYTES = 2,
    HUGE_PAGE_SIZE = 2 << 20,
    /* Room for what malloc puts before a block. */
    MALLOC_HEAD_SIZE = 64,
};

typedef struct block {
    struct block *next;
    char bytes[STORE_BLOCK_SIZE];
} block;

/* Faults on small pages took a fifth of a run. Linux aligns a mapping to huge pages if its size is
 * a multiple of theirs. The advice covers all of it, so that realloc can still move it in one
 * piece. */
static void *reallocate(void *memory, size_t size) {
    if (size < HUGE_PAGE_SIZE) {
        return realloc(memory, size);
    }
    size += -(size + MALLOC_HEAD_SIZE) % HUGE_PAGE_SIZE;
    char *grown = realloc(memory, size);
    if (grown) {
        size_t offset = (uintptr_t)grown % (size_t)sysconf(_SC_PAGESIZE);
        madvise(grown - offset, size + offset, MADV_HUGEPAGE);
    }
    return grown;
}

static void move_to_block(block_list *list, block *target, size_t unfinished) {
    if (unfinished > 0) {
        memmove(target->bytes, list->current->bytes + list->used - unfinished, unfinished);
    }
    list->current = target;
    list->used = unfinished;
    list->total += unfinished;
}

static char *block_room(block_list *list, size_t unfinished, size_t size) {
    if (!list->current || size > STORE_BLOCK_SIZE - list->used) {
        block **next = list->current ? &list->current->next : &list->first;
        if (!*next && (*next = reallocate(NULL, sizeof **next))) {
            (*next)->next = NULL;
        }
        if (!*next) {
            return NULL;
        }
        move_to_block(list, *next, list->current ? unfinished : 0);
    }
    return list->current->bytes + list->used;
}

static void keep_bytes(block_list *list, size_t size) {
    list->used += size;
    list->total += size;
}

char *store_text_room(batch_store *self, size_t unfinished, size_t size) {
    return block_room(&self->text, unfinished, size);
}

void store_keep_text(batch_store *self, size_t size) {
    keep_bytes(&self->text, size);
}

/* Gives the array as it was if there is no memory. */
static void *resized(void *array, size_t size, bool *failed) {
    void *grown = reallocate(array, size);
    *failed |= !grown;
    return grown ? grown : array;
}

bool store_reserve_records(batch_store *self, size_t more) {
    if (more <= self->room - self->record_count) {
        return true;
    }
    size_t room = self->record_count + self->record_count / 4 + 2 * more;
    bool failed = false;
    self->records = resized(self->records, room * sizeof *self->records, &failed);
    self->end_sizes = resized(self->end_sizes, room, &failed);
    if (self->keyed) {
        self->items = resized(self->items, room * sizeof *self->items, &failed);
        self->roles = resized(self->roles, room, &failed);
    }
    self->room = failed ? self->room : room;
    return !failed;
}

bool store_add_key(batch_store *self, caskit_bytes key) {
    char *place = block_room(&self->keys, 0, key.size);
    if (place) {
        self->items[self->item_count++] =
            (caskit_bytes){memcpy(place, key.data, key.size), key.size};
        keep_bytes(&self->keys, key.size);
    }
    return place != NULL;
}

size_t store_size(const batch_store *self) {
    size_t record_bytes = (self->keyed ? 2U : 1U) * (sizeof(caskit_bytes) + 1) + ANSWER_BYTES;
    return self->text.total + self->keys.total + self->record_count * record_bytes;
}

static void restart_blocks(block_list *list, size_t unfinished) {
    list->total = 0;
    if (list->first) {
        move_to_block(list, list->first, unfinished);
    }
}

void store_restart(batch_store *self, size_t unfinished) {
    restart_blocks(&self->text, unfinished);
    restart_blocks(&self->keys, 0);
    self->record_count = self->item_count = 0;
}

static void free_blocks(block_list *list) {
    for (block *next; list->first; list->first = next) {
        next = list->first->next;
        free(list->first);
    }
}

void store_free(batch_store *self) {
    free_blocks(&self->text);
    free_blocks(&self->keys);
    free(self->records);
    free(self->end_sizes);
    free(self->roles);
    free(self->items);
}
