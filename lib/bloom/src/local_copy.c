#include "local_copy.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

#include <stdlib.h>
#include <string.h>

enum {
    /* Lets other threads in during a long batch. */
    CHECKS_PER_LOCK = 1024
};

typedef struct copied_page {
    uint32_t number;
    size_t size; /* Of this allocation. */
    int64_t read_at_us;
    bloom_page page; /* Borrows from `body`. */
    unsigned char body[];
} copied_page;

typedef struct copy_slot {
    copied_page *held;
    uint64_t last_add; /* A read that began before this add may lack it. */
} copy_slot;

typedef struct local_copy {
    ck_process_state local;
    uint64_t adds;
    uint64_t bytes;
    size_t mask; /* The number of slots, a power of two, less one. */
    size_t hand;
    copy_slot *slots;
} local_copy;

static void make_slots(local_copy *copy, const caskit_bloom *filter) {
    uint64_t room = filter->options.local_copy_bytes / filter->layout.shapes[0].bytes;
    size_t count = 1;
    while (count < CK_MIN(room, filter->layout.pages)) {
        count *= 2;
    }
    copy->slots = calloc(count, sizeof *copy->slots);
    copy->mask = count - 1;
    copy->bytes = count * sizeof *copy->slots;
}

/* NULL if the handle keeps no copy. */
static local_copy *lock_copy(caskit_bloom *filter) {
    local_copy *copy = filter->options.local_copy_bytes
                           ? caskit__process_local_get(&filter->copy, filter->client, sizeof *copy)
                           : NULL;
    if (!copy) {
        return NULL;
    }
    pthread_mutex_lock(&copy->local.mutex);
    if (!copy->slots) {
        make_slots(copy, filter);
    }
    if (!copy->slots) {
        pthread_mutex_unlock(&copy->local.mutex);
        return NULL;
    }
    return copy;
}

static void vacate(local_copy *copy, copy_slot *slot) {
    if (slot->held) {
        copy->bytes -= slot->held->size;
        free(slot->held);
        slot->held = NULL;
    }
}

size_t caskit__local_copy_check(caskit_bloom *filter, bloom_entry *entries, size_t count,
                                caskit_bloom_answer *answers) {
    if (!filter->options.local_copy_bytes) {
        return count;
    }
    int64_t stale_us =
        caskit__monotonic_us(filter->client) - (int64_t)filter->options.local_copy_ms * 1000;
    int64_t now_ms = filter->layout.window_ms ? caskit__wall_ms(filter->client) : 0;
    bloom_moment moment = caskit__bloom_moment(&filter->layout, now_ms);
    size_t left = 0;
    for (size_t i = 0; i < count;) {
        local_copy *copy = lock_copy(filter);
        for (size_t end = CK_MIN(count, i + CHECKS_PER_LOCK); i < end; i++) {
            const copied_page *held = copy ? copy->slots[entries[i].page & copy->mask].held : NULL;
            if (held && held->number == entries[i].page && held->read_at_us > stale_us) {
                caskit__page_check(&held->page, &moment, &entries[i], 1, answers);
            } else {
                entries[left++] = entries[i];
            }
        }
        if (copy) {
            pthread_mutex_unlock(&copy->local.mutex);
        }
    }
    return left;
}

copy_ticket caskit__local_copy_ticket(caskit_bloom *filter) {
    local_copy *copy = lock_copy(filter);
    if (!copy) {
        return (copy_ticket){.taken_us = INT64_MIN};
    }
    uint64_t adds = copy->adds;
    pthread_mutex_unlock(&copy->local.mutex);
    return (copy_ticket){caskit__monotonic_us(filter->client), adds};
}

static bool make_room(local_copy *copy, size_t size, uint64_t budget) {
    if (size + (copy->mask + 1) * sizeof *copy->slots > budget) {
        return false;
    }
    while (copy->bytes + size > budget) {
        vacate(copy, &copy->slots[copy->hand++ & copy->mask]);
    }
    return true;
}

static void keep_body(caskit_bloom *filter, copy_ticket ticket, uint32_t page, caskit_bytes body) {
    local_copy *copy = lock_copy(filter);
    if (!copy) {
        return;
    }
    copy_slot *slot = &copy->slots[page & copy->mask];
    size_t size = sizeof(copied_page) + body.size;
    vacate(copy, slot);
    if (slot->last_add <= ticket.adds && make_room(copy, size, filter->options.local_copy_bytes)) {
        slot->held = malloc(size);
    }
    copied_page *held = slot->held;
    if (held) {
        *held = (copied_page){.number = page, .size = size, .read_at_us = ticket.taken_us};
        memcpy(held->body, body.data, body.size);
        caskit__page_decode(&held->page, &filter->layout, (caskit_bytes){held->body, body.size});
        copy->bytes += size;
    }
    pthread_mutex_unlock(&copy->local.mutex);
}

void caskit__local_copy_keep(caskit_bloom *filter, copy_ticket ticket, uint32_t page,
                             const bloom_page *found) {
    if (!filter->options.local_copy_bytes) {
        return;
    }
    ck_buffer body = {0};
    caskit__page_encode(&body, found, &filter->layout);
    if (!body.failed) {
        keep_body(filter, ticket, page, caskit__buffer_bytes(&body));
    }
    caskit__buffer_free(&body);
}

void caskit__local_copy_forget(caskit_bloom *filter, uint32_t page) {
    local_copy *copy = lock_copy(filter);
    if (copy) {
        copy_slot *slot = &copy->slots[page & copy->mask];
        vacate(copy, slot);
        slot->last_add = ++copy->adds;
        pthread_mutex_unlock(&copy->local.mutex);
    }
}

void caskit__local_copy_empty(caskit_bloom *filter) {
    local_copy *copy = caskit__process_local_find(&filter->copy, filter->client);
    if (!copy) {
        return;
    }
    pthread_mutex_lock(&copy->local.mutex);
    for (size_t i = 0; copy->slots && i <= copy->mask; i++) {
        vacate(copy, &copy->slots[i]);
    }
    free(copy->slots);
    copy->slots = NULL;
    pthread_mutex_unlock(&copy->local.mutex);
}

void caskit__local_copy_free(caskit_bloom *filter) {
    caskit__local_copy_empty(filter);
    caskit__process_local_free(&filter->copy, filter->client);
}
