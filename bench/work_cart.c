/* `size` is the number of carts, which are taken in turn, and `batch` the lines of each. */
#include "work.h"

#include <caskit/cart.h>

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

/* A hash with each line's quantity and price. It keeps the totals, so that no add reads it all. */
static const char add_script[] =
    "local quantity, price = 'q:' .. ARGV[1], 'p:' .. ARGV[1]\n"
    "local old = redis.call('HMGET', KEYS[1], quantity, price, 'quantity', 'total')\n"
    "local held = old[1] or 0\n"
    "local in_cart = (old[3] or 0) + ARGV[2]\n"
    "local total = (old[4] or 0) + (held + ARGV[2]) * ARGV[3] - held * (old[2] or 0)\n"
    "redis.call('HSET', KEYS[1], quantity, held + ARGV[2], price, ARGV[3],\n"
    "           'quantity', in_cart, 'total', total)\n"
    "redis.call('PEXPIRE', KEYS[1], ARGV[4])\n"
    "return {in_cart, total}";

static uint64_t redis_add(bench_worker *worker) {
    redisAppendCommand(worker->redis, "EVALSHA %s 1 %s %s 1 %d %d", (char *)worker->handles[0],
                       next_cart(worker).text, next_sku(worker).text, PRICE, LIFETIME_MS);
    redisReply *totals = redis_next_reply(worker);
    long long quantity = (long long)expected_quantity(worker);
    EXPECT(totals->elements == 2 && totals->element[0]->integer == quantity &&
           totals->element[1]->integer == quantity * PRICE);
    freeReplyObject(totals);
    return 1;
}

static void redis_open(bench_worker *worker) {
    worker->handles[0] = redis_load(worker, add_script);
    fill_carts(worker, redis_add);
}

static const bench_side ours = {.open = open_one, .operate = add};
static const bench_side by_turns = {.open = open_two, .operate = add};
static const bench_side peer = {
    .label = "a hash, in Lua", .uses_redis = true, .open = redis_open, .operate = redis_add};

const bench_row cart_rows[] = {
    {"Cart add, 10 lines, carts that it wrote last", &ours, &peer, .size = 20, .batch = 10},
    {"Cart add, 10 lines, carts that others wrote last", &by_turns, &peer, .size = 20, .batch = 10},
    {"Cart add, 100 lines, carts that it wrote last", &ours, &peer, .size = 5, .batch = 100},
    {0},
};
