#include <caskit-private/hash.h>

#include <murmurhash.h>
#include <sha2.h>

/* A small seed ties the two halves of the hash together. Stored Bloom pages depend on this one. */
#define SEED UINT32_C(0x9e3779b9)

ck_hash caskit__hash(caskit_bytes bytes) {
    uint64_t halves[2];
    lmmh_x64_128(bytes.data, (unsigned)bytes.size, SEED, halves);
    return (ck_hash){.low = halves[0], .high = halves[1]};
}

void caskit__digest(caskit_bytes bytes, unsigned char digest[CK_DIGEST_SIZE]) {
    SHA2_CTX context;
    SHA256Init(&context);
    SHA256Update(&context, bytes.data, bytes.size);
    SHA256Final(digest, &context);
}
