#include "fuzz.h"

#include "holding.h"

/* Whatever is accepted has a TTL that the server takes as one, and can be written again. */
FUZZ_TARGET(lock_holding) {
    lock_holding holding;
    if (!caskit__holding_decode(&holding, fuzz_body(input, "lock"))) {
        return;
    }
    fuzz_check(caskit__holding_ttl_ms(&holding) <= 30 * 86400 * 1000U);
    fuzz_check(holding.label.size <= CASKIT_LOCK_MAX_LABEL_SIZE);
    ck_buffer out = {0};
    caskit__holding_encode(&out, &holding);
    lock_holding again;
    fuzz_check(caskit__holding_decode(&again, caskit__buffer_bytes(&out)));
    fuzz_check(again.fence == holding.fence && again.holder == holding.holder);
    caskit__buffer_free(&out);
}
