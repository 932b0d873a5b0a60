/* `size` is the number of locks, which are taken in turn. */
#include "work.h"

#include <caskit/lock.h>

#include <inttypes.h>

enum {
    LEASE_MS = 30000
};

static void open_locks(bench_worker *worker) {
    caskit_lock *locks;
    MUST(caskit_lock_open(&locks, worker->client, "jobs", NULL, &bench_error));
    worker->handles[0] = locks;
}

static uint64_t lock_and_release(bench_worker *worker) {
    caskit_lock_lease *lease;
    MUST(caskit_lock_acquire(worker->handles[0],
                             CASKIT_STR(bench_name_of(worker->turn % worker->row->size).text),
                             &CASKIT_LOCK_REQUEST(.lease_ms = LEASE_MS), &lease, &bench_error));
    EXPECT(lease);
    MUST(caskit_lock_release(lease, &bench_error));
    caskit_lock_lease_free(lease);
    return 1;
}

static void redis_open(bench_worker *worker) {
    worker->handles[0] = redis_load(worker, "if redis.call('GET', KEYS[1]) ~= ARGV[1] then "
                                            "return 0 end return redis.call('DEL', KEYS[1])");
}

static uint64_t redis_lock_and_release(bench_worker *worker) {
    bench_name name = bench_name_of(worker->turn % worker->row->size);
    redisAppendCommand(worker->redis, "SET %s %" PRIu64 " NX PX %d", name.text, worker->turn,
                       LEASE_MS);
    EXPECT(redis_next_number(worker) == 1);
    redisAppendCommand(worker->redis, "EVALSHA %s 1 %s %" PRIu64, (char *)worker->handles[0],
                       name.text, worker->turn);
    EXPECT(redis_next_number(worker) == 1);
    return 1;
}

static const bench_side ours = {.open = open_locks, .operate = lock_and_release};
static const bench_side peer = {.label = "SET NX, Lua release",
                                .uses_redis = true,
                                .open = redis_open,
                                .operate = redis_lock_and_release};

const bench_row lock_rows[] = {
    {"Lock and release, 10 names", &ours, &peer, {0.6}, .size = 10},
    {"Lock and release, a new name each time", &ours, &peer, {[DISTANT] = 0.9}, .size = SIZE_MAX},
    {0},
};
