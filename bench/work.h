/* What the benchmark measures: rows, each a job done by caskit and perhaps by a peer. */
#ifndef BENCH_WORK_H
#define BENCH_WORK_H

#include <caskit/core.h>

#include <hiredis.h>
#include <stdbool.h>

typedef struct bench_row bench_row;

typedef enum bench_network {
    LOOPBACK,
    DISTANT, /* Each reply is held back for DISTANCE_US. */
    NETWORK_COUNT
} bench_network;

/* The table that a row is printed in. */
typedef enum bench_table {
    AGAINST_REDIS,
    /* For a technique that would help Redis as much: the peer is caskit without it. */
    AGAINST_PLAIN_CALL,
    MANY_WRITERS,
    SHARDS,
    FLOOR,
    /* The peer is the same work on the same servers, with no record of a cluster. */
    IN_A_CLUSTER,
    TABLE_COUNT
} bench_table;

/* Which memcached a row runs on. A lock waits after a flush, so the last two are never cleared. */
typedef enum bench_server {
    CLEARED,
    SETTLED,
    FULL, /* It evicts, as a cache that other programs have filled with items of many sizes. */
    SERVER_KINDS
} bench_server;

/* One process or thread of a run. The fields from `turn` on begin as zeros. */
typedef struct bench_worker {
    const bench_row *row;
    size_t index;
    const char *servers;
    caskit_transport transport;
    caskit_client *client;       /* Threads share theirs. */
    redisContext *redis;         /* For a side that uses Redis. */
    uint64_t turn;               /* How many times `operate` has run. */
    uint64_t effects;            /* What the stored state must add up to, over all workers. */
    caskit_client *other_client; /* If it makes a second, whose waits count too. */
    void *handles[4];
} bench_worker;

/* Only `operate` is needed, and a peer's `label`. A wrong answer ends the benchmark. */
typedef struct bench_side {
    const char *label;
    bool uses_redis;
    bool needs_redisbloom;
    const char *needs_command; /* One that only a newer Redis has, or NULL. */
    bool threads;              /* The workers are threads of one process, and share its client. */
    /* Not timed. Once for each run, on empty servers, by a worker of its own that is not opened. */
    void (*prepare)(bench_worker *worker);
    /* Not timed. Workers are processes that end after the run, so nothing needs closing. */
    void (*open)(bench_worker *worker);
    /* Returns the number of operations done, or 0 if the work is used up. */
    uint64_t (*operate)(bench_worker *worker);
    /* Timed, after the last operation. */
    void (*finish)(bench_worker *worker);
    /* After the run, by a worker of its own that has been opened. */
    void (*verify)(bench_worker *worker, uint64_t effects);
} bench_side;

/* Lists of rows end with a zeroed one. */
struct bench_row {
    const char *name;
    const bench_side *ours;
    const bench_side *peer;
    double aims[NETWORK_COUNT]; /* The least ratio on the pipelined transport, or 0. */
    size_t workers;             /* 0 means 1. */
    size_t servers;             /* For shards and clusters: up to 3; 0 means 1. */
    size_t size;                /* The row's own measure of its data: subjects, capacity, bytes. */
    size_t batch;               /* Likewise for one call. */
    size_t in_flight;           /* Calls on a loop, and the depth of Redis's pipeline. */
    bench_table table;
    bench_server server;
    bool narrow;     /* In the table of shards: each server is behind a narrow link. */
    bool reads_only; /* So one `prepare` serves all the runs of a side. */
    bool only_pipelined;
};

extern const bench_row limiter_rows[];
extern const bench_row bloom_rows[];
extern const bench_row counter_rows[];
extern const bench_row id_rows[];
extern const bench_row lock_rows[];
extern const bench_row cart_rows[];
extern const bench_row floor_rows[];
extern const bench_row update_rows[];

/* These end the process unless all is well. */
_Noreturn void bench_fail(const char *what);
#define EXPECT(condition) ((condition) ? (void)0 : bench_fail("wrong answer: " #condition))
extern _Thread_local caskit_error bench_error;
#define MUST(call) ((call) == CASKIT_OK ? (void)0 : bench_fail(bench_error.message))

/* Another client on the worker's servers. */
caskit_client *bench_client(const bench_worker *worker);

size_t bench_workers(const bench_row *row);

/* Spreads the turns of all workers evenly and without pattern over `count` things. */
uint64_t bench_pick(const bench_worker *worker, uint64_t count);

typedef struct bench_name {
    char text[32];
} bench_name;
bench_name bench_name_of(uint64_t number);

/* The caller frees it. */
redisReply *redis_next_reply(const bench_worker *worker);
/* An integer reply; 1 for a status such as OK, and 0 for anything else. */
long long redis_next_number(const bench_worker *worker);
/* Loads a script, and returns its digest. */
char *redis_load(const bench_worker *worker, const char *script);

#endif
