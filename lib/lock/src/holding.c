#include "holding.h"

#include <caskit-private/checks.h>
#include <caskit-private/codec.h>
#include <caskit-private/envelope.h>

#include <string.h>

enum {
    FIELD_COUNT = 6,
    PADDED_FIELD_COUNT = 10,
    FREE_TTL_MS = 10000,
    /* So that a caller who could not wait finds it again, and need not start over. */
    RECOVERED_TTL_MS = 600000,
    /* Monotonic clocks may differ in rate by one part in this many. */
    DRIFT_DIVISOR = 1000,
};

lock_holding caskit__holding_recovering(uint64_t span_ms, ck_server_moment stored_by) {
    return (lock_holding){.state = CASKIT_LOCK_RECOVERING,
                          .lease_ms = span_ms,
                          .is_padded = true,
                          .stored_by = stored_by};
}

bool caskit__holding_decode(lock_holding *holding, caskit_bytes body) {
    ck_reader reader = caskit__reader(body);
    size_t fields = caskit__read_array(&reader, PADDED_FIELD_COUNT);
    *holding = (lock_holding){.is_padded = fields == PADDED_FIELD_COUNT};
    caskit__read_require(&reader, holding->is_padded || fields == FIELD_COUNT);
    holding->state = (caskit_lock_state)caskit__read_uint(&reader, CASKIT_LOCK_RECOVERING);
    holding->max_lease_ms = caskit__read_uint(&reader, CASKIT_LOCK_MAX_LEASE_MS);
    holding->fence = caskit__read_uint(&reader, MAX_FENCE);
    holding->holder = caskit__read_uint(&reader, UINT64_MAX);
    holding->lease_ms = caskit__read_uint(&reader, CASKIT_LOCK_MAX_LEASE_MS);
    holding->label = caskit__read_bytes(&reader, CASKIT_LOCK_MAX_LABEL_SIZE);
    if (holding->is_padded) {
        holding->is_provisional = caskit__read_uint(&reader, holding->state == CASKIT_LOCK_HELD);
        holding->stored_by.started_s = caskit__read_uint(&reader, UINT32_MAX);
        holding->stored_by.uptime_s = caskit__read_uint(&reader, UINT32_MAX);
        caskit__read_bytes(&reader, CASKIT_LOCK_MAX_LABEL_SIZE);
    }
    return caskit__read_complete(&reader) && holding->state != CASKIT_LOCK_ABSENT &&
           (holding->state == CASKIT_LOCK_HELD) == (holding->holder != 0) &&
           (holding->state == CASKIT_LOCK_FREE) == (holding->lease_ms == 0) &&
           !memchr(holding->label.data, '\0', holding->label.size);
}

void caskit__holding_encode(ck_buffer *out, const lock_holding *holding) {
    caskit__pack_array(out, holding->is_padded ? PADDED_FIELD_COUNT : FIELD_COUNT);
    caskit__pack_uint(out, holding->state);
    caskit__pack_uint(out, holding->max_lease_ms);
    caskit__pack_uint(out, holding->fence);
    caskit__pack_uint(out, holding->holder);
    caskit__pack_uint(out, holding->lease_ms);
    caskit__pack_bytes(out, holding->label);
    if (holding->is_padded) {
        static const char zeros[CASKIT_LOCK_MAX_LABEL_SIZE];
        caskit__pack_uint(out, holding->is_provisional);
        caskit__pack_uint(out, holding->stored_by.started_s);
        caskit__pack_uint(out, holding->stored_by.uptime_s);
        caskit__pack_bytes(out, (caskit_bytes){zeros, sizeof zeros - holding->label.size});
    }
}

/* A kept lock expires under the strict guard too. Nothing else could tell a rival that comes a
 * second after the release from one that comes a day after it. */
uint32_t caskit__holding_ttl_ms(const lock_holding *holding) {
    if (holding->max_lease_ms != 0 && holding->state != CASKIT_LOCK_KEPT) {
        return 0;
    }
    if (holding->state == CASKIT_LOCK_FREE) {
        return FREE_TTL_MS;
    }
    if (holding->state == CASKIT_LOCK_RECOVERING) {
        return (uint32_t)holding->lease_ms + RECOVERED_TTL_MS;
    }
    return (uint32_t)CK_MAX(holding->lease_ms, SHORTEST_STAY_US / 1000) + CK_TTL_ROUNDING_MS;
}

int64_t caskit__holding_valid_until_us(uint64_t lease_ms, int64_t sent_at_us) {
    int64_t lease_us = (int64_t)lease_ms * 1000;
    return sent_at_us + lease_us - lease_us / DRIFT_DIVISOR;
}

/* The extra millisecond lifts a token above one from a clock that is a whole lease ahead. */
int64_t caskit__holding_over_at_us(uint64_t lease_ms, int64_t seen_at_us) {
    return seen_at_us + ((int64_t)lease_ms + 1) * 1000;
}
