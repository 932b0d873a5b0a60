#include "store/ring.h"

#include "store/libmemcached/handle.h"

#include <stdlib.h>

/* The handle never connects. */
struct ck_ring {
    memcached_st handle;
};

ck_ring *caskit__ring_new(const ck_address *const *servers, size_t count) {
    ck_ring *ring = malloc(sizeof *ring);
    if (!ring || !memcached_create(&ring->handle)) {
        free(ring);
        return NULL;
    }
    memcached_return_t code = MEMCACHED_SUCCESS;
    for (size_t i = 0; i < count && code == MEMCACHED_SUCCESS; i++) {
        code = add_server(&ring->handle, servers[i]);
    }
    /* Last, so that the ring is built once and not for each server. */
    if (code != MEMCACHED_SUCCESS ||
        memcached_behavior_set(&ring->handle, MEMCACHED_BEHAVIOR_KETAMA_WEIGHTED, 1) !=
            MEMCACHED_SUCCESS) {
        caskit__ring_free(ring);
        return NULL;
    }
    return ring;
}

void caskit__ring_free(ck_ring *ring) {
    if (ring) {
        memcached_free(&ring->handle);
        free(ring);
    }
}

size_t caskit__ring_locate(const ck_ring *ring, const ck_key *key) {
    return memcached_generate_hash(&ring->handle, key->text, key->size);
}
