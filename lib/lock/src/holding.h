/* What is stored for one lock, and the rules that need no server: docs/formats/lock.md. */
#ifndef CASKIT_LOCK_HOLDING_H
#define CASKIT_LOCK_HOLDING_H

#include <caskit-private/buffer.h>
#include <caskit-private/intact.h>
#include <caskit/lock.h>

/* Leaves room to add to. */
#define MAX_FENCE (UINT64_C(1) << 62)

/* No value leaves a working server sooner than this after its write was sent. */
#define SHORTEST_STAY_US 1000000

typedef struct lock_holding {
    caskit_lock_state state;
    uint64_t max_lease_ms; /* 0 without the strict guard. */
    uint64_t fence;
    uint64_t holder; /* Drawn for each acquisition; 0 unless the lock is held. */
    uint64_t lease_ms;
    caskit_bytes label;

    /* Written under the default guard. While it is held or recovering, it is padded to one size, so
     * that the server has to vouch for few slab classes. */
    bool is_padded;
    /* Held by one who found the lock missing, and who may yet learn that this proved nothing. */
    bool is_provisional;
    ck_server_moment stored_by; /* While recovering, if a writer has read the server's clock. */
} lock_holding;

enum {
    /* Of a padded holding, in an envelope that lists up to PADDED_WRITERS. */
    PADDED_WRITERS = 8,
    LEAST_PADDED_SIZE = 300,
    MOST_PADDED_SIZE = 450,
};

/* It stands for whoever may hold a lease that the server has forgotten. */
lock_holding caskit__holding_recovering(uint64_t span_ms, ck_server_moment stored_by);

/* `holding->label` borrows from `body`. */
bool caskit__holding_decode(lock_holding *holding, caskit_bytes body);
void caskit__holding_encode(ck_buffer *out, const lock_holding *holding);

/* The server's TTL; 0 for none. */
uint32_t caskit__holding_ttl_ms(const lock_holding *holding);

/* Until when its holder may trust a lease that it asked for at `sent_at_us`. */
int64_t caskit__holding_valid_until_us(uint64_t lease_ms, int64_t sent_at_us);

/* From when a rival may replace a holding that has not changed since `seen_at_us`. */
int64_t caskit__holding_over_at_us(uint64_t lease_ms, int64_t seen_at_us);

#endif
