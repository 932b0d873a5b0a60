#ifndef CASKIT_PRIVATE_HASH_H
#define CASKIT_PRIVATE_HASH_H

#include <caskit/base.h>

typedef struct ck_hash {
    uint64_t low;
    uint64_t high;
} ck_hash;

/* MurmurHash3 of up to 4 GiB. Collisions can be crafted: it spreads, and does not identify. */
CASKIT_API ck_hash caskit__hash(caskit_bytes bytes);

#define CK_DIGEST_SIZE 32

/* SHA-256, for where different bytes must never be taken for each other. */
CASKIT_API void caskit__digest(caskit_bytes bytes, unsigned char digest[CK_DIGEST_SIZE]);

#endif
