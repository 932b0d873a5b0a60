#include "journal/hints.h"

#include <caskit-private/clock.h>

#define TIME_BITS ((UINT64_C(1) << 40) - 1)

subject_hint caskit__hint_of(journal_hints *hints, ck_hash hash) {
    return (subject_hint){hints, &hints->slots[hash.low % HINT_COUNT],
                          (hash.high | 1ULL << 63) & ~TIME_BITS};
}

subject_hint caskit__hint_of_being_known(journal_hints *hints, ck_hash hash) {
    subject_hint hint = caskit__hint_of(hints, hash);
    hint.slot = &hints->known[hash.low % KNOWN_COUNT];
    /* It is seldom in the processor's cache, and is needed only once the write begins. */
    __builtin_prefetch((const void *)hint.slot);
    return hint;
}

static bool is_about(uint64_t stored, subject_hint hint) {
    return (stored & ~TIME_BITS) == hint.tag;
}

/* Times wrap around, so one lies ahead if it is less than half of their range away. */
bool caskit__hint_holds(subject_hint hint, int64_t now_us) {
    uint64_t stored = atomic_load_explicit(hint.slot, memory_order_relaxed);
    return is_about(stored, hint) &&
           ((stored - (uint64_t)now_us / 1000 - 1) & TIME_BITS) < TIME_BITS / 2;
}

void caskit__hint_set(subject_hint hint, int64_t now_us, uint64_t duration_ms) {
    if (duration_ms > 0) {
        uint64_t until_ms = ((uint64_t)now_us / 1000 + duration_ms) & TIME_BITS;
        atomic_store_explicit(hint.slot, hint.tag | until_ms, memory_order_relaxed);
    } else if (is_about(atomic_load_explicit(hint.slot, memory_order_relaxed), hint)) {
        atomic_store_explicit(hint.slot, 0, memory_order_relaxed);
    }
}

uint64_t caskit__hints_next_id(journal_hints *hints, const caskit_client *client) {
    uint64_t none = 0;
    if (atomic_load(&hints->last_id) == 0) {
        atomic_compare_exchange_strong(&hints->last_id, &none, caskit__random(client));
    }
    return atomic_fetch_add(&hints->last_id, 1) + 1;
}
