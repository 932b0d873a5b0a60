/* The IDs that this process has reserved, which its threads take without a mutex. */
#include "handle.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/task.h>

#include <string.h>

enum {
    /* Keeps the time in a clock ID near the time at which it is handed out. */
    BLOCK_LIFETIME_US = 1000000,
    QUICK_USE_US = 250000,
    GROWTH = 4,
    /* Gaps cost clock IDs nothing, but would spoil small numbers. */
    LEAST_CLOCK_BLOCK = 256,
    LEAST_DURABLE_BLOCK = 1,
    FIRST_PAUSE_US = 50,
    LONGEST_PAUSE_US = 5000,
    /* Without it, each spare ID could wait for a silent server first. */
    RETRY_PAUSE_US = 500000,
};

/* `next` and `end` only rise, so a thread that moves `next` has read an `end` that covers it. */
typedef struct id_block {
    ck_process_state local;
    _Atomic uint64_t next;
    _Atomic uint64_t end;
    _Atomic int64_t reserved_at_us;
    _Atomic bool refilling;
    uint64_t size; /* What was last asked for. Only the refilling thread uses it. */

    /* The IDs that follow the block. The mutex protects them, and only a refill moves their end. */
    id_span spares;
    int64_t spares_reserved_at_us;
    _Atomic int64_t retry_at_us; /* After a failure, spares are used with no refill until then. */
} id_block;

/* After a backward step of the clock, the age is huge. */
static uint64_t age_us(const caskit_idgen *ids, int64_t reserved_at_us) {
    return (uint64_t)(caskit__coarse_wall_us(ids->client) - reserved_at_us);
}

static inline bool is_too_old(const caskit_idgen *ids, int64_t reserved_at_us) {
    return uses_clock(ids) && age_us(ids, reserved_at_us) >= BLOCK_LIFETIME_US;
}

static inline bool take_of_any_age(id_block *block, uint64_t count, id_span *taken) {
    uint64_t next = block->next;
    do {
        uint64_t end = block->end;
        if (next >= end) {
            return false;
        }
        *taken = (id_span){next, next + CK_MIN(count, end - next)};
    } while (!atomic_compare_exchange_weak(&block->next, &next, taken->end));
    return true;
}

static inline bool take_reserved(const caskit_idgen *ids, id_block *block, uint64_t count,
                                 id_span *taken) {
    return !is_too_old(ids, block->reserved_at_us) && take_of_any_age(block, count, taken);
}

/* The block goes first, however old it is, so that IDs rise. */
static bool take_spares(const caskit_idgen *ids, id_block *block, uint64_t count, id_span *taken) {
    if (ids->options.spare_ids == 0) {
        return false;
    }
    pthread_mutex_lock(&block->local.mutex);
    if (!take_of_any_age(block, count, taken)) {
        *taken = caskit__span_cut(&block->spares, (id_demand){.count = count});
    }
    pthread_mutex_unlock(&block->local.mutex);
    return taken->end != 0;
}

static uint64_t next_size(const caskit_idgen *ids, const id_block *block, uint64_t count) {
    uint64_t lasted_us = age_us(ids, block->reserved_at_us);
    uint64_t size = lasted_us < QUICK_USE_US        ? block->size * GROWTH
                    : lasted_us < BLOCK_LIFETIME_US ? block->size
                                                    : block->size / GROWTH;
    uint64_t least = uses_clock(ids) ? LEAST_CLOCK_BLOCK : LEAST_DURABLE_BLOCK;
    size = CK_MAX(size, CK_MAX(least, count));
    return CK_MIN(size, ids->options.max_block);
}

/*
 * The old spares become the block, and the fresh IDs the spares. If there are none worth keeping,
 * the fresh IDs make both. The caller's IDs come off first, so that other threads cannot leave it
 * with none.
 */
static id_span install(const caskit_idgen *ids, id_block *block, id_span fresh, uint64_t count) {
    int64_t now_us = caskit__coarse_wall_us(ids->client);
    int64_t reserved_at_us = block->spares_reserved_at_us;
    bool too_old = is_too_old(ids, reserved_at_us);
    pthread_mutex_lock(&block->local.mutex);
    id_span current = block->spares;
    if (current.next == current.end || too_old) {
        current = (id_span){fresh.next, fresh.end - ids->options.spare_ids};
        fresh.next = current.end;
        reserved_at_us = now_us;
    }
    id_span taken = caskit__span_cut(&current, (id_demand){.count = count});
    block->spares = fresh;
    block->spares_reserved_at_us = now_us;
    block->next = current.next;
    block->reserved_at_us = reserved_at_us;
    block->end = current.end;
    pthread_mutex_unlock(&block->local.mutex);
    return taken;
}

static bool is_outage(caskit_status status) {
    return (status == CASKIT_UNAVAILABLE || status == CASKIT_CONTENTION ||
            status == CASKIT_SERVER_FULL) &&
           !caskit__cancelled();
}

static caskit_status refill(id_reservation *reservation, id_block *block, uint64_t count,
                            id_span *taken) {
    const caskit_idgen *ids = reservation->ids;
    uint64_t size = next_size(ids, block, count);
    id_demand demand = {size + ids->options.spare_ids, block->spares.end, ids->options.spare_ids};
    id_span fresh;
    caskit_status status = caskit__reserve(reservation, demand, &fresh);
    if (status == CASKIT_OK) {
        block->size = size;
        *taken = install(ids, block, fresh, count);
    } else if (is_outage(status) && take_spares(ids, block, count, taken)) {
        block->retry_at_us = caskit__monotonic_us(ids->client) + RETRY_PAUSE_US;
        status = CASKIT_OK;
    }
    return status;
}

/* One thread refills while the others take spares or wait, since blocks reserved side by side would
 * be wasted. */
static caskit_status await_block(id_reservation *reservation, id_block *block, uint64_t count,
                                 id_span *taken) {
    const caskit_idgen *ids = reservation->ids;
    for (uint64_t attempt = 0; atomic_exchange(&block->refilling, true); attempt++) {
        if (take_spares(ids, block, count, taken)) {
            return CASKIT_OK;
        }
        int64_t pause_us =
            caskit__backoff_us(ids->client, attempt, FIRST_PAUSE_US, LONGEST_PAUSE_US);
        if (!caskit__reservation_pause(reservation, pause_us)) {
            return CK_FAIL(&reservation->call.error, CASKIT_CONTENTION,
                           "timed out behind another thread that is reserving IDs");
        }
        if (take_reserved(ids, block, count, taken)) {
            return CASKIT_OK;
        }
    }
    caskit_status status = take_reserved(ids, block, count, taken)
                               ? CASKIT_OK
                               : refill(reservation, block, count, taken);
    block->refilling = false;
    return status;
}

/* Kept out of line, so that its large frame is not set up for each ID. */
__attribute__((noinline)) static caskit_status take_fresh(const caskit_idgen *ids, id_block *block,
                                                          uint64_t count, id_span *taken,
                                                          caskit_error *error) {
    bool just_failed = caskit__monotonic_us(ids->client) < block->retry_at_us;
    if (just_failed && take_spares(ids, block, count, taken)) {
        return CASKIT_OK;
    }
    id_reservation reservation;
    caskit__reservation_begin(&reservation, ids);
    caskit_status status = await_block(&reservation, block, count, taken);
    return caskit__call_end(&reservation.call, status, error);
}

static inline caskit_status take(caskit_idgen *ids, uint64_t count, id_span *taken,
                                 caskit_error *error) {
    id_block *block = caskit__process_local_get(&ids->block, ids->client, sizeof *block);
    if (!block) {
        return CK_NO_MEMORY(error);
    }
    return take_reserved(ids, block, count, taken) ? CASKIT_OK
                                                   : take_fresh(ids, block, count, taken, error);
}

caskit_status caskit_idgen_next(caskit_idgen *ids, uint64_t *id, caskit_error *error) {
    CK_TRY(ck_check_given(id, "place for the ID", error));
    id_span taken = {0};
    caskit_status status =
        ids ? take(ids, 1, &taken, error) : CK_INVALID(error, "the handle is NULL");
    *id = status == CASKIT_OK ? taken.next : 0;
    return status;
}

caskit_status caskit_idgen_next_many(caskit_idgen *ids, uint64_t *batch, size_t count,
                                     caskit_error *error) {
    if (!batch && count > 0) {
        return CK_INVALID(error, "the place for the IDs is NULL");
    }
    caskit_status status = ck_check_given(ids, "handle", error);
    size_t filled = 0;
    while (status == CASKIT_OK && filled < count) {
        id_span taken = {0};
        status = take(ids, count - filled, &taken, error);
        while (status == CASKIT_OK && taken.next < taken.end) {
            batch[filled++] = taken.next++;
        }
    }
    if (filled < count) {
        memset(batch + filled, 0, (count - filled) * sizeof *batch);
    }
    return status;
}
