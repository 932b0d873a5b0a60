#include "update/cache.h"

#include <caskit-private/checks.h>
#include <caskit-private/hash.h>

#include <stdlib.h>

enum {
    SLOT_COUNT = 4096,
    /* A loop may have thousands of tasks, and the last sessions are the least used. */
    MAX_CACHES_IN_A_LOOP = 8,
};

typedef struct ck_cached {
    struct ck_cached *next;
    ck_key key;
    ck_token token;
    ck_buffer value;
    int64_t read_at_us;
} ck_cached;

static size_t weight_of(const ck_buffer *value) {
    return sizeof(ck_cached) + value->capacity;
}

static ck_cached **slot_of(const ck_cache *cache, const ck_key *key) {
    return &cache->slots[caskit__hash(caskit__key_bytes(key)).low % SLOT_COUNT];
}

static ck_buffer unlink_entry(ck_cache *cache, ck_cached **place) {
    ck_cached *entry = *place;
    ck_buffer value = entry->value;
    *place = entry->next;
    cache->bytes -= weight_of(&value);
    free(entry);
    return value;
}

static void shrink_to(ck_cache *cache, uint64_t bytes) {
    while (cache->bytes > bytes) {
        cache->hand = (cache->hand + 1) % SLOT_COUNT;
        if (cache->slots[cache->hand]) {
            ck_buffer value = unlink_entry(cache, &cache->slots[cache->hand]);
            caskit__buffer_free(&value);
        }
    }
}

void caskit__cache_put(ck_cache *cache, ck_item *item, int64_t read_at_us) {
    size_t weight = weight_of(&item->value);
    if (!cache->slots) {
        cache->slots = calloc(SLOT_COUNT, sizeof(ck_cached *));
    }
    ck_cached *entry = cache->slots && weight <= cache->budget ? malloc(sizeof *entry) : NULL;
    if (!entry) {
        return;
    }
    shrink_to(cache, cache->budget - weight);
    ck_cached **slot = slot_of(cache, item->key);
    *entry = (ck_cached){*slot, *item->key, item->token, item->value, read_at_us};
    *slot = entry;
    cache->bytes += weight;
    item->value = (ck_buffer){0};
}

bool caskit__cache_take(ck_cache *cache, ck_item *item, int64_t *read_at_us) {
    if (cache->bytes == 0) {
        return false;
    }
    for (ck_cached **place = slot_of(cache, item->key); *place; place = &(*place)->next) {
        if (caskit__key_equal(&(*place)->key, item->key)) {
            *read_at_us = (*place)->read_at_us;
            item->found = true;
            item->token = (*place)->token;
            item->value = unlink_entry(cache, place);
            return true;
        }
    }
    return false;
}

static void free_cache(ck_attachment *attachment) {
    ck_cache *cache = (ck_cache *)attachment;
    shrink_to(cache, 0);
    free(cache->slots);
    caskit__buffer_free(&cache->bodies[0]);
    caskit__buffer_free(&cache->bodies[1]);
    free(cache);
}

caskit_status caskit__cache_of(ck_call *call, ck_cache **cache) {
    CK_TRY(caskit__session_take(call));
    ck_session *session = call->session;
    *cache = session->cache ? (ck_cache *)session->cache : calloc(1, sizeof **cache);
    if (!*cache) {
        return CK_NO_MEMORY(&call->error);
    }
    uint64_t budget = runtime_of(call->client)->options.cache_bytes;
    bool caches = budget != CASKIT_NO_CACHE &&
                  (!call->scope->addresses || session->number <= MAX_CACHES_IN_A_LOOP);
    (*cache)->budget = caches ? budget : 0;
    (*cache)->attachment.free = free_cache;
    session->cache = &(*cache)->attachment;
    return CASKIT_OK;
}
