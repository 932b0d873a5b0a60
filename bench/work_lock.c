/* `size` is the number of locks, which are taken in turn. */
#include "work.h"

#include <caskit/lock.h>
#include <caskit/once.h>

#include <support/process.h>

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    /* Short, since the server must have been up for as long. */
    LEASE_MS = 1000,
    MOST_EVENTS = 100,
};

/* The server keeps what earlier runs have stored, so each worker has a family of its own. */
static bench_name own_family(void) {
    bench_name family;
    snprintf(family.text, sizeof family.text, "%x", (unsigned)getpid());
    return family;
}

static void open_locks(bench_worker *worker) {
    caskit_lock *locks;
    MUST(caskit_lock_open(&locks, worker->client, own_family().text, NULL, &bench_error));
    worker->handles[0] = locks;
}

static void await_settling(bench_worker *worker) {
    open_locks(worker);
    caskit_lock_request request = CASKIT_LOCK_REQUEST(.lease_ms = LEASE_MS);
    caskit_lock_lease *lease;
    for (uint64_t i = 0; caskit_lock_acquire(worker->handles[0], CASKIT_STR(bench_name_of(i).text),
                                             &request, &lease, &bench_error);
         i++) {
        MUST(i < 100 ? CASKIT_OK : bench_error.status);
        sleep_ms(100);
    }
    MUST(caskit_lock_release(lease, &bench_error));
}

static uint64_t lock_and_release(bench_worker *worker) {
    caskit_lock_lease *lease;
    MUST(caskit_lock_acquire(
        worker->handles[0], CASKIT_STR(bench_name_of(worker->turn % worker->row->size).text),
        &CASKIT_LOCK_REQUEST(.lease_ms = LEASE_MS, .wait_out_loss = 1), &lease, &bench_error));
    EXPECT(lease);
    MUST(caskit_lock_release(lease, &bench_error));
    caskit_lock_lease_free(lease);
    return 1;
}

/* The script stands in for DELEX where Redis lacks that. */
static void redis_open(bench_worker *worker) {
    redisAppendCommand(worker->redis, "COMMAND INFO DELEX");
    if (redis_next_reply(worker)->element[0]->type == REDIS_REPLY_NIL) {
        worker->handles[0] = redis_load(worker, "if redis.call('GET', KEYS[1]) ~= ARGV[1] then "
                                                "return 0 end return redis.call('DEL', KEYS[1])");
    }
}

static uint64_t redis_lock_and_release(bench_worker *worker) {
    bench_name name = bench_name_of(worker->turn % worker->row->size);
    redisAppendCommand(worker->redis, "SET %s %" PRIu64 " NX PX %d", name.text, worker->turn,
                       LEASE_MS);
    EXPECT(redis_next_number(worker) == 1);
    if (worker->handles[0]) {
        redisAppendCommand(worker->redis, "EVALSHA %s 1 %s %" PRIu64, (char *)worker->handles[0],
                           name.text, worker->turn);
    } else {
        redisAppendCommand(worker->redis, "DELEX %s IFEQ %" PRIu64, name.text, worker->turn);
    }
    EXPECT(redis_next_number(worker) == 1);
    return 1;
}

static void open_once(bench_worker *worker) {
    caskit_once *once;
    MUST(caskit_once_open(&once, worker->client, own_family().text,
                          &CASKIT_ONCE_OPTIONS(.keep_ms = LEASE_MS, .lease_ms = LEASE_MS),
                          &bench_error));
    worker->handles[0] = once;
}

static uint64_t claim_and_mark(bench_worker *worker) {
    static bench_name names[MOST_EVENTS];
    static caskit_bytes keys[MOST_EVENTS];
    static caskit_once_answer answers[MOST_EVENTS];
    size_t count = worker->row->batch;
    for (size_t i = 0; i < count; i++) {
        names[i] = bench_name_of(worker->turn * count + i);
        keys[i] = CASKIT_STR(names[i].text);
    }
    caskit_once *once = worker->handles[0];
    MUST(count == 1 ? caskit_once_claim(once, keys[0], answers, NULL, &bench_error)
                    : caskit_once_claim_many(once, keys, count, answers, NULL, &bench_error));
    for (size_t i = 0; i < count; i++) {
        EXPECT(answers[i] == CASKIT_ONCE_YOURS);
    }
    MUST(count == 1 ? caskit_once_done(once, keys[0], &bench_error)
                    : caskit_once_done_many(once, keys, count, &bench_error));
    return count;
}

static void redis_set_each(const bench_worker *worker, const char *format) {
    size_t count = worker->row->batch;
    for (size_t i = 0; i < count; i++) {
        redisAppendCommand(worker->redis, format, bench_name_of(worker->turn * count + i).text,
                           LEASE_MS);
    }
    for (size_t i = 0; i < count; i++) {
        EXPECT(redis_next_number(worker) == 1);
    }
}

static uint64_t redis_claim_and_mark(bench_worker *worker) {
    redis_set_each(worker, "SET %s claimed NX PX %d");
    redis_set_each(worker, "SET %s done PX %d");
    return worker->row->batch;
}

static const bench_side our_once = {
    .prepare = await_settling, .open = open_once, .operate = claim_and_mark};
static const bench_side peers_once = {
    .label = "SET NX, SET", .uses_redis = true, .operate = redis_claim_and_mark};
static const bench_side ours = {
    .prepare = await_settling, .open = open_locks, .operate = lock_and_release};
static const bench_side peer = {.label = "SET NX, DELEX (Lua before 8.4)",
                                .uses_redis = true,
                                .open = redis_open,
                                .operate = redis_lock_and_release};

const bench_row lock_rows[] = {
    {"Lock and release, 10 names", &ours, &peer, {0.6}, .size = 10, .server = SETTLED},
    {"Lock and release, a new name each time",
     &ours,
     &peer,
     {0.9, 0.9},
     .size = SIZE_MAX,
     .server = SETTLED},
    {"Lock and release, a new name on a full cache",
     &ours,
     &peer,
     {0},
     .size = SIZE_MAX,
     .server = FULL},
    {"Once: claim and done", &our_once, &peers_once, {0.9, 0.9}, .batch = 1, .server = SETTLED},
    {"Once: claim and done, 100 at a time",
     &our_once,
     &peers_once,
     {0},
     .batch = MOST_EVENTS,
     .server = SETTLED,
     .only_pipelined = true},
    {0},
};
