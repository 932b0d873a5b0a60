#include "counter_keys.h"

#include <caskit/shardcounter.h>

#include <stdlib.h>
#include <string.h>

bool caskit__split_shard_key(const ck_key *key, const ck_key *family, ck_key *base, size_t *index) {
    /* A colon in a name is escaped, so this one comes before the shard's index. */
    const char *colon = key->size > family->size ? strchr(key->text + family->size + 1, ':') : NULL;
    if (!colon) {
        return false;
    }
    *base = *key;
    base->size = (uint8_t)(colon - key->text);
    base->text[base->size] = '\0';
    *index = strtoul(colon + 1, NULL, 16);
    return *index < CASKIT_SHARDCOUNTER_MAX_SHARDS;
}
