/* A counter on the update loop: the naive recipe, and what contention does to it. */
#include "work.h"

#include <string.h>

static void open_values(bench_worker *worker) {
    caskit_values *values;
    MUST(caskit_values_open(&values, worker->client, "counters",
                            &CASKIT_VALUES_OPTIONS(.share_writes = 1), &bench_error));
    worker->handles[0] = values;
}

static caskit_status add_one(void *context, const caskit_value *current, caskit_change *change) {
    uint64_t *count = context;
    *count = 0;
    memcpy(count, current->bytes.data, current->bytes.size == sizeof *count ? sizeof *count : 0);
    ++*count;
    caskit_change_write(change, (caskit_bytes){count, sizeof *count}, 0);
    return CASKIT_OK;
}

static uint64_t count_after_adding(const bench_worker *worker) {
    uint64_t count;
    MUST(caskit_update(worker->handles[0], CASKIT_STR("hot"), add_one, &count, NULL, &bench_error));
    return count;
}

static uint64_t increment(bench_worker *worker) {
    EXPECT(count_after_adding(worker) > worker->effects++);
    return 1;
}

static void verify(bench_worker *worker, uint64_t added) {
    EXPECT(count_after_adding(worker) == added + 1);
}

static const bench_side counter = {.open = open_values, .operate = increment, .verify = verify};
static const bench_side in_threads = {
    .threads = true, .open = open_values, .operate = increment, .verify = verify};

const bench_row update_rows[] = {
    {"CAS counter, 1 process", &counter, .table = MANY_WRITERS},
    {"CAS counter, 4 processes", &counter, .table = MANY_WRITERS, .workers = 4},
    {"CAS counter, 16 processes", &counter, .table = MANY_WRITERS, .workers = 16},
    {"CAS counter, 64 processes", &counter, .table = MANY_WRITERS, .workers = 64},
    {"CAS counter, 64 threads", &in_threads, .table = MANY_WRITERS, .workers = 64},
    {0},
};
