#include "amount_table.h"

#include <caskit-private/clock.h>
#include <caskit-private/hash.h>
#include <caskit-private/task.h>

#include <stdlib.h>
#include <string.h>

enum {
    MEAN_NAME_SIZE = 64,
    DRAIN_POLL_US = 200,
};

/* The longest name fits into the smallest table. */
static size_t names_capacity(size_t capacity) {
    return capacity * MEAN_NAME_SIZE + CASKIT_MAX_NAME_SIZE;
}

void caskit__amounts_home(amount_table_home *home, const caskit_client *client, size_t state_size,
                          size_t capacity) {
    home->client = client;
    home->state_size = state_size;
    home->capacity = capacity;
    for (home->index_size = 2; home->index_size < 2 * capacity;) {
        home->index_size *= 2;
    }
}

/* Only the index begins as zeros. The rest is not touched until it is used, since a handle that
 * lasts for one request would spend more time on that than on its flush. */
static bool allocate(amount_table *self, const amount_table_home *home) {
    self->entries = malloc(home->capacity * sizeof(amount_entry) + names_capacity(home->capacity));
    if (!self->entries) {
        return false;
    }
    self->capacity = home->capacity;
    self->index_mask = (uint32_t)(home->index_size - 1);
    self->index = (void *)((char *)self + home->state_size);
    self->names = (void *)(self->entries + home->capacity);
    return true;
}

void *caskit__amounts_lock(amount_table_home *home) {
    amount_table *self = caskit__process_local_get(
        &home->local, home->client, home->state_size + home->index_size * sizeof(uint32_t));
    if (!self) {
        return NULL;
    }
    pthread_mutex_lock(&self->local.mutex);
    if (!self->entries && !allocate(self, home)) {
        pthread_mutex_unlock(&self->local.mutex);
        return NULL;
    }
    return self;
}

void caskit__amounts_free(amount_table_home *home) {
    amount_table *self = caskit__process_local_find(&home->local, home->client);
    if (self) {
        free(self->entries);
        caskit__process_local_free(&home->local, home->client);
    }
}

static caskit_bytes name_of(const amount_table *self, const amount_entry *entry) {
    return (caskit_bytes){self->names + entry->name_start, entry->name_size};
}

/* The name's place in the index, or the free place where it belongs. */
static inline uint32_t find_place(const amount_table *self, uint32_t hash, caskit_bytes name) {
    uint32_t place = hash & self->index_mask;
    for (; self->index[place] != 0; place = (place + 1) & self->index_mask) {
        const amount_entry *entry = &self->entries[self->index[place] - 1];
        if (entry->hash == hash && entry->name_size == name.size &&
            memcmp(name_of(self, entry).data, name.data, name.size) == 0) {
            break;
        }
    }
    return place;
}

/* Takes the entry behind the last one into the table. */
static amount_entry *append(amount_table *self, caskit_bytes name, uint32_t place) {
    amount_entry *entry = &self->entries[self->count++];
    entry->name_start = (uint32_t)self->names_size;
    entry->name_size = (uint32_t)name.size;
    entry->place = place;
    memmove(self->names + self->names_size, name.data, name.size);
    self->names_size += name.size;
    self->index[place] = (uint32_t)self->count;
    return entry;
}

amount_entry *caskit__amounts_entry(amount_table *self, caskit_bytes name) {
    uint32_t hash = (uint32_t)caskit__hash(name).low;
    uint32_t place = find_place(self, hash, name);
    if (self->index[place] != 0) {
        return &self->entries[self->index[place] - 1];
    }
    if (self->count == self->capacity ||
        self->names_size + name.size > names_capacity(self->capacity)) {
        return NULL;
    }
    self->entries[self->count] = (amount_entry){.hash = hash};
    return append(self, name, place);
}

/* Only this moves entries and names, so a drain can use them without the mutex. */
static void sweep(amount_table *self) {
    size_t count = self->count;
    for (size_t i = 0; i < count; i++) {
        self->index[self->entries[i].place] = 0;
    }
    self->count = self->names_size = 0;
    for (size_t i = 0; i < count; i++) {
        amount_entry entry = self->entries[i];
        if (entry.amount != 0 || entry.is_due || entry.holds > 0) {
            caskit_bytes name = name_of(self, &entry);
            self->entries[self->count] = entry;
            append(self, name, find_place(self, entry.hash, name));
        }
    }
}

static size_t take_slice(amount_table *self, size_t *next, size_t end) {
    size_t count = 0;
    for (; *next < end && count < CK_CHUNK_KEYS; ++*next) {
        amount_entry *entry = &self->entries[*next];
        if (entry->amount != 0 || entry->is_due) {
            entry->is_due = false;
            self->slice_entries[count] = entry;
            self->slice_names[count] = name_of(self, entry);
            self->slice_amounts[count++] = entry->taken = entry->amount;
            entry->amount = 0;
        }
    }
    return count;
}

bool caskit__amounts_drain(amount_table *self, const caskit_client *client, int64_t until_us,
                           amount_slice_fn on_slice, void *context) {
    pthread_mutex_lock(&self->local.mutex);
    while (self->draining) {
        pthread_mutex_unlock(&self->local.mutex);
        if (caskit__cancelled() || caskit__monotonic_us(client) >= until_us) {
            return false;
        }
        caskit__sleep_us(client, DRAIN_POLL_US);
        pthread_mutex_lock(&self->local.mutex);
    }
    self->draining = true;
    size_t next = 0;
    size_t end = self->count;
    for (size_t count; (count = take_slice(self, &next, end)) > 0;) {
        pthread_mutex_unlock(&self->local.mutex);
        on_slice(context, self->slice_names, self->slice_amounts, count);
        pthread_mutex_lock(&self->local.mutex);
        for (size_t i = 0; i < count; i++) {
            self->slice_entries[i]->amount += self->slice_amounts[i];
            self->slice_entries[i]->taken = 0;
        }
    }
    sweep(self);
    self->draining = false;
    pthread_mutex_unlock(&self->local.mutex);
    return true;
}
