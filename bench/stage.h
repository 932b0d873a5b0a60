/* The servers that a benchmark runs on. */
#ifndef BENCH_STAGE_H
#define BENCH_STAGE_H

#include "distance.h"
#include "work.h"

#include <support/slow_relay.h>

typedef char server_list[200];

typedef struct bench_stage {
    server memcached[3];
    server_list server_lists[3]; /* Of one, two and three of them. */
    pid_t narrow_links[3];
    server_list narrow_lists[3];
    pid_t redis_pid;
    uint16_t redis_port;
    bool has_redisbloom;
    server uncleared[SERVER_KINDS]; /* The first is not used. */
    slow_relay to_memcached[SERVER_KINDS];
    slow_relay to_redis;
} bench_stage;

/* One side of a row, and how it reaches its server. */
typedef struct bench_entrant {
    const bench_row *row;
    const bench_side *side;
    bench_network network;
    caskit_transport transport;
} bench_entrant;

/* `redis` is the server's program, and `redisbloom` the module's file or NULL. */
void stage_start(bench_stage *stage, const char *redis, const char *redisbloom);
void stage_clear(const bench_stage *stage);
void stage_stop(bench_stage *stage);

/* Whether the stage's Redis has what the side needs. */
bool stage_can_run(const bench_stage *stage, const bench_side *side);

/* The relays delay nothing until they are told to, so that setting a run up takes little time. */
void stage_delay_replies(const bench_stage *stage, bool delays);

/* As the servers report them. */
typedef struct stage_versions {
    char memcached[32];
    char redis[32];
    char redisbloom[32]; /* Empty without the module. */
} stage_versions;
stage_versions stage_read_versions(const bench_stage *stage);

/* `client` is one to share, or NULL for a new one. */
bench_worker stage_worker(const bench_stage *stage, const bench_entrant *entrant, size_t index,
                          caskit_client *client);

#endif
