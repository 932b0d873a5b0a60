/* `size` is the number of carts, which are taken in turn, and `batch` the lines of each. */
#include "work.h"

#include <caskit/cart.h>

#include <stdlib.h>
#include <string.h>

enum {
    PRICE = 1999,
    LIFETIME_MS = 86400000
};

static bench_name next_cart(const bench_worker *worker) {
    return bench_name_of(worker->turn % worker->row->size);
}

static bench_name next_sku(const bench_worker *worker) {
    return bench_name_of(worker->turn / worker->row->size % worker->row->batch);
}

/* What the cart holds once this turn's add is in it. */
static uint64_t expected_quantity(const bench_worker *worker) {
    return worker->turn / worker->row->size + 1;
}

static void fill_carts(bench_worker *worker, uint64_t (*operate)(bench_worker *)) {
    for (; worker->turn < worker->row->size * worker->row->batch; worker->turn++) {
        operate(worker);
    }
}

static uint64_t add(bench_worker *worker) {
    caskit_cart_result result = CASKIT_CART_RESULT();
    caskit_cart *carts = worker->handles[worker->other_client && expected_quantity(worker) % 2];
    MUST(caskit_cart_add(carts, CASKIT_STR(next_cart(worker).text),
                         CASKIT_STR(next_sku(worker).text), 1, PRICE, NULL, &result, &bench_error));
    EXPECT(result.total_quantity == expected_quantity(worker));
    return 1;
}

static caskit_cart *new_family(caskit_client *client) {
    caskit_cart *carts;
    MUST(caskit_cart_open(&carts, client, "shop", &CASKIT_CART_OPTIONS(.lifetime_ms = LIFETIME_MS),
                          &bench_error));
    return carts;
}

static void open_one(bench_worker *worker) {
    worker->handles[0] = new_family(worker->client);
    fill_carts(worker, add);
}

static void open_two(bench_worker *worker) {
    worker->other_client = bench_client(worker);
    worker->handles[1] = new_family(worker->other_client);
    open_one(worker);
}

/* A hash of SKU to "quantity@price", read whole to get the same totals. Two waits. */
static uint64_t redis_add(bench_worker *worker) {
    bench_name cart = next_cart(worker);
    bench_name sku = next_sku(worker);
    redisAppendCommand(worker->redis, "WATCH %s", cart.text);
    redisAppendCommand(worker->redis, "HGETALL %s", cart.text);
    redis_next_number(worker);
    redisReply *lines = redis_next_reply(worker);
    unsigned long long total = 1;
    unsigned long long quantity = 1;
    for (size_t i = 0; i < lines->elements; i += 2) {
        unsigned long long held = strtoull(lines->element[i + 1]->str, NULL, 10);
        total += held;
        quantity += strcmp(lines->element[i]->str, sku.text) == 0 ? held : 0;
    }
    freeReplyObject(lines);
    EXPECT(total == expected_quantity(worker));
    redisAppendCommand(worker->redis, "MULTI");
    redisAppendCommand(worker->redis, "HSET %s %s %llu@%d", cart.text, sku.text, quantity, PRICE);
    redisAppendCommand(worker->redis, "PEXPIRE %s %d", cart.text, LIFETIME_MS);
    redisAppendCommand(worker->redis, "EXEC");
    for (int replies = 0; replies < 4; replies++) {
        redis_next_number(worker);
    }
    return 1;
}

static void redis_open(bench_worker *worker) {
    fill_carts(worker, redis_add);
}

static const bench_side ours = {.open = open_one, .operate = add};
static const bench_side by_turns = {.open = open_two, .operate = add};
static const bench_side peer = {
    .label = "WATCH, read, MULTI", .uses_redis = true, .open = redis_open, .operate = redis_add};

const bench_row cart_rows[] = {
    {"Cart add, 10 lines, carts that it wrote last", &ours, &peer, 1, .size = 20, .batch = 10},
    {"Cart add, 10 lines, carts that others wrote last", &by_turns, &peer, 1, .size = 20,
     .batch = 10},
    {"Cart add, 100 lines", &ours, &peer, .size = 20, .batch = 100},
    {0},
};
