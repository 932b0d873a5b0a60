#include "structures.h"

#include <caskit/bloom.h>
#include <caskit/cart.h>
#include <caskit/idgen.h>
#include <caskit/lock.h>
#include <caskit/ratelimit.h>
#include <caskit/shardcounter.h>

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define BYTES_OF(variable) ((caskit_bytes){&(variable), sizeof(variable)})
#define EXPECT(condition) ((condition) ? (void)0 : give_up(__LINE__, #condition))
#define MUST(call) EXPECT((call) == CASKIT_OK)

enum {
    WIDE_LIMIT = 1000000,
    ID_RANGE = 1000000,
};

static caskit_error error;

static _Noreturn void give_up(int line, const char *condition) {
    fprintf(stderr, "%s:%d: not true: %s (last error: %s)\n", __FILE__, line, condition,
            error.message);
    _exit(1);
}

static bool was_lost(const visit *at, const char *prefix) {
    char line[64];
    snprintf(line, sizeof line, "ck::%s:%s\n", prefix, at->name);
    return strstr(at->lost_keys, line) != NULL;
}

static uint64_t writes_of(const visit *at) {
    return at->tally->writes[at->index];
}

static caskit_status add_one(void *context, const caskit_value *current, caskit_change *change) {
    uint64_t *count = context;
    *count = 0;
    memcpy(count, current->bytes.data, current->bytes.size == sizeof *count ? sizeof *count : 0);
    ++*count;
    caskit_change_write(change, BYTES_OF(*count), 0);
    return CASKIT_OK;
}

static uint64_t raise_value(const visit *at) {
    static caskit_values *values;
    if (!values) {
        MUST(caskit_values_open(&values, at->client, "load", NULL, &error));
    }
    uint64_t count;
    MUST(caskit_update(values, CASKIT_STR(at->name), add_one, &count, NULL, &error));
    return count;
}

static void update_value(const visit *at) {
    raise_value(at);
}

static bool check_value(const visit *at) {
    bool is_lost = was_lost(at, "value:load");
    EXPECT(raise_value(at) == 1 + (is_lost ? 0 : writes_of(at)));
    return is_lost;
}

static caskit_shardcounter *counters_of(const visit *at) {
    static caskit_shardcounter *counters;
    if (!counters) {
        MUST(caskit_shardcounter_open(&counters, at->client, "load",
                                      &CASKIT_SHARDCOUNTER_OPTIONS(.shards = 3), &error));
    }
    return counters;
}

static void count_and_merge(const visit *at) {
    uint64_t least = writes_of(at) + 1;
    MUST(caskit_shardcounter_add(counters_of(at), CASKIT_STR(at->name), 1, &error));
    caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
    if (at->turn % 5 == 0) {
        MUST(caskit_shardcounter_merge(counters_of(at), CASKIT_STR(at->name), &total, &error));
        EXPECT(total.total >= (int64_t)least);
    }
}

static bool check_counter(const visit *at) {
    caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
    caskit_status status =
        caskit_shardcounter_get(counters_of(at), CASKIT_STR(at->name), &total, &error);
    EXPECT(status == CASKIT_OK ? total.total == (int64_t)writes_of(at)
                               : status == CASKIT_STATE_LOST || status == CASKIT_NOT_FOUND);
    return status != CASKIT_OK;
}

/* The wide limit is never reached, so it counts every hit. The tight one admits one. */
static caskit_ratelimit_decision hit(const visit *at, bool is_wide) {
    static caskit_ratelimit *limiters[2];
    static caskit_ratelimit_policy *policies[2];
    if (!limiters[is_wide]) {
        MUST(caskit_ratelimit_policy_new(&policies[is_wide], &error));
        MUST(caskit_ratelimit_policy_add(policies[is_wide], "day", is_wide ? WIDE_LIMIT : 1,
                                         86400000, &error));
        MUST(caskit_ratelimit_open(&limiters[is_wide], at->client, is_wide ? "wide" : "tight",
                                   &CASKIT_RATELIMIT_OPTIONS(.journal = is_wide), &error));
    }
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    MUST(caskit_ratelimit_hit(limiters[is_wide], policies[is_wide], CASKIT_STR(at->name), 1,
                              &decision, &error));
    return decision;
}

static void hit_limiters(const visit *at) {
    EXPECT(hit(at, true).allowed);
    at->tally->marks[at->index] += hit(at, false).allowed;
}

static bool check_limits(const visit *at) {
    bool is_lost = was_lost(at, "limit:wide");
    EXPECT(hit(at, true).remaining == WIDE_LIMIT - 1 - (is_lost ? 0 : writes_of(at)));
    EXPECT(at->tally->marks[at->index] == 1);
    EXPECT(hit(at, false).allowed == was_lost(at, "limit:tight"));
    return is_lost;
}

static caskit_bloom *filter_of(const visit *at) {
    static caskit_bloom *filter;
    if (!filter) {
        MUST(caskit_bloom_create(&filter, at->client, CASKIT_STR("load"),
                                 &CASKIT_BLOOM_SETTINGS(.capacity = 200000, .error_rate = 0.001),
                                 NULL, &error));
    }
    return filter;
}

static void add_to_filter(const visit *at) {
    caskit_bloom_answer answer;
    MUST(caskit_bloom_add(filter_of(at), BYTES_OF(at->turn), &answer, &error));
    EXPECT(answer == CASKIT_BLOOM_NEW);
}

static bool check_filter(const visit *at) {
    bool any_unknown = false;
    for (uint64_t item = at->index; item < at->tally->turns_done; item += NAME_COUNT) {
        caskit_bloom_answer answer;
        MUST(caskit_bloom_check(filter_of(at), BYTES_OF(item), &answer, &error));
        EXPECT(answer != CASKIT_BLOOM_ABSENT);
        any_unknown |= answer == CASKIT_BLOOM_UNKNOWN;
    }
    return any_unknown;
}

static caskit_cart *carts_of(const visit *at) {
    static caskit_cart *carts;
    if (!carts) {
        MUST(caskit_cart_open(&carts, at->client, "load", NULL, &error));
    }
    return carts;
}

static void add_to_cart(const visit *at) {
    uint64_t sku = at->turn % 5;
    caskit_cart_result result = CASKIT_CART_RESULT();
    MUST(caskit_cart_add(carts_of(at), CASKIT_STR(at->name), BYTES_OF(sku), 1, 0, NULL, &result,
                         &error));
    EXPECT(result.done);
}

static bool check_cart(const visit *at) {
    bool is_lost = was_lost(at, "cart:load");
    caskit_cart_result cart = CASKIT_CART_RESULT();
    EXPECT(caskit_cart_read(carts_of(at), CASKIT_STR(at->name), &cart, &error) ==
           (is_lost ? CASKIT_NOT_FOUND : CASKIT_OK));
    EXPECT(cart.total_quantity == (is_lost ? 0 : writes_of(at)));
    caskit_cart_lines_free(cart.lines);
    return is_lost;
}

static caskit_lock *locks_of(const visit *at) {
    static caskit_lock *locks;
    if (!locks) {
        MUST(caskit_lock_open(&locks, at->client, "load",
                              &CASKIT_LOCK_OPTIONS(.guard = CASKIT_LOCK_GUARD_OFF), &error));
    }
    return locks;
}

/* A process keeps a lock until its next turn at that name, so that locks move while they are held,
 * and the other process keeps trying for them. The mark is twice the last token, plus 1 if held. */
static void take_or_release(const visit *at) {
    static caskit_lock_lease *leases[NAME_COUNT];
    caskit_lock_lease **lease = &leases[at->index];
    _Atomic uint64_t *mark = &at->tally->marks[at->index];
    if (*lease) {
        --*mark;
        MUST(caskit_lock_release(*lease, &error));
        caskit_lock_lease_free(*lease);
    }
    MUST(caskit_lock_acquire(locks_of(at), CASKIT_STR(at->name),
                             &CASKIT_LOCK_REQUEST(.lease_ms = 3600000), lease, &error));
    if (*lease) {
        uint64_t fence = caskit_lock_lease_fence(*lease);
        uint64_t last = atomic_exchange(mark, 2 * fence + 1);
        EXPECT(last % 2 == 0 && last / 2 < fence);
    }
}

static bool check_lock(const visit *at) {
    bool is_lost = was_lost(at, "lock:load");
    caskit_lock_info info = CASKIT_LOCK_INFO();
    MUST(caskit_lock_inspect(locks_of(at), CASKIT_STR(at->name), &info, &error));
    EXPECT(info.state == (is_lost ? CASKIT_LOCK_ABSENT : CASKIT_LOCK_HELD));
    EXPECT(is_lost || info.fence == at->tally->marks[at->index] / 2);
    return is_lost;
}

static caskit_status take_range(void *taken, uint64_t count, uint64_t *first, caskit_error *cause) {
    *first = atomic_fetch_add((_Atomic uint64_t *)taken, count) + 1;
    return CASKIT_OK;
}

/* Odd names have the durable guard, and even ones the clock's. Each ID takes a write. */
static caskit_idgen *generator_of(const visit *at) {
    static caskit_idgen *generators[NAME_COUNT];
    caskit_idgen_options options =
        at->index % 2 ? CASKIT_IDGEN_OPTIONS(.take_range = take_range, .range_size = ID_RANGE,
                                             .range_context = &at->tally->marks[at->index])
                      : CASKIT_IDGEN_OPTIONS(.max_skew_ms = 2);
    options.max_block = 1;
    if (!generators[at->index]) {
        MUST(caskit_idgen_open(&generators[at->index], at->client, at->name, &options, &error));
    }
    return generators[at->index];
}

static void take_id(const visit *at) {
    uint64_t id;
    MUST(caskit_idgen_next(generator_of(at), &id, &error));
    at->tally->by_turn[at->turn] = id;
}

static bool check_ids(const visit *at) {
    bool is_lost = was_lost(at, "id");
    EXPECT(caskit_idgen_inspect(generator_of(at), &CASKIT_IDGEN_INFO(), &error) ==
           (is_lost ? CASKIT_NOT_FOUND : CASKIT_OK));
    uint64_t next;
    MUST(caskit_idgen_next(generator_of(at), &next, &error));
    const _Atomic uint64_t *ids = at->tally->by_turn;
    for (size_t turn = at->index; turn < at->tally->turns_done; turn += NAME_COUNT) {
        EXPECT(ids[turn] < next);
        for (size_t earlier = at->index; earlier < turn; earlier += NAME_COUNT) {
            EXPECT(ids[earlier] != ids[turn]);
        }
    }
    return is_lost;
}

const structure structures[STRUCTURE_COUNT] = {
    {update_value, check_value},   {count_and_merge, check_counter}, {hit_limiters, check_limits},
    {add_to_filter, check_filter}, {add_to_cart, check_cart},        {take_or_release, check_lock},
    {take_id, check_ids},
};
