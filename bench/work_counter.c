/* `size` is the number of counters, and `batch` the fixed number of shards, or 0. */
#include "work.h"

#include <caskit/shardcounter.h>

enum {
    MAX_COUNTERS = 1000,
    BUFFERED_ADDS = 10000
};

static bench_name texts[MAX_COUNTERS];
static caskit_bytes names[MAX_COUNTERS];

static void name_counters(bench_worker *worker) {
    for (size_t i = 0; i < worker->row->size; i++) {
        texts[i] = bench_name_of(i);
        names[i] = CASKIT_STR(texts[i].text);
    }
}

static void open_counters(bench_worker *worker) {
    caskit_shardcounter *counters;
    uint64_t shards = worker->row->batch;
    MUST(caskit_shardcounter_open(
        &counters, worker->client, "likes",
        &CASKIT_SHARDCOUNTER_OPTIONS(.shards = shards, .max_shards = shards), &bench_error));
    worker->handles[0] = counters;
}

static void create(bench_worker *worker) {
    name_counters(worker);
    open_counters(worker);
    for (size_t i = 0; i < worker->row->size; i++) {
        MUST(caskit_shardcounter_grow(worker->handles[0], names[i],
                                      worker->row->batch ? worker->row->batch : 1, &bench_error));
    }
}

static uint64_t add(bench_worker *worker) {
    MUST(caskit_shardcounter_add(worker->handles[0], names[worker->turn % worker->row->size], 1,
                                 &bench_error));
    worker->effects++;
    return 1;
}

static uint64_t add_buffered(bench_worker *worker) {
    for (size_t done = 0; done < BUFFERED_ADDS; done += worker->row->size) {
        for (size_t i = 0; i < worker->row->size; i++) {
            MUST(caskit_shardcounter_add_buffered(worker->handles[0], names[i], 1, &bench_error));
        }
    }
    worker->effects += BUFFERED_ADDS;
    return BUFFERED_ADDS;
}

static void flush(bench_worker *worker) {
    MUST(caskit_shardcounter_flush(worker->handles[0], NULL, &bench_error));
}

static uint64_t add_to_each_and_flush(bench_worker *worker) {
    for (size_t i = 0; i < worker->row->size; i++) {
        MUST(caskit_shardcounter_add_buffered(worker->handles[0], names[i], 1, &bench_error));
    }
    flush(worker);
    worker->effects += worker->row->size;
    return worker->row->size;
}

static uint64_t sum_of_totals(const bench_worker *worker) {
    static caskit_shardcounter_total totals[MAX_COUNTERS];
    totals[0] = CASKIT_SHARDCOUNTER_TOTAL();
    MUST(caskit_shardcounter_get_many(worker->handles[0], names, worker->row->size, totals,
                                      &bench_error));
    int64_t sum = 0;
    for (size_t i = 0; i < worker->row->size; i++) {
        EXPECT(totals[i].status == CASKIT_OK);
        sum += totals[i].total;
    }
    return (uint64_t)sum;
}

static uint64_t get(bench_worker *worker) {
    EXPECT(sum_of_totals(worker) == 0);
    return 1;
}

static void verify(bench_worker *worker, uint64_t added) {
    EXPECT(sum_of_totals(worker) == added);
}

static uint64_t redis_add(bench_worker *worker) {
    size_t count = worker->row->size;
    redisAppendCommand(worker->redis, "INCRBY %s 1", texts[worker->turn % count].text);
    EXPECT((uint64_t)redis_next_number(worker) > worker->turn / count);
    return 1;
}

static uint64_t redis_add_to_each(bench_worker *worker) {
    for (size_t i = 0; i < worker->row->size; i++) {
        redisAppendCommand(worker->redis, "INCRBY %s 1", texts[i].text);
    }
    for (size_t i = 0; i < worker->row->size; i++) {
        EXPECT((uint64_t)redis_next_number(worker) == worker->turn + 1);
    }
    return worker->row->size;
}

static const bench_side plain = {
    .prepare = create, .open = open_counters, .operate = add, .verify = verify};
static const bench_side buffered = {.prepare = create,
                                    .open = open_counters,
                                    .operate = add_buffered,
                                    .finish = flush,
                                    .verify = verify};
static const bench_side flushing = {
    .prepare = create, .open = open_counters, .operate = add_to_each_and_flush, .verify = verify};
static const bench_side pipeline = {.label = "INCRBY, pipelined",
                                    .uses_redis = true,
                                    .prepare = name_counters,
                                    .operate = redis_add_to_each};
static const bench_side reader = {.prepare = create, .open = open_counters, .operate = get};
static const bench_side incrby = {
    .label = "INCRBY", .uses_redis = true, .prepare = name_counters, .operate = redis_add};

const bench_row counter_rows[] = {
    {"Counter add, 100 counters", &plain, &incrby, 0.85, .size = 100},
    {"Counter add, 1,000 counters", &plain, &incrby, .size = 1000},
    {"Counter add, buffered, 100 counters", &buffered, &incrby, 500, .size = 100},
    {"Counter add, buffered, 1,000 counters", &buffered, &incrby, .size = 1000},
    {"Counter flush, 1,000 counters", &flushing, &pipeline, .size = 1000},
    {"Counter flush, 1,000 counters, at 500 µs", &flushing, &pipeline, .size = 1000,
     .distant = true},
    {"Shards: 16 processes add, 1 shard, 1 server", &plain, .workers = 16, .size = 1, .batch = 1},
    {"Shards: 16 processes add, 16 shards, 1 server", &plain, .workers = 16, .size = 1,
     .batch = 16},
    {"Shards: 16 processes add, 16 shards, 3 servers", &plain, .workers = 16, .servers = 3,
     .size = 1, .batch = 16},
    {"Shards: 16 processes add, 1 shard, 3 saturated servers", &plain, .workers = 16, .servers = 3,
     .narrow = true, .size = 1, .batch = 1},
    {"Shards: 16 processes add, 16 shards, 1 saturated server", &plain, .workers = 16,
     .narrow = true, .size = 1, .batch = 16},
    {"Shards: 16 processes add, 16 shards, 3 saturated servers", &plain, .workers = 16,
     .servers = 3, .narrow = true, .size = 1, .batch = 16},
    {"Shards: get 50 totals, 1 shard each", &reader, .size = 50, .batch = 1},
    {"Shards: get 50 totals, 16 shards each", &reader, .size = 50, .batch = 16},
    {0},
};
