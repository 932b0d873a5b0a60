#include "workload.h"

#include <caskit/bloom.h>
#include <caskit/cart.h>
#include <caskit/idgen.h>
#include <caskit/lock.h>
#include <caskit/ratelimit.h>
#include <caskit/shardcounter.h>

#include <support/process.h>

#include <string.h>

#define BYTES_OF(variable) ((caskit_bytes){&(variable), sizeof(variable)})

static void expect(const worker *self, bool condition, const char *otherwise) {
    if (!condition) {
        soak_fail(self, otherwise);
    }
}

static void opened(const worker *self, caskit_status status) {
    expect(self, status == CASKIT_OK, "a handle did not open");
}

/* The value holds the last turn of each process. */
static caskit_status note_turn(void *context, const caskit_value *current, caskit_change *change) {
    const worker *self = context;
    uint64_t turns[WORKERS_EACH] = {0};
    expect(self, current->bytes.size <= sizeof turns, "a value grew");
    memcpy(turns, current->bytes.data, current->bytes.size);
    expect(self, turns[self->index] != self->turn + 1, "a change ran again after it had landed");
    turns[self->index] = self->turn + 1;
    caskit_change_write(change, BYTES_OF(turns), 0);
    return CASKIT_OK;
}

static bool update_value(worker *self) {
    static caskit_values *values;
    if (!values) {
        opened(self, caskit_values_open(&values, self->client, "soak", NULL, &self->error));
    }
    uint64_t name = self->turn / 100 % 8;
    caskit_update_result result = CASKIT_UPDATE_RESULT();
    if (!soak_answered(
            self, caskit_update(values, BYTES_OF(name), note_turn, self, &result, &self->error))) {
        return false;
    }
    expect(self, soak_claim(result.incarnation, result.version), "two changes made one version");
    return true;
}

/* Each turn adds a line of its own, and sends it twice under one operation ID. */
static bool fill_cart(worker *self) {
    static caskit_cart *carts;
    if (!carts) {
        opened(self, caskit_cart_open(&carts, self->client, "soak", NULL, &self->error));
    }
    uint64_t cart = self->turn / CASKIT_CART_MAX_OPERATIONS;
    caskit_cart_request request = CASKIT_CART_REQUEST(.operation_id = BYTES_OF(self->turn));
    bool answered = false;
    for (int copy = 0; copy < 2; copy++) {
        caskit_cart_result result = CASKIT_CART_RESULT();
        if (soak_answered(self, caskit_cart_add(carts, BYTES_OF(cart), BYTES_OF(self->turn), 1, 0,
                                                &request, &result, &self->error))) {
            answered = true;
            expect(self, result.done, "an add was refused");
            expect(self, result.total_quantity == result.line_count, "an add was applied twice");
            expect(self,
                   result.outcome == CASKIT_CART_REPEATED ||
                       soak_claim(result.incarnation, result.line_count),
                   "an add was lost");
        }
    }
    return answered;
}

enum {
    LIMIT = 20
};

/* `remaining` cannot number the admissions: one whose record was folded sees later ones too. */
static bool take_a_place(uint64_t incarnation) {
    uint64_t place = 0;
    while (place < LIMIT && !soak_claim(incarnation, place)) {
        place++;
    }
    return place < LIMIT;
}

static bool hit_limiter(worker *self) {
    static caskit_ratelimit *limiter;
    static caskit_ratelimit_policy *policy;
    if (!limiter) {
        opened(self, caskit_ratelimit_policy_parse(&policy, "20/2d", &self->error));
        opened(self, caskit_ratelimit_open(&limiter, self->client, "soak", NULL, &self->error));
    }
    uint64_t subject = self->turn / 40;
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    if (!soak_answered(self, caskit_ratelimit_hit(limiter, policy, BYTES_OF(subject), 1, &decision,
                                                  &self->error))) {
        return false;
    }
    expect(self,
           !decision.allowed || (decision.remaining < LIMIT && take_a_place(decision.incarnation)),
           "the limit was exceeded");
    return true;
}

enum {
    TURNS_OF_A_FILTER = 1500
};

/* Neighbouring turns race to add one item. */
static bool add_to_filter(worker *self) {
    static caskit_bloom *filter;
    static uint64_t name;
    static uint64_t added[TURNS_OF_A_FILTER];
    static size_t added_count;
    if (!filter || name != self->turn / TURNS_OF_A_FILTER) {
        caskit_bloom_close(filter);
        name = self->turn / TURNS_OF_A_FILTER;
        added_count = 0;
        caskit_bloom_settings settings =
            CASKIT_BLOOM_SETTINGS(.capacity = 20000, .error_rate = 0.01);
        if (!soak_answered(self, caskit_bloom_create(&filter, self->client, BYTES_OF(name),
                                                     &settings, NULL, &self->error))) {
            return false;
        }
    }
    uint64_t item = self->turn / 2;
    caskit_bloom_answer answer;
    caskit_status status = caskit_bloom_add(filter, BYTES_OF(item), &answer, &self->error);
    if (soak_answered(self, status) && answer != CASKIT_BLOOM_UNKNOWN) {
        expect(self,
               answer != CASKIT_BLOOM_NEW || soak_claim(caskit_bloom_incarnation(filter), item),
               "an item was new twice");
        added[added_count++] = item;
        item = added[self->turn % added_count];
        status = caskit_bloom_check(filter, BYTES_OF(item), &answer, &self->error);
        expect(self, !soak_answered(self, status) || answer != CASKIT_BLOOM_ABSENT,
               "an added item was absent");
    }
    if (status == CASKIT_NOT_FOUND || status == CASKIT_STATE_LOST) {
        caskit_bloom_close(filter);
        filter = NULL;
    }
    return status == CASKIT_OK;
}

typedef struct counter_record {
    _Atomic uint64_t first_era; /* Plus 1. */
    _Atomic int64_t begun;
    _Atomic int64_t acknowledged;
} counter_record;

enum {
    TURNS_OF_A_COUNTER = 300,
    /* Enough for the longest soak, since each turn rests for a millisecond. */
    MAX_COUNTERS = 1 << 20,
};

static bool count_and_merge(worker *self) {
    static caskit_shardcounter *counters;
    if (!counters) {
        opened(self,
               caskit_shardcounter_open(&counters, self->client, "soak",
                                        &CASKIT_SHARDCOUNTER_OPTIONS(.shards = 3), &self->error));
    }
    uint64_t name = self->turn / TURNS_OF_A_COUNTER;
    counter_record *record = (counter_record *)self->shared + name;
    atomic_compare_exchange_strong(&record->first_era, &(uint64_t){0}, soak_era() + 1);
    record->begun++;
    record->acknowledged +=
        soak_answered(self, caskit_shardcounter_add(counters, BYTES_OF(name), 1, &self->error));

    int64_t least = record->acknowledged;
    caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
    caskit_status status = (self->turn % 8 ? caskit_shardcounter_get : caskit_shardcounter_merge)(
        counters, BYTES_OF(name), &total, &self->error);
    uint64_t era = soak_era();
    bool intact = era % 2 == 0 && era + 1 == record->first_era;
    expect(self, total.total <= record->begun, "an add was counted twice");
    expect(self, !intact || status != CASKIT_STATE_LOST, "a total was flagged with no loss");
    expect(self, !intact || status != CASKIT_OK || total.total >= least, "an add was lost");
    return soak_answered(self, status);
}

typedef struct lock_record {
    _Atomic int64_t held_until_us;
    _Atomic uint64_t fence;
} lock_record;

static void hold(const worker *self, const caskit_lock_lease *lease) {
    lock_record *record = self->shared;
    int64_t until_us = monotonic_us();
    until_us += (int64_t)caskit_lock_lease_remaining_ms(lease) * 1000;
    int64_t rival_until_us = atomic_exchange(&record->held_until_us, until_us);
    uint64_t last_fence = atomic_exchange(&record->fence, caskit_lock_lease_fence(lease));
    /* A process that was held up until its lease ran out has nothing to show. */
    int64_t now_us = monotonic_us();
    if (now_us < until_us) {
        expect(self, rival_until_us <= now_us, "two leases were valid at once");
        expect(self, last_fence < caskit_lock_lease_fence(lease), "a fencing token did not rise");
    }
    sleep_ms(2);
    atomic_compare_exchange_strong(&record->held_until_us, &until_us, 0);
}

static bool take_lock(worker *self, const char *family, caskit_lock_guard guard) {
    static caskit_lock *locks;
    if (!locks) {
        opened(self, caskit_lock_open(&locks, self->client, family,
                                      &CASKIT_LOCK_OPTIONS(.guard = guard, .max_lease_ms = 100),
                                      &self->error));
    }
    caskit_lock_lease *lease;
    caskit_status status = caskit_lock_acquire(
        locks, CASKIT_STR("one"), &CASKIT_LOCK_REQUEST(.wait_ms = 500), &lease, &self->error);
    if (!soak_answered(self, status) || !lease) {
        return false;
    }
    hold(self, lease);
    soak_answered(self, caskit_lock_release(lease, &self->error));
    caskit_lock_lease_free(lease);
    return true;
}

static bool take_default_lock(worker *self) {
    return take_lock(self, "default", CASKIT_LOCK_GUARD_DEFAULT);
}

static bool take_strict_lock(worker *self) {
    return take_lock(self, "strict", CASKIT_LOCK_GUARD_STRICT);
}

static bool take_ids(worker *self, const char *name, caskit_idgen_options options) {
    static caskit_idgen *ids;
    static uint64_t last_id;
    if (!ids) {
        options.max_block = 64;
        opened(self, caskit_idgen_open(&ids, self->client, name, &options, &self->error));
    }
    uint64_t batch[20];
    size_t count = sizeof batch / sizeof batch[0];
    bool answered = soak_answered(self, caskit_idgen_next_many(ids, batch, count, &self->error));
    for (size_t i = 0; i < count && batch[i] != 0; i++) {
        expect(self, batch[i] > last_id, "the IDs of one handle did not rise");
        expect(self, soak_claim((uint64_t)name[0], batch[i]), "an ID was given out twice");
        last_id = batch[i];
    }
    return answered;
}

static bool take_clock_ids(worker *self) {
    return take_ids(self, "clock", CASKIT_IDGEN_OPTIONS(.max_skew_ms = 50));
}

static caskit_status take_range(void *taken, uint64_t count, uint64_t *first, caskit_error *error) {
    *first = atomic_fetch_add((_Atomic uint64_t *)taken, count) + 1;
    return CASKIT_OK;
}

static bool take_durable_ids(worker *self) {
    return take_ids(self, "durable",
                    CASKIT_IDGEN_OPTIONS(.take_range = take_range, .range_context = self->shared));
}

const workload workloads[] = {
    {"update loop", update_value, 0},
    {"cart", fill_cart, 0},
    {"rate limiter", hit_limiter, 0},
    {"Bloom filter", add_to_filter, 0},
    {"counter", count_and_merge, MAX_COUNTERS * sizeof(counter_record)},
    {"default lock", take_default_lock, sizeof(lock_record)},
    {"strict lock", take_strict_lock, sizeof(lock_record)},
    {"clock IDs", take_clock_ids, 0},
    {"durable IDs", take_durable_ids, sizeof(uint64_t)},
};
const size_t workload_count = sizeof workloads / sizeof workloads[0];
