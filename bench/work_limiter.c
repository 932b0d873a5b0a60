/* `size` is the number of subjects, or 0 for a new one each time, and `batch` the limit for a
 * minute. */
#include "work_limiter.h"

#include <caskit/ratelimit_async.h>

#include <inttypes.h>

enum {
    LIMITER,
    POLICY,
    LOOP,
    SCRIPT = 0
};

enum {
    UNREACHABLE = 2000000000,
    RESERVE = 10000,
    MOST_IN_FLIGHT = 1024,
};

static uint64_t share_of_subjects(const bench_worker *worker) {
    size_t workers = bench_workers(worker->row);
    return (worker->row->size + workers - 1) / workers;
}

/* A lone worker takes the subjects in turn. Several begin by making their shares of them. */
static bench_name subject_of(const bench_worker *worker, uint64_t hit_number) {
    size_t subjects = worker->row->size;
    size_t workers = worker->row->workers;
    if (workers <= 1) {
        return bench_name_of(subjects ? hit_number % subjects : hit_number);
    }
    return bench_name_of(hit_number < share_of_subjects(worker)
                             ? (hit_number * workers + worker->index) % subjects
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
    bench_name subject = subject_of(worker, worker->turn);
    MUST(caskit_ratelimit_hit(worker->handles[LIMITER], worker->handles[POLICY],
                              CASKIT_STR(subject.text), 1, &decision, &bench_error));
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
    size_t depth = worker->row->in_flight;
    bench_name subjects[MOST_IN_FLIGHT];
    caskit_ratelimit_decision decisions[MOST_IN_FLIGHT];
    for (size_t i = 0; i < depth; i++) {
        caskit_call *call;
        subjects[i] = subject_of(worker, worker->turn * depth + i);
        decisions[i] = CASKIT_RATELIMIT_DECISION();
        MUST(caskit_ratelimit_hit_start(&call, loop, worker->handles[LIMITER],
                                        worker->handles[POLICY], CASKIT_STR(subjects[i].text), 1,
                                        &decisions[i], &bench_error));
    }
    for (size_t i = 0; i < depth; i++) {
        caskit_loop_wait(loop, -1);
        MUST(caskit_call_finish(caskit_loop_take_done(loop), &bench_error));
    }
    for (size_t i = 0; i < depth; i++) {
        EXPECT(!decisions[i].degraded && (decisions[i].allowed || worker->row->size > 0));
        worker->effects += decisions[i].allowed;
    }
    return depth;
}

/* Where each hit has a new subject, each is admitted, so there are as many as admissions. */
static uint64_t subjects_used(const bench_worker *worker, uint64_t admitted) {
    return worker->row->size ? worker->row->size : admitted;
}

static uint64_t total_spent(const bench_worker *worker, uint64_t admitted) {
    uint64_t spent = 0;
    for (size_t i = 0; i < subjects_used(worker, admitted); i++) {
        caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
        MUST(caskit_ratelimit_peek(worker->handles[LIMITER], worker->handles[POLICY],
                                   CASKIT_STR(bench_name_of(i).text), 1, &decision, &bench_error));
        spent += worker->row->batch - decision.remaining;
    }
    return spent;
}

static void verify_exact(bench_worker *worker, uint64_t effects) {
    EXPECT(total_spent(worker, effects) == effects);
}

static void verify_covered(bench_worker *worker, uint64_t effects) {
    EXPECT(total_spent(worker, effects) >= effects);
}

const char redis_sliding_log[] =
    "local time = redis.call('TIME')\n"
    "local now = time[1] * 1000 + math.floor(time[2] / 1000)\n"
    "redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, now - ARGV[2])\n"
    "if redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[1]) then return 0 end\n"
    "redis.call('ZADD', KEYS[1], now, ARGV[3])\n"
    "redis.call('PEXPIRE', KEYS[1], ARGV[2])\n"
    "return 1";

static uint64_t redis_pipeline(bench_worker *worker, uint64_t depth) {
    for (uint64_t number = worker->turn * depth; number < (worker->turn + 1) * depth; number++) {
        redisAppendCommand(worker->redis, "EVALSHA %s 1 %s %" PRIu64 " %d %" PRIu64,
                           (char *)worker->handles[SCRIPT], subject_of(worker, number).text,
                           worker->row->batch, WINDOW_MS, number << 8 | worker->index);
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
    return redis_pipeline(worker, worker->row->in_flight);
}

/* The reply is the count, and what was added to it: 0 for a refusal. */
static uint64_t redis_count(bench_worker *worker) {
    uint64_t depth = worker->row->in_flight ? worker->row->in_flight : 1;
    for (uint64_t number = worker->turn * depth; number < (worker->turn + 1) * depth; number++) {
        redisAppendCommand(worker->redis, "INCREX %s BYINT 1 UBOUND %" PRIu64 " PX %d ENX",
                           subject_of(worker, number).text, worker->row->batch, WINDOW_MS);
    }
    for (uint64_t i = 0; i < depth; i++) {
        redisReply *reply = redis_next_reply(worker);
        EXPECT(reply->elements == 2 &&
               (reply->element[1]->integer == 1 ||
                (uint64_t)reply->element[0]->integer == worker->row->batch));
        freeReplyObject(reply);
    }
    return depth;
}

static void redis_open(bench_worker *worker) {
    worker->handles[SCRIPT] = redis_load(worker, redis_sliding_log);
    warm_up(worker, redis_hit);
}

static void redis_verify(bench_worker *worker, uint64_t admitted) {
    uint64_t subjects = subjects_used(worker, admitted);
    for (size_t i = 0; i < subjects; i++) {
        redisAppendCommand(worker->redis, "ZCARD %s", bench_name_of(i).text);
    }
    for (size_t i = 0; i < subjects; i++) {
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

static const bench_side increx = {.label = "INCREX, a fixed window and so a weaker promise",
                                  .uses_redis = true,
                                  .needs_command = "INCREX",
                                  .operate = redis_count};

#define MANY_SUBJECTS .size = 1000, .batch = 100
#define HOT_SUBJECT .size = 1, .batch = UNREACHABLE
#define NEW_SUBJECTS .size = 0, .batch = 100
/* On libmemcached, more hits on a hot subject end in doubt than a run may have. */
#define ONE_SUBJECT .workers = 64, HOT_SUBJECT, .only_pipelined = true
#define IN_FLIGHT(depth, what, peer, aim, subjects)                                                \
    {                                                                                              \
        "Limiter, " #depth " hits in flight, " what, &on_a_loop, peer, {aim}, subjects,            \
            .in_flight = (depth), .only_pipelined = true                                           \
    }

const bench_row limiter_rows[] = {
    {"Limiter, 1 process, 1,000 subjects", &plain, &lua, MANY_SUBJECTS},
    {"Limiter, 1 process, 1,000 subjects, beside a fixed window", &plain, &increx, MANY_SUBJECTS},
    {"Limiter, 1 process, a new subject each time", &plain, &lua, NEW_SUBJECTS},
    {"Limiter, 16 processes, 1,000 subjects",
     &plain,
     &lua,
     {1.2, 0.95},
     .workers = 16,
     MANY_SUBJECTS},
    {"Limiter, 64 processes, one subject", &plain, &lua, {0.9, 0.5}, ONE_SUBJECT},
    IN_FLIGHT(64, "1,000 subjects", &pipelined_lua, 2, MANY_SUBJECTS),
    IN_FLIGHT(256, "1,000 subjects", &pipelined_lua, 2, MANY_SUBJECTS),
    IN_FLIGHT(1024, "1,000 subjects", &pipelined_lua, 0, MANY_SUBJECTS),
    IN_FLIGHT(64, "1,000 subjects, beside a fixed window", &increx, 0, MANY_SUBJECTS),
    IN_FLIGHT(64, "one subject", &pipelined_lua, 2, HOT_SUBJECT),
    IN_FLIGHT(256, "one subject", &pipelined_lua, 2, HOT_SUBJECT),
    IN_FLIGHT(64, "a new subject each time", &pipelined_lua, 1.2, NEW_SUBJECTS),
    IN_FLIGHT(256, "a new subject each time", &pipelined_lua, 1.2, NEW_SUBJECTS),
    {"Limiter, one subject, 64 threads that share writes", &in_threads, &plain,
     .table = AGAINST_PLAIN_CALL, ONE_SUBJECT},
    {"Limiter, one subject, 64 processes that reserve permits", &reserving, &plain,
     .table = AGAINST_PLAIN_CALL, ONE_SUBJECT},
    {0},
};
