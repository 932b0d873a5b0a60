/*
 * Both sides reserve blocks of `batch` IDs. They are handed out one at a time, and timed in
 * thousands. `effects` is the last one.
 */
#include "work.h"

#include <caskit/idgen.h>

#include <inttypes.h>
#include <stdatomic.h>

enum {
    IDS_PER_TURN = 1000,
    DEFAULT_BLOCK = 4194304,
};

static uint64_t take_ids(bench_worker *worker) {
    for (size_t i = 0; i < IDS_PER_TURN; i++) {
        uint64_t id;
        MUST(caskit_idgen_next(worker->handles[0], &id, &bench_error));
        EXPECT(id > worker->effects);
        worker->effects = id;
    }
    return IDS_PER_TURN;
}

/* A new name gives no ID for `max_skew_ms`, which is short here since there is one clock. */
static void open_generator(bench_worker *worker) {
    caskit_idgen *ids;
    MUST(caskit_idgen_open(
        &ids, worker->client, "ids",
        &CASKIT_IDGEN_OPTIONS(.max_block = worker->row->batch, .max_skew_ms = 50), &bench_error));
    worker->handles[0] = ids;
    MUST(caskit_idgen_next(ids, &worker->effects, &bench_error));
}

/* Atomic, since a caskit handle can be shared by threads too. */
static _Atomic uint64_t last_taken;
static uint64_t last_of_block;

static uint64_t redis_next_id(const bench_worker *worker) {
    uint64_t id = ++last_taken;
    if (id > last_of_block) {
        redisAppendCommand(worker->redis, "INCRBY ids %" PRIu64, (uint64_t)worker->row->batch);
        last_of_block = (uint64_t)redis_next_number(worker);
        last_taken = id = last_of_block - worker->row->batch + 1;
    }
    return id;
}

static uint64_t redis_take_ids(bench_worker *worker) {
    for (size_t i = 0; i < IDS_PER_TURN; i++) {
        uint64_t id = redis_next_id(worker);
        EXPECT(id > worker->effects);
        worker->effects = id;
    }
    return IDS_PER_TURN;
}

static const bench_side ours = {.open = open_generator, .operate = take_ids};
static const bench_side peer = {
    .label = "INCRBY of a block", .uses_redis = true, .operate = redis_take_ids};

const bench_row id_rows[] = {
    {"Next ID, blocks of 1,000", &ours, &peer, .batch = 1000},
    {"Next ID, blocks of 1,000, 10 processes", &ours, &peer, .workers = 10, .batch = 1000},
    {"Next ID, blocks of 4 million", &ours, &peer, .batch = DEFAULT_BLOCK},
    {0},
};
