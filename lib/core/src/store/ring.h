/* Places keys on servers, for both transports: libmemcached's weighted ketama. No I/O. */
#ifndef CASKIT_RING_H
#define CASKIT_RING_H

#include "store/address.h"

#include <caskit-private/key.h>

typedef struct ck_ring ck_ring;

/* NULL when out of memory. */
ck_ring *caskit__ring_new(const ck_address *const *servers, size_t count);
void caskit__ring_free(ck_ring *ring);

/* The index of the key's server. */
size_t caskit__ring_locate(const ck_ring *ring, const ck_key *key);

#endif
