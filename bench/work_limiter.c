/* `size` is the number of subjects, and `batch` the limit for a minute. */
#include "work.h"

#include <caskit/ratelimit_async.h>

#include <inttypes.h>

enum {
    LIMITER,
    POLICY,
    LOOP,
    SCRIPT = 0
};

enum {
    WINDOW_MS = 60000,
    UNREACHABLE = 2000000000,
    RESERVE = 10000,
    IN_FLIGHT = 64,
};

/* A worker's effects count the admitted hits below this bit, and those in doubt from it on. */
#define ONE_IN_DOUBT (UINT64_C(1) << 44)

static uint64_t share_of_subjects(const bench_worker *worker) {
    size_t workers = bench_workers(worker->row);
    return (worker->row->size + workers - 1) / workers;
}

/* A lone worker takes the subjects in turn. Several begin by making their shares of them. */
static bench_name next_subject(const bench_worker *worker) {
    size_t subjects = worker->row->size;
    size_t workers = worker->row->workers;
    if (workers <= 1) {
        return bench_name_of(worker->turn % subjects);
    }
    return bench_name_of(worker->turn < share_of_subjects(worker)
                             ? (worker->turn * workers + worker->index) % subjects
                             : bench_pick(worker, subjects));
}

/* Brings the subjects to where they would be in a running service. */
static void warm_up(bench_worker *worker, uint64_t (*operate)(bench_worker *)) {
    bool checks = worker->index == bench_workers(worker->row);
    uint64_t turns = checks ? 0 : share_of_subjects(worker);
    for (; worker->turn < turns; worker->turn++) {
        operate(worker);
    }
}

static uint64_t hit(bench_worker *worker) {
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    caskit_status status =
        caskit_ratelimit_hit(worker->handles[LIMITER], worker->handles[POLICY],
                             CASKIT_STR(next_subject(worker).text), 1, &decision, &bench_error);
    /* On a hot subject, a worker that is held up can find its verdict gone. That is no operation.
     */
    if (status == CASKIT_OUTCOME_UNKNOWN && worker->row->size == 1) {
        worker->effects += ONE_IN_DOUBT;
        return 0;
    }
    MUST(status);
    EXPECT(decision.allowed || decision.remaining == 0);
    worker->effects += decision.allowed;
    return 1;
}

static void open_with(bench_worker *worker, const caskit_ratelimit_options *options) {
    caskit_ratelimit_policy *policy;
    MUST(caskit_ratelimit_policy_new(&policy, &bench_error));
    MUST(
        caskit_ratelimit_policy_add(policy, "minute", worker->row->batch, WINDOW_MS, &bench_error));
    worker->handles[POLICY] = policy;
    caskit_ratelimit *limiter;
    MUST(caskit_ratelimit_open(&limiter, worker->client, "api", options, &bench_error));
    worker->handles[LIMITER] = limiter;
}

static void open_plain(bench_worker *worker) {
    open_with(worker, NULL);
    warm_up(worker, hit);
}

static void open_reserving(bench_worker *worker) {
    open_with(worker, &CASKIT_RATELIMIT_OPTIONS(.reserve_permits = RESERVE));
    warm_up(worker, hit);
}

static void open_loop(bench_worker *worker) {
    caskit_loop *loop;
    open_plain(worker);
    MUST(caskit_loop_new(&loop, worker->client, NULL, &bench_error));
    worker->handles[LOOP] = loop;
}

static uint64_t hit_in_flight(bench_worker *worker) {
    caskit_loop *loop = worker->handles[LOOP];
    bench_name subject = next_subject(worker);
    caskit_ratelimit_decision decisions[IN_FLIGHT];
    for (size_t i = 0; i < IN_FLIGHT; i++) {
        caskit_call *call;
        decisions[i] = CASKIT_RATELIMIT_DECISION();
        MUST(caskit_ratelimit_hit_start(&call, loop, worker->handles[LIMITER],
                                        worker->handles[POLICY], CASKIT_STR(subject.text), 1,
                                        &decisions[i], &bench_error));
    }
    for (size_t i = 0; i < IN_FLIGHT; i++) {
        caskit_loop_wait(loop, -1);
        MUST(caskit_call_finish(caskit_loop_take_done(loop), &bench_error));
    }
    for (size_t i = 0; i < IN_FLIGHT; i++) {
        worker->effects += decisions[i].allowed;
    }
    return IN_FLIGHT;
}

static uint64_t total_spent(const bench_worker *worker) {
    uint64_t spent = 0;
    for (size_t i = 0; i < worker->row->size; i++) {
        caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
        MUST(caskit_ratelimit_peek(worker->handles[LIMITER], worker->handles[POLICY],
                                   CASKIT_STR(bench_name_of(i).text), 1, &decision, &bench_error));
        spent += worker->row->batch - decision.remaining;
    }
    return spent;
}

static void verify_exact(bench_worker *worker, uint64_t effects) {
    uint64_t admitted = effects % ONE_IN_DOUBT;
    uint64_t in_doubt = effects / ONE_IN_DOUBT;
    uint64_t spent = total_spent(worker);
    EXPECT(spent >= admitted && spent <= admitted + in_doubt && in_doubt <= worker->row->workers);
}

static void verify_covered(bench_worker *worker, uint64_t effects) {
    EXPECT(total_spent(worker) >= effects % ONE_IN_DOUBT);
}

static const char sliding_log[] =
    "local time = redis.call('TIME')\n"
    "local now = time[1] * 1000 + math.floor(time[2] / 1000)\n"
    "redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, now - ARGV[2])\n"
    "if redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[1]) then return 0 end\n"
    "redis.call('ZADD', KEYS[1], now, ARGV[3])\n"
    "redis.call('PEXPIRE', KEYS[1], ARGV[2])\n"
    "return 1";

static uint64_t redis_pipeline(bench_worker *worker, uint64_t depth) {
    for (uint64_t i = 0; i < depth; i++) {
        redisAppendCommand(worker->redis, "EVALSHA %s 1 %s %" PRIu64 " %d %" PRIu64,
                           (char *)worker->handles[SCRIPT], next_subject(worker).text,
                           worker->row->batch, WINDOW_MS,
                           (worker->turn * IN_FLIGHT + i) << 8 | worker->index);
    }
    for (uint64_t i = 0; i < depth; i++) {
        worker->effects += (uint64_t)redis_next_number(worker);
    }
    return depth;
}

static uint64_t redis_hit(bench_worker *worker) {
    return redis_pipeline(worker, 1);
}

static uint64_t redis_hit_in_flight(bench_worker *worker) {
    return redis_pipeline(worker, IN_FLIGHT);
}

static void redis_open(bench_worker *worker) {
    worker->handles[SCRIPT] = redis_load(worker, sliding_log);
    warm_up(worker, redis_hit);
}

static void redis_verify(bench_worker *worker, uint64_t admitted) {
    for (size_t i = 0; i < worker->row->size; i++) {
        redisAppendCommand(worker->redis, "ZCARD %s", bench_name_of(i).text);
    }
    for (size_t i = 0; i < worker->row->size; i++) {
        admitted -= (uint64_t)redis_next_number(worker);
    }
    EXPECT(admitted == 0);
}

static const bench_side plain = {
    .label = "64 processes", .open = open_plain, .operate = hit, .verify = verify_exact};
static const bench_side in_threads = {
    .threads = true, .open = open_plain, .operate = hit, .verify = verify_exact};
static const bench_side reserving = {
    .open = open_reserving, .operate = hit, .verify = verify_covered};
static const bench_side lua = {.label = "sliding log in Lua",
                               .uses_redis = true,
                               .open = redis_open,
                               .operate = redis_hit,
                               .verify = redis_verify};

static const bench_side on_a_loop = {
    .open = open_loop, .operate = hit_in_flight, .verify = verify_exact};
static const bench_side pipelined_lua = {.label = "sliding log in Lua, pipelined",
                                         .uses_redis = true,
                                         .open = redis_open,
                                         .operate = redis_hit_in_flight,
                                         .verify = redis_verify};

#define MANY_SUBJECTS .size = 1000, .batch = 100
/* On libmemcached, more hits on a hot subject end in doubt than a run may have. */
#define ONE_SUBJECT .workers = 64, .size = 1, .batch = UNREACHABLE, .only_pipelined = true

const bench_row limiter_rows[] = {
    {"Limiter, 1 process, 1,000 subjects", &plain, &lua, MANY_SUBJECTS},
    {"Limiter, 16 processes, 1,000 subjects",
     &plain,
     &lua,
     {1, 0.95},
     .workers = 16,
     MANY_SUBJECTS},
    {"Limiter, 64 processes, one subject", &plain, &lua, {0.5, 0.5}, ONE_SUBJECT},
    {"Limiter, 64 hits in flight, one subject",
     &on_a_loop,
     &pipelined_lua,
     {2},
     .size = 1,
     .batch = UNREACHABLE,
     .only_pipelined = true},
    {"Limiter, one subject, 64 threads that share writes", &in_threads, &plain,
     .table = AGAINST_PLAIN_CALL, ONE_SUBJECT},
    {"Limiter, one subject, 64 processes that reserve permits", &reserving, &plain,
     .table = AGAINST_PLAIN_CALL, ONE_SUBJECT},
    {0},
};
