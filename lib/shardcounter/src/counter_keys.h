/* A counter's keys, and the way back from them to its name. Pure. */
#ifndef CASKIT_SHARDCOUNTER_COUNTER_KEYS_H
#define CASKIT_SHARDCOUNTER_COUNTER_KEYS_H

#include <caskit-private/key.h>

#include <stddef.h>
#include <string.h>

/* Most of a key's room is unused, and a search makes hundreds of these. */
static inline void shard_key(ck_key *key, const ck_key *base, size_t index) {
    memcpy(key, base, offsetof(ck_key, text) + base->size);
    caskit__key_add_number(key, index);
}

/* Each of the others takes a key that goes on from the family's with a colon. */

/* Whether the key holds only a hash of the name, which is then kept in the base. */
static inline bool key_hides_name(const ck_key *key, const ck_key *family) {
    return key->text[family->size + 1] == '#';
}

/* What the base stores of its name. */
static inline caskit_bytes name_for_base(const ck_key *key, const ck_key *family,
                                         caskit_bytes name) {
    return key_hides_name(key, family) ? name : (caskit_bytes){0};
}

/* Gives the key of a shard's base, and the shard's index. False if `key` is no shard's. */
bool caskit__split_shard_key(const ck_key *key, const ck_key *family, ck_key *base, size_t *index);

#endif
