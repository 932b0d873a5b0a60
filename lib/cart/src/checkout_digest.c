#include "checkout_digest.h"

#include <caskit-private/checks.h>

#define CHECKOUT_DIGEST UINT64_C(0xdbc1b4c900ffe48d)

/* In the year 2527. The 20 bits above it tell a checkout from another change. */
#define LAST_LAPSE_MS ((UINT64_C(1) << 44) - 1)

uint64_t caskit__checkout_digest(int64_t lapses_at_ms) {
    return CHECKOUT_DIGEST ^ CK_MIN((uint64_t)lapses_at_ms, LAST_LAPSE_MS);
}

bool caskit__is_checkout_digest(uint64_t digest) {
    return (digest ^ CHECKOUT_DIGEST) <= LAST_LAPSE_MS;
}

int64_t caskit__checkout_lapses_at_ms(uint64_t digest) {
    return caskit__is_checkout_digest(digest) ? (int64_t)(digest ^ CHECKOUT_DIGEST) : 0;
}
