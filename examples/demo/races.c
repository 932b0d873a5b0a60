#include "demo.h"

#include <caskit/bloom.h>
#include <caskit/cart.h>
#include <caskit/idgen.h>
#include <caskit/lock.h>
#include <caskit/ratelimit.h>
#include <caskit/shardcounter.h>

#include <sched.h>
#include <stdlib.h>

enum {
    CALLS = 500,
    ALL_CALLS = PROCESSES * CALLS,
    LIMIT = 1000,
    ITEMS = 2000,
    TURNS = 100,
    ALL_TURNS = PROCESSES * TURNS,
    IDS = MAX_NOTES / PROCESSES,
};

static void add_to_cart(const arena *shared, size_t process) {
    (void)process;
    caskit_cart *carts;
    must(caskit_cart_open(&carts, shared->client, "shop", NULL, &demo_error));
    for (int i = 0; i < CALLS; i++) {
        must(caskit_cart_add(carts, CASKIT_STR("cart"), CASKIT_STR("tea"), 1, 450, NULL,
                             &CASKIT_CART_RESULT(), &demo_error));
    }
    caskit_cart_close(carts);
}

static uint64_t count_cart(const arena *shared) {
    caskit_cart *carts;
    caskit_cart_result cart = CASKIT_CART_RESULT();
    must(caskit_cart_open(&carts, shared->client, "shop", NULL, &demo_error));
    must(caskit_cart_read(carts, CASKIT_STR("cart"), &cart, &demo_error));
    caskit_cart_lines_free(cart.lines);
    caskit_cart_close(carts);
    return cart.total_quantity;
}

const race cart_race = {
    .title = "Cart: items", .expected = ALL_CALLS, .run = add_to_cart, .count = count_cart};

static void hit_limiter(const arena *shared, size_t process) {
    (void)process;
    caskit_ratelimit *api;
    caskit_ratelimit_policy *policy;
    must(caskit_ratelimit_open(&api, shared->client, "api", NULL, &demo_error));
    must(caskit_ratelimit_policy_new(&policy, &demo_error));
    must(caskit_ratelimit_policy_add(policy, "hour", LIMIT, 3600000, &demo_error));
    for (int i = 0; i < CALLS; i++) {
        caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
        must(caskit_ratelimit_hit(api, policy, CASKIT_STR("user"), 1, &decision, &demo_error));
        shared->board->score += decision.allowed;
    }
    caskit_ratelimit_policy_free(policy);
    caskit_ratelimit_close(api);
}

const race limiter_race = {.title = "Rate limiter: allowed of 4000 calls at 1000/1h",
                           .expected = LIMIT,
                           .run = hit_limiter};

static void add_to_filter(const arena *shared, size_t process) {
    (void)process;
    caskit_bloom *filter;
    must(caskit_bloom_create(&filter, shared->client, CASKIT_STR("seen"),
                             &CASKIT_BLOOM_SETTINGS(.capacity = ITEMS, .error_rate = 1e-9), NULL,
                             &demo_error));
    for (uint32_t item = 0; item < ITEMS; item++) {
        caskit_bloom_answer answer;
        must(caskit_bloom_add(filter, (caskit_bytes){&item, sizeof item}, &answer, &demo_error));
        shared->board->score += answer == CASKIT_BLOOM_NEW;
    }
    caskit_bloom_close(filter);
}

const race bloom_race = {.title = "Bloom filter: \"new\" when all add the same items",
                         .expected = ITEMS,
                         .run = add_to_filter};

static void add_and_merge(const arena *shared, size_t process) {
    (void)process;
    caskit_shardcounter *likes;
    must(caskit_shardcounter_open(&likes, shared->client, "likes",
                                  &CASKIT_SHARDCOUNTER_OPTIONS(.shards = 4), &demo_error));
    for (int i = 0; i < CALLS; i++) {
        must(caskit_shardcounter_add(likes, CASKIT_STR("post"), 1, &demo_error));
        if (i % 50 == 0) {
            must(caskit_shardcounter_merge(likes, CASKIT_STR("post"), &CASKIT_SHARDCOUNTER_TOTAL(),
                                           &demo_error));
        }
    }
    must(caskit_shardcounter_close(likes, &demo_error));
}

static uint64_t count_likes(const arena *shared) {
    caskit_shardcounter *likes;
    caskit_shardcounter_total total = CASKIT_SHARDCOUNTER_TOTAL();
    must(caskit_shardcounter_open(&likes, shared->client, "likes", NULL, &demo_error));
    must(caskit_shardcounter_merge(likes, CASKIT_STR("post"), &total, &demo_error));
    must(caskit_shardcounter_close(likes, &demo_error));
    return (uint64_t)total.total;
}

const race counter_race = {.title = "Sharded counter: total amid rival merges",
                           .expected = ALL_CALLS,
                           .run = add_and_merge,
                           .count = count_likes};

/* Two holders at once would lose one of their increments. */
static void increment_under_lock(const arena *shared, size_t process) {
    (void)process;
    caskit_lock *locks;
    /* The demo's memcached has just started, so a default lock would first wait for a lease. */
    must(caskit_lock_open(&locks, shared->client, "jobs",
                          &CASKIT_LOCK_OPTIONS(.guard = CASKIT_LOCK_GUARD_OFF), &demo_error));
    for (int i = 0; i < TURNS; i++) {
        caskit_lock_lease *lease;
        must(caskit_lock_acquire(locks, CASKIT_STR("job"), &CASKIT_LOCK_REQUEST(.wait_ms = 20000),
                                 &lease, &demo_error));
        if (lease) {
            uint64_t before = shared->board->score;
            sched_yield();
            shared->board->score = before + 1;
            must(caskit_lock_release(lease, &demo_error));
        }
        caskit_lock_lease_free(lease);
    }
    caskit_lock_close(locks);
}

const race lock_race = {.title = "Lease lock: read-then-write increments under it",
                        .expected = ALL_TURNS,
                        .run = increment_under_lock};

static void take_ids(const arena *shared, size_t process) {
    caskit_idgen *ids;
    must(caskit_idgen_open(&ids, shared->client, "orders", NULL, &demo_error));
    for (size_t i = 0; i < IDS; i++) {
        must(caskit_idgen_next(ids, &shared->board->notes[process * IDS + i], &demo_error));
    }
    caskit_idgen_close(ids);
}

static int compare_ids(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static uint64_t count_different_ids(const arena *shared) {
    uint64_t *ids = shared->board->notes;
    qsort(ids, MAX_NOTES, sizeof *ids, compare_ids);
    uint64_t different = ids[0] != 0;
    for (size_t i = 1; i < MAX_NOTES; i++) {
        different += ids[i] != ids[i - 1];
    }
    return different;
}

const race id_race = {.title = "ID generator: different IDs",
                      .expected = MAX_NOTES,
                      .run = take_ids,
                      .count = count_different_ids};
