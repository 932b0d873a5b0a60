/* `size` is the capacity at an error rate of 1%, and `batch` the items of one call. */
#include "work.h"

#include <caskit/bloom.h>

#include <inttypes.h>
#include <string.h>

enum {
    MAX_BATCH = 100000,
    /* Checks ask by turns for one of these and for one that was never added. */
    STORED_ITEMS = 500000,
};

#define NEVER_ADDED (UINT64_C(1) << 40)

static uint64_t numbers[MAX_BATCH];
static caskit_bytes items[MAX_BATCH];
static caskit_bloom_answer answers[MAX_BATCH];

static void choose_new_items(uint64_t first, size_t count) {
    for (size_t i = 0; i < count; i++) {
        numbers[i] = first + i;
        items[i] = (caskit_bytes){&numbers[i], sizeof numbers[i]};
    }
}

/* No two workers get the same numbers. */
static void choose_next_items(const bench_worker *worker) {
    uint64_t place = worker->turn * bench_workers(worker->row) + worker->index;
    choose_new_items(place * worker->row->batch, worker->row->batch);
}

static void choose_items_to_check(const bench_worker *worker) {
    choose_next_items(worker);
    for (size_t i = 0; i < worker->row->batch; i++) {
        bool was_added = (worker->turn + i) % 2;
        numbers[i] = was_added ? numbers[i] % STORED_ITEMS : numbers[i] + NEVER_ADDED;
    }
}

/* False once the filter is at its capacity. */
static bool choose_items_to_add(const bench_worker *worker) {
    choose_next_items(worker);
    return numbers[0] < worker->row->size;
}

/* Those of each worker's first turn. Returns their number. */
static size_t choose_first_items(const bench_worker *worker) {
    size_t count = bench_workers(worker->row) * worker->row->batch;
    choose_new_items(0, count);
    return count;
}

/* `effects` counts the false positives. */
static void judge(bench_worker *worker, uint64_t number, bool was_added, bool found) {
    EXPECT(found || !was_added || number >= NEVER_ADDED);
    worker->effects += found && (!was_added || number >= NEVER_ADDED);
}

static void check_rate(bench_worker *worker) {
    EXPECT(worker->effects <= 10 + worker->turn * worker->row->batch / 100);
}

static caskit_bloom *create(const bench_worker *worker, uint64_t kind, uint64_t local_copy_bytes) {
    caskit_bloom *filter;
    MUST(caskit_bloom_create(
        &filter, worker->client, CASKIT_STR("seen"),
        &CASKIT_BLOOM_SETTINGS(.capacity = worker->row->size, .error_rate = 0.01, .kind = kind),
        &CASKIT_BLOOM_OPTIONS(.local_copy_bytes = local_copy_bytes), &bench_error));
    return filter;
}

static void open_fixed(bench_worker *worker) {
    worker->handles[0] = create(worker, CASKIT_BLOOM_FIXED, 0);
}

static void open_growing(bench_worker *worker) {
    worker->handles[0] = create(worker, CASKIT_BLOOM_GROWING, 0);
}

static void open_large_paged(bench_worker *worker) {
    MUST(caskit_bloom_create(NULL, worker->client, CASKIT_STR("seen"),
                             &CASKIT_BLOOM_SETTINGS(.capacity = worker->row->size,
                                                    .error_rate = 0.01, .kind = CASKIT_BLOOM_FIXED,
                                                    .large_pages = 1),
                             NULL, &bench_error));
    open_fixed(worker);
}

static void open_with_copy(bench_worker *worker) {
    worker->handles[0] = create(worker, CASKIT_BLOOM_FIXED, 16 << 20);
}

static void store_items(const bench_worker *worker) {
    for (uint64_t first = 0; first < STORED_ITEMS; first += MAX_BATCH) {
        choose_new_items(first, MAX_BATCH);
        MUST(caskit_bloom_add_many(worker->handles[0], items, MAX_BATCH, answers, &bench_error));
    }
}

static void fill(bench_worker *worker) {
    open_fixed(worker);
    store_items(worker);
}

static void fill_growing(bench_worker *worker) {
    open_growing(worker);
    store_items(worker);
}

static uint64_t judge_answers(bench_worker *worker, bool were_added) {
    for (size_t i = 0; i < worker->row->batch; i++) {
        EXPECT(answers[i] != CASKIT_BLOOM_UNKNOWN);
        judge(worker, numbers[i], were_added,
              answers[i] == CASKIT_BLOOM_PRESENT || answers[i] == CASKIT_BLOOM_SEEN);
    }
    return worker->row->batch;
}

static uint64_t check(bench_worker *worker) {
    size_t count = worker->row->batch;
    choose_items_to_check(worker);
    MUST(count == 1
             ? caskit_bloom_check(worker->handles[0], items[0], answers, &bench_error)
             : caskit_bloom_check_many(worker->handles[0], items, count, answers, &bench_error));
    return judge_answers(worker, true);
}

static uint64_t add(bench_worker *worker) {
    size_t count = worker->row->batch;
    if (!choose_items_to_add(worker)) {
        return 0;
    }
    MUST(count == 1
             ? caskit_bloom_add(worker->handles[0], items[0], answers, &bench_error)
             : caskit_bloom_add_many(worker->handles[0], items, count, answers, &bench_error));
    return judge_answers(worker, false);
}

static void verify_added(bench_worker *worker, uint64_t false_positives) {
    (void)false_positives;
    size_t count = choose_first_items(worker);
    MUST(caskit_bloom_check_many(worker->handles[0], items, count, answers, &bench_error));
    for (size_t i = 0; i < count; i++) {
        EXPECT(answers[i] == CASKIT_BLOOM_PRESENT);
    }
}

static bool said_yes[MAX_BATCH];

/* Sends the chosen items in one command, and leaves the reply to each in `said_yes`. */
static void redis_exchange(const bench_worker *worker, const char *command, size_t count) {
    static const char *words[2 + MAX_BATCH];
    static size_t sizes[2 + MAX_BATCH];
    words[0] = command;
    words[1] = "seen";
    for (size_t i = 0; i < 2 + count; i++) {
        words[i] = i < 2 ? words[i] : items[i - 2].data;
        sizes[i] = i < 2 ? strlen(words[i]) : items[i - 2].size;
    }
    redisAppendCommandArgv(worker->redis, 2 + (int)count, words, sizes);
    redisReply *reply = redis_next_reply(worker);
    bool is_list = reply->type == REDIS_REPLY_ARRAY;
    EXPECT(count == (is_list ? reply->elements : 1));
    for (size_t i = 0; i < count; i++) {
        const redisReply *one = is_list ? reply->element[i] : reply;
        EXPECT(one->type == REDIS_REPLY_INTEGER);
        said_yes[i] = one->integer == 1;
    }
    freeReplyObject(reply);
}

static void redis_create_fixed(bench_worker *worker) {
    redisAppendCommand(worker->redis, "BF.RESERVE seen 0.01 %" PRIu64 " NONSCALING",
                       (uint64_t)worker->row->size);
    EXPECT(redis_next_number(worker) == 1);
}

static void redis_create_growing(bench_worker *worker) {
    redisAppendCommand(worker->redis, "BF.RESERVE seen 0.01 %" PRIu64, (uint64_t)worker->row->size);
    EXPECT(redis_next_number(worker) == 1);
}

static void redis_fill(bench_worker *worker) {
    redis_create_fixed(worker);
    for (uint64_t first = 0; first < STORED_ITEMS; first += MAX_BATCH) {
        choose_new_items(first, MAX_BATCH);
        redis_exchange(worker, "BF.MADD", MAX_BATCH);
    }
}

static uint64_t redis_check(bench_worker *worker) {
    size_t count = worker->row->batch;
    choose_items_to_check(worker);
    redis_exchange(worker, count == 1 ? "BF.EXISTS" : "BF.MEXISTS", count);
    for (size_t i = 0; i < count; i++) {
        judge(worker, numbers[i], true, said_yes[i]);
    }
    return count;
}

static uint64_t redis_add(bench_worker *worker) {
    size_t count = worker->row->batch;
    if (!choose_items_to_add(worker)) {
        return 0;
    }
    redis_exchange(worker, count == 1 ? "BF.ADD" : "BF.MADD", count);
    for (size_t i = 0; i < count; i++) {
        judge(worker, numbers[i], false, !said_yes[i]);
    }
    return count;
}

static void redis_verify_added(bench_worker *worker, uint64_t false_positives) {
    (void)false_positives;
    size_t count = choose_first_items(worker);
    redis_exchange(worker, "BF.MEXISTS", count);
    for (size_t i = 0; i < count; i++) {
        EXPECT(said_yes[i]);
    }
}

#define CHECKS .prepare = fill, .operate = check, .finish = check_rate
#define ADDS .operate = add, .finish = check_rate, .verify = verify_added
#define REDISBLOOM .uses_redis = true, .needs_redisbloom = true, .finish = check_rate
#define REDIS_CHECKS REDISBLOOM, .prepare = redis_fill, .operate = redis_check
#define REDIS_ADDS REDISBLOOM, .operate = redis_add, .verify = redis_verify_added

static const bench_side checker = {.label = "no local copy", .open = open_fixed, CHECKS};
static const bench_side growing_checker = {
    .open = open_growing, .prepare = fill_growing, .operate = check, .finish = check_rate};
static const bench_side copy_checker = {.open = open_with_copy, CHECKS};
static const bench_side adder = {.open = open_fixed, ADDS};
static const bench_side large_page_adder = {.open = open_large_paged, ADDS};
static const bench_side growing_adder = {.open = open_growing, ADDS};
static const bench_side bf_exists = {.label = "BF.EXISTS", REDIS_CHECKS};
static const bench_side bf_mexists = {.label = "BF.MEXISTS", REDIS_CHECKS};
static const bench_side bf_add = {.label = "BF.ADD", .prepare = redis_create_fixed, REDIS_ADDS};
static const bench_side bf_madd = {.label = "BF.MADD", .prepare = redis_create_fixed, REDIS_ADDS};
static const bench_side bf_scaling = {
    .label = "BF.MADD, scaling", .prepare = redis_create_growing, REDIS_ADDS};

#define SINGLY .size = 1000000, .batch = 1
#define LARGE_BATCHES .size = 1000000, .batch = 10000
#define LARGE_FILTER .size = 10000000, .batch = 1000

const bench_row bloom_rows[] = {
    {"Bloom check, 1 process", &checker, &bf_exists, {0.9}, SINGLY, .reads_only = true},
    {"Bloom check, 16 processes",
     &checker,
     &bf_exists,
     {0.9},
     .workers = 16,
     SINGLY,
     .reads_only = true},
    {"Bloom add, 1 process", &adder, &bf_add, SINGLY},
    {"Bloom add, 16 processes", &adder, &bf_add, {0.95}, .workers = 16, SINGLY},
    {"Bloom check, batches of 10,000, capacity 1M",
     &checker,
     &bf_mexists,
     {1.0},
     LARGE_BATCHES,
     .reads_only = true},
    {"Bloom check, batches of 10,000, growing from 1M",
     &growing_checker,
     &bf_mexists,
     {1.0},
     LARGE_BATCHES,
     .reads_only = true},
    {"Bloom add, batches of 10,000, capacity 1M", &adder, &bf_madd, LARGE_BATCHES},
    {"Bloom add, batches of 10,000, capacity 1M, large pages",
     &large_page_adder,
     &bf_madd,
     {0.7},
     LARGE_BATCHES},
    {"Bloom add, batches of 10,000, growing from 1M",
     &growing_adder,
     &bf_scaling,
     {0.6},
     LARGE_BATCHES},
    {"Bloom check, batches of 1,000, capacity 10M",
     &checker,
     &bf_mexists,
     {0.27},
     LARGE_FILTER,
     .reads_only = true},
    {"Bloom add, batches of 1,000, capacity 10M", &adder, &bf_madd, {0.15}, LARGE_FILTER},
    {"Bloom check, batches of 10,000, in a local copy", &copy_checker, &checker,
     .table = AGAINST_PLAIN_CALL, LARGE_BATCHES, .reads_only = true},
    {0},
};
