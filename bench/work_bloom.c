/* `size` is the capacity at an error rate of 1%, and `batch` the items of one call. */
#include "work.h"

#include <caskit/bloom.h>

#include <murmurhash.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_BATCH = 10000,
    HASHES = 7,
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

static void choose_items_to_check(const bench_worker *worker) {
    choose_new_items(worker->turn * worker->row->batch, worker->row->batch);
    for (size_t i = 0; i < worker->row->batch; i++) {
        numbers[i] = numbers[i] % 2 ? numbers[i] % STORED_ITEMS : numbers[i] + NEVER_ADDED;
    }
}

/* False once the filter is at its capacity. */
static bool choose_items_to_add(const bench_worker *worker) {
    choose_new_items(worker->turn * worker->row->batch, worker->row->batch);
    return numbers[0] < worker->row->size;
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

static void open_with_copy(bench_worker *worker) {
    worker->handles[0] = create(worker, CASKIT_BLOOM_FIXED, 16 << 20);
}

static void fill(bench_worker *worker) {
    open_fixed(worker);
    for (uint64_t first = 0; first < STORED_ITEMS; first += MAX_BATCH) {
        choose_new_items(first, MAX_BATCH);
        MUST(caskit_bloom_add_many(worker->handles[0], items, MAX_BATCH, answers, &bench_error));
    }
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

static uint64_t bit_count(const bench_worker *worker) {
    return worker->row->size * 96 / 10;
}

static void find_bits(const bench_worker *worker, uint64_t number, uint64_t *bits) {
    uint64_t hash[2];
    lmmh_x64_128(&number, sizeof number, 0x9e3779b9, hash);
    for (size_t i = 0; i < HASHES; i++) {
        bits[i] = (hash[0] + i * hash[1]) % bit_count(worker);
    }
}

static void redis_store(const bench_worker *worker, uint64_t item_count) {
    size_t size = bit_count(worker) / 8 + 1;
    unsigned char *bitmap = calloc(1, size);
    EXPECT(bitmap);
    for (uint64_t number = 0; number < item_count; number++) {
        uint64_t bits[HASHES];
        find_bits(worker, number, bits);
        for (size_t i = 0; i < HASHES; i++) {
            bitmap[bits[i] / 8] |= (unsigned char)(0x80 >> bits[i] % 8);
        }
    }
    redisAppendCommand(worker->redis, "SET seen %b", bitmap, size);
    redis_next_number(worker);
    free(bitmap);
}

static void redis_create(bench_worker *worker) {
    redis_store(worker, 0);
}

static void redis_fill(bench_worker *worker) {
    redis_store(worker, STORED_ITEMS);
}

static void redis_queue(const bench_worker *worker, uint64_t number, bool sets) {
    uint64_t bits[HASHES];
    char offsets[HASHES][24];
    const char *words[2 + 4 * HASHES] = {sets ? "BITFIELD" : "BITFIELD_RO", "seen"};
    int count = 2;
    find_bits(worker, number, bits);
    for (size_t i = 0; i < HASHES; i++) {
        snprintf(offsets[i], sizeof offsets[i], "%llu", (unsigned long long)bits[i]);
        words[count++] = sets ? "SET" : "GET";
        words[count++] = "u1";
        words[count++] = offsets[i];
        if (sets) {
            words[count++] = "1";
        }
    }
    redisAppendCommandArgv(worker->redis, count, words, NULL);
}

static uint64_t redis_exchange(bench_worker *worker, bool sets) {
    for (size_t i = 0; i < worker->row->batch; i++) {
        redis_queue(worker, numbers[i], sets);
    }
    for (size_t i = 0; i < worker->row->batch; i++) {
        redisReply *reply = redis_next_reply(worker);
        bool found = reply->elements == HASHES;
        for (size_t bit = 0; bit < reply->elements; bit++) {
            found &= reply->element[bit]->integer == 1;
        }
        judge(worker, numbers[i], !sets, found);
        freeReplyObject(reply);
    }
    return worker->row->batch;
}

static uint64_t redis_check(bench_worker *worker) {
    choose_items_to_check(worker);
    return redis_exchange(worker, false);
}

static uint64_t redis_add(bench_worker *worker) {
    return choose_items_to_add(worker) ? redis_exchange(worker, true) : 0;
}

static const bench_side checker = {
    .prepare = fill, .open = open_fixed, .operate = check, .finish = check_rate};
static const bench_side copy_checker = {
    .prepare = fill, .open = open_with_copy, .operate = check, .finish = check_rate};
static const bench_side adder = {.open = open_fixed, .operate = add, .finish = check_rate};
static const bench_side growing_adder = {
    .open = open_growing, .operate = add, .finish = check_rate};
static const bench_side redis_checker = {.label = "BITFIELD",
                                         .uses_redis = true,
                                         .prepare = redis_fill,
                                         .operate = redis_check,
                                         .finish = check_rate};
static const bench_side redis_adder = {.label = "BITFIELD",
                                       .uses_redis = true,
                                       .prepare = redis_create,
                                       .operate = redis_add,
                                       .finish = check_rate};

const bench_row bloom_rows[] = {
    {"Bloom, check one", &checker, &redis_checker, 0.95, .size = 1000000, .batch = 1},
    {"Bloom, add one", &adder, &redis_adder, 0.55, .size = 1000000, .batch = 1},
    {"Bloom, check 10,000", &checker, &redis_checker, 15, .size = 1000000, .batch = MAX_BATCH},
    {"Bloom, add 10,000", &adder, &redis_adder, 6, .size = 1000000, .batch = MAX_BATCH},
    {"Bloom, add 10,000, growing kind", &growing_adder, &redis_adder, .size = 1000000,
     .batch = MAX_BATCH},
    {"Bloom, check 10,000 in a local copy", &copy_checker, &redis_checker, 100, .size = 1000000,
     .batch = MAX_BATCH},
    {"Bloom, check 10,000, capacity 10M", &checker, &redis_checker, .size = 10000000,
     .batch = MAX_BATCH},
    {"Bloom, add 10,000, capacity 10M", &adder, &redis_adder, .size = 10000000, .batch = MAX_BATCH},
    {"Bloom, add 1,000, capacity 10M", &adder, &redis_adder, .size = 10000000, .batch = 1000},
    {0},
};
