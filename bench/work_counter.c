/* `size` is the number of counters, and `batch` the fixed number of shards, or 0. */
#include "work.h"

#include <caskit/shardcounter_sync.h>

#include <stdlib.h>

enum {
    MAX_COUNTERS = 1000,
    BUFFERED_ADDS = 10000
};

static bench_name texts[MAX_COUNTERS];
static caskit_bytes names[MAX_COUNTERS];

static void name_range(uint64_t first, size_t count) {
    for (size_t i = 0; i < count; i++) {
        texts[i] = bench_name_of(first + i);
        names[i] = CASKIT_STR(texts[i].text);
    }
}

static void name_counters(bench_worker *worker) {
    name_range(0, worker->row->size);
}

static void open_handle(bench_worker *worker) {
    caskit_shardcounter *counters;
    uint64_t shards = worker->row->batch;
    MUST(caskit_shardcounter_open(
        &counters, worker->client, "likes",
        &CASKIT_SHARDCOUNTER_OPTIONS(.shards = shards, .max_shards = shards), &bench_error));
    worker->handles[0] = counters;
}

static void open_counters(bench_worker *worker) {
    name_counters(worker);
    open_handle(worker);
}

static void buffer_for_each(const bench_worker *worker, int64_t delta) {
    for (size_t i = 0; i < worker->row->size; i++) {
        MUST(caskit_shardcounter_add_buffered(worker->handles[0], names[i], delta, &bench_error));
    }
}

static void flush(bench_worker *worker) {
    MUST(caskit_shardcounter_flush(worker->handles[0], NULL, &bench_error));
}

static void create(bench_worker *worker) {
    open_counters(worker);
    for (int64_t delta = 1; delta >= -1; delta -= 2) {
        buffer_for_each(worker, delta);
        flush(worker);
    }
}

static caskit_status load_no_rows(void *context, const caskit_bytes *wanted, size_t count,
                                  caskit_shardcounter_rows *rows, caskit_error *error) {
    (void)context, (void)wanted, (void)count, (void)rows, (void)error;
    return CASKIT_OK;
}

static caskit_status read_no_cursor(void *context, caskit_shardcounter_rows *rows,
                                    caskit_error *error) {
    (void)context, (void)rows, (void)error;
    return CASKIT_OK;
}

static caskit_status commit_nothing(void *context, const char *old_cursor, const char *new_cursor,
                                    caskit_shardcounter_change *const *changes, size_t count,
                                    caskit_error *error) {
    (void)context, (void)old_cursor, (void)new_cursor, (void)changes, (void)count, (void)error;
    return CASKIT_OK;
}

static const caskit_shardcounter_database empty_table = {.struct_size = sizeof empty_table,
                                                         .load = load_no_rows,
                                                         .list = load_no_rows,
                                                         .read_cursor = read_no_cursor,
                                                         .commit = commit_nothing,
                                                         .only_updates = 1};

/* One step makes the change feed, after which the writers announce their adds with no option. */
static void create_and_sync(bench_worker *worker) {
    create(worker);
    MUST(caskit_shardcounter_sync(worker->handles[0], &empty_table, NULL, NULL, &bench_error));
}

static void skip_sleep(void *context, int64_t duration_us) {
    (void)context, (void)duration_us;
}

/* An init waits for other clients to notice it, and there are none yet. */
static void create_in_cluster(bench_worker *worker) {
    caskit_client *client;
    MUST(caskit_client_new(
        &client, &CASKIT_CLIENT_OPTIONS(.servers = worker->servers, .sleep_us = skip_sleep),
        &bench_error));
    MUST(caskit_cluster_init(client, &bench_error));
    caskit_client_free(client);
    create(worker);
}

static void create_with_all_shards(bench_worker *worker) {
    open_counters(worker);
    for (size_t i = 0; i < worker->row->size; i++) {
        MUST(caskit_shardcounter_grow(worker->handles[0], names[i], worker->row->batch,
                                      &bench_error));
    }
}

/* A row with no counters of its own makes a new one at each turn. */
static bench_name next_counter(const bench_worker *worker) {
    size_t count = worker->row->size;
    return count ? texts[bench_pick(worker, count)] : bench_name_of(worker->turn);
}

static uint64_t add(bench_worker *worker) {
    MUST(caskit_shardcounter_add(worker->handles[0], CASKIT_STR(next_counter(worker).text), 1,
                                 &bench_error));
    worker->effects++;
    return 1;
}

static uint64_t add_buffered(bench_worker *worker) {
    for (size_t done = 0; done < BUFFERED_ADDS; done += worker->row->size) {
        buffer_for_each(worker, 1);
    }
    worker->effects += BUFFERED_ADDS;
    return BUFFERED_ADDS;
}

static uint64_t add_to_each_and_flush(bench_worker *worker) {
    buffer_for_each(worker, 1);
    flush(worker);
    worker->effects += worker->row->size;
    return worker->row->size;
}

/* A handle checks its counters unless it has flushed them within the last second. */
static uint64_t flush_from_a_new_handle(bench_worker *worker) {
    MUST(caskit_shardcounter_close(worker->handles[0], &bench_error));
    open_handle(worker);
    return add_to_each_and_flush(worker);
}

static uint64_t sum_of_totals(const bench_worker *worker, size_t count) {
    static caskit_shardcounter_total totals[MAX_COUNTERS];
    totals[0] = CASKIT_SHARDCOUNTER_TOTAL();
    MUST(caskit_shardcounter_get_many(worker->handles[0], names, count, totals, &bench_error));
    int64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        EXPECT(totals[i].status == CASKIT_OK);
        sum += totals[i].total;
    }
    return (uint64_t)sum;
}

static uint64_t get(bench_worker *worker) {
    EXPECT(sum_of_totals(worker, worker->row->size) == 0);
    return 1;
}

static uint64_t get_missing(bench_worker *worker) {
    static caskit_shardcounter_total totals[MAX_COUNTERS];
    totals[0] = CASKIT_SHARDCOUNTER_TOTAL();
    size_t count = worker->row->size;
    MUST(caskit_shardcounter_get_many(worker->handles[0], names, count, totals, &bench_error));
    EXPECT(totals[count - 1].status == CASKIT_NOT_FOUND);
    return 1;
}

static uint64_t get_or_load(bench_worker *worker) {
    static caskit_shardcounter_total totals[MAX_COUNTERS];
    totals[0] = CASKIT_SHARDCOUNTER_TOTAL();
    size_t count = worker->row->size;
    MUST(caskit_shardcounter_get_or_load(worker->handles[0], &empty_table, names, count, totals,
                                         &bench_error));
    EXPECT(totals[count - 1].status == CASKIT_OK && totals[count - 1].total == 0);
    return 1;
}

static void verify(bench_worker *worker, uint64_t added) {
    EXPECT(sum_of_totals(worker, worker->row->size) == added);
}

static void verify_new_counters(bench_worker *worker, uint64_t added) {
    for (uint64_t first = 0; first < added; first += MAX_COUNTERS) {
        size_t count = added - first < MAX_COUNTERS ? added - first : MAX_COUNTERS;
        name_range(first, count);
        EXPECT(sum_of_totals(worker, count) == count);
    }
}

static uint64_t redis_add(bench_worker *worker) {
    redisAppendCommand(worker->redis, "INCRBY %s 1", next_counter(worker).text);
    long long total = redis_next_number(worker);
    EXPECT(worker->row->size ? total > 0 : total == 1);
    worker->effects++;
    return 1;
}

static void redis_add_to_each(const bench_worker *worker, const char *delta, uint64_t total) {
    for (size_t i = 0; i < worker->row->size; i++) {
        redisAppendCommandArgv(worker->redis, 3, (const char *[]){"INCRBY", texts[i].text, delta},
                               NULL);
    }
    for (size_t i = 0; i < worker->row->size; i++) {
        EXPECT((uint64_t)redis_next_number(worker) == total);
    }
}

static void redis_create(bench_worker *worker) {
    name_counters(worker);
    redis_add_to_each(worker, "0", 0);
}

static uint64_t redis_flush(bench_worker *worker) {
    redis_add_to_each(worker, "1", worker->turn + 1);
    return worker->row->size;
}

static uint64_t redis_sum_of_totals(const bench_worker *worker) {
    static const char *words[1 + MAX_COUNTERS] = {"MGET"};
    for (size_t i = 0; i < worker->row->size; i++) {
        words[1 + i] = texts[i].text;
    }
    redisAppendCommandArgv(worker->redis, 1 + (int)worker->row->size, words, NULL);
    redisReply *totals = redis_next_reply(worker);
    EXPECT(totals->elements == worker->row->size);
    uint64_t sum = 0;
    for (size_t i = 0; i < totals->elements; i++) {
        sum += totals->element[i]->str ? strtoull(totals->element[i]->str, NULL, 10) : 0;
    }
    freeReplyObject(totals);
    return sum;
}

static uint64_t redis_get(bench_worker *worker) {
    EXPECT(redis_sum_of_totals(worker) == 0);
    return 1;
}

static void redis_verify(bench_worker *worker, uint64_t added) {
    EXPECT(redis_sum_of_totals(worker) == added);
}

#define OURS .prepare = create, .open = open_counters
#define SHARDED .prepare = create_with_all_shards, .open = open_counters
#define REDIS .uses_redis = true, .prepare = redis_create, .open = name_counters

static const bench_side plain = {.label = "no buffer", OURS, .operate = add, .verify = verify};
static const bench_side creating = {
    .open = open_counters, .operate = add, .verify = verify_new_counters};
static const bench_side buffered = {OURS, .operate = add_buffered, .finish = flush,
                                    .verify = verify};
static const bench_side flushing = {OURS, .operate = add_to_each_and_flush, .verify = verify};
static const bench_side flushing_once = {OURS, .operate = flush_from_a_new_handle,
                                         .verify = verify};
static const bench_side clustered = {
    .prepare = create_in_cluster, .open = open_counters, .operate = add, .verify = verify};
static const bench_side unclustered = {
    .label = "no record", OURS, .operate = add, .verify = verify};
static const bench_side sharded = {SHARDED, .operate = add, .verify = verify};
static const bench_side reader = {SHARDED, .operate = get};
static const bench_side tracked = {
    .prepare = create_and_sync, .open = open_counters, .operate = add, .verify = verify};
static const bench_side missing = {.open = open_counters, .operate = get_missing};
static const bench_side loading = {.open = open_counters, .operate = get_or_load};
static const bench_side missing_mget = {
    .label = "MGET", .uses_redis = true, .open = name_counters, .operate = redis_get};
static const bench_side incrby = {
    .label = "INCRBY", REDIS, .operate = redis_add, .verify = redis_verify};
static const bench_side first_incrby = {.label = "INCRBY", REDIS, .operate = redis_add};
static const bench_side pipeline = {.label = "INCRBY, pipelined", REDIS, .operate = redis_flush};
static const bench_side mget = {.label = "MGET", REDIS, .operate = redis_get};

#define HOT_COUNTER .table = SHARDS, .workers = 16, .size = 1
#define THREE_MEMBERS .table = IN_A_CLUSTER, .servers = 3, .size = 100

const bench_row counter_rows[] = {
    {"Counter add, 1 process", &plain, &incrby, {0.85}, .size = 100},
    {"Counter add, 16 processes", &plain, &incrby, {0.9}, .workers = 16, .size = 100},
    {"Counter flush, 1,000 counters", &flushing, &pipeline, {0.8, 0.8}, .size = 1000},
    {"Counter flush, 1,000 counters, a new handle each time",
     &flushing_once,
     &pipeline,
     {0.4},
     .size = 1000},
    {"Counter, first add to a new one", &creating, &first_incrby, {[DISTANT] = 0.45}, .size = 0},
    {"Counter read, 50 totals", &reader, &mget, {0.7}, .size = 50, .batch = 1, .reads_only = true},
    {"Counter read, 50 posts with no likes, given the table",
     &loading,
     &missing_mget,
     {0.6},
     .size = 50},
    {"Counter read, 50 posts with no likes, without it",
     &missing,
     &missing_mget,
     {0.6},
     .size = 50},
    {"Counter add, in a family that is synced", &tracked, &incrby, {0.85, 0.85}, .size = 100},
    {"Counter add, buffered, 100 counters", &buffered, &plain, .table = AGAINST_PLAIN_CALL,
     .size = 100},
    {"16 processes add, 1 shard, 1 server", &sharded, HOT_COUNTER, .batch = 1},
    {"16 processes add, 16 shards, 1 server", &sharded, HOT_COUNTER, .batch = 16},
    {"16 processes add, 16 shards, 3 servers", &sharded, HOT_COUNTER, .servers = 3, .batch = 16},
    {"16 processes add, 1 shard, 3 saturated servers", &sharded, HOT_COUNTER, .servers = 3,
     .narrow = true, .batch = 1},
    {"16 processes add, 16 shards, 1 saturated server", &sharded, HOT_COUNTER, .narrow = true,
     .batch = 16},
    {"16 processes add, 16 shards, 3 saturated servers", &sharded, HOT_COUNTER, .servers = 3,
     .narrow = true, .batch = 16},
    {"Read 50 totals, 16 shards each", &reader, .table = SHARDS, .size = 50, .batch = 16,
     .reads_only = true},
    {"Cluster of 3, counter add, 1 process", &clustered, &unclustered, {0.97}, THREE_MEMBERS},
    {"Cluster of 3, counter add, 16 processes",
     &clustered,
     &unclustered,
     {0.97},
     .workers = 16,
     THREE_MEMBERS},
    {0},
};
