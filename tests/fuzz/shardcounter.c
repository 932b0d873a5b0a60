#include "fuzz.h"

#include "base.h"

#include <caskit-private/checks.h>

/* Whatever is accepted can be merged or is refused as too large, and is then read back alike. */
FUZZ_TARGET(counter_base) {
    counter_base base;
    if (!caskit__base_decode(&base, fuzz_body(input, "count"))) {
        return;
    }
    shard_sight sights[CASKIT_SHARDCOUNTER_MAX_SHARDS] = {0};
    for (size_t i = 0; i < base.shard_count; i++) {
        uint32_t mark = CK_MAX(base.slots[i].mark, 1);
        sights[i] = (shard_sight){SHARD_NUMBER, mark, i % 2 ? SHARD_READ_LIMIT : -SHARD_READ_LIMIT};
    }
    if (!caskit__base_settle(&base, sights, CK_COUNT(sights)) ||
        !caskit__base_fold(&base, sights)) {
        return;
    }
    ck_buffer out = {0};
    caskit__base_encode(&out, &base);
    counter_base again;
    fuzz_check(caskit__base_decode(&again, caskit__buffer_bytes(&out)));
    fuzz_check(again.seed == base.seed && again.counted == base.counted && again.lost == base.lost);
    fuzz_check(caskit__base_lists(&again, sights, CK_COUNT(sights)));
    caskit__buffer_free(&out);
}

FUZZ_TARGET(counter_shard) {
    shard_sight sight;
    fuzz_check(!caskit__shard_decode(&sight, input, 0));
    if (caskit__shard_decode(&sight, input, 1)) {
        fuzz_check(sight.value >= -SHARD_ORIGIN && sight.value <= SHARD_ORIGIN);
        fuzz_check(sight.state == SHARD_NUMBER || sight.value == 0);
    }
}
