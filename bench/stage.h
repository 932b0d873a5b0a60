/* The servers that a benchmark runs on. */
#ifndef BENCH_STAGE_H
#define BENCH_STAGE_H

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
    slow_relay to_memcached;
    slow_relay to_redis;
    caskit_transport transport;
} bench_stage;

void stage_start(bench_stage *stage);
void stage_clear(const bench_stage *stage);
void stage_stop(bench_stage *stage);

/* `client` is one to share, or NULL for a new one. */
bench_worker stage_worker(const bench_stage *stage, const bench_row *row, const bench_side *side,
                          size_t index, caskit_client *client);

#endif
