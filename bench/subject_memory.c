#include "subject_memory.h"

#include "work_limiter.h"

#include <caskit/ratelimit.h>

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

enum {
    /* A value grows until its next fold, so the largest after this many hits counts. */
    LAST_HITS = 32
};

static int64_t read_clock(void *now_us) {
    return *(const int64_t *)now_us;
}

static void admit(caskit_ratelimit *limiter, const caskit_ratelimit_policy *policy,
                  const char *subject) {
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    MUST(caskit_ratelimit_hit(limiter, policy, CASKIT_STR(subject), 1, &decision, &bench_error));
    EXPECT(decision.allowed && !decision.degraded);
}

/* Hits of one moment share an entry, so a clock of our own spreads them over the window. */
static uint64_t our_bytes(uint64_t limit) {
    server cache;
    server_start_tcp(&cache, "");
    int64_t now_us = (int64_t)time(NULL) * 1000000;
    caskit_client *client;
    caskit_ratelimit *limiter;
    caskit_ratelimit_policy *policy;
    MUST(caskit_client_new(&client,
                           &CASKIT_CLIENT_OPTIONS(.servers = cache.address, .timeout_ms = 30000,
                                                  .wall_clock_us = read_clock,
                                                  .hook_context = &now_us),
                           &bench_error));
    MUST(caskit_ratelimit_open(&limiter, client, "api", NULL, &bench_error));
    MUST(caskit_ratelimit_policy_new(&policy, &bench_error));
    MUST(caskit_ratelimit_policy_add(policy, "minute", limit, WINDOW_MS, &bench_error));
    /* The first call also stores what a client keeps on each server. */
    admit(limiter, policy, "another");
    uint64_t before = server_stat(&cache, "bytes");
    uint64_t most = before;
    for (uint64_t left = limit; left > 0; left--) {
        admit(limiter, policy, bench_name_of(0).text);
        now_us += (int64_t)(WINDOW_MS * UINT64_C(1000) / limit);
        uint64_t bytes = left <= LAST_HITS ? server_stat(&cache, "bytes") : 0;
        most = bytes > most ? bytes : most;
    }
    caskit_ratelimit_policy_free(policy);
    caskit_ratelimit_close(limiter);
    caskit_client_free(client);
    server_stop(&cache);
    return most - before;
}

static uint64_t redis_bytes(const bench_stage *stage, uint64_t limit) {
    stage_clear(stage);
    bench_entrant entrant = {.row = &(bench_row){0}, .side = &(bench_side){.uses_redis = true}};
    bench_worker worker = stage_worker(stage, &entrant, 0, NULL);
    const char *script = redis_load(&worker, redis_sliding_log);
    bench_name subject = bench_name_of(0);
    for (uint64_t i = 0; i < limit; i++) {
        redisAppendCommand(worker.redis, "EVALSHA %s 1 %s %" PRIu64 " %d %" PRIu64, script,
                           subject.text, limit, WINDOW_MS, i);
    }
    for (uint64_t i = 0; i < limit; i++) {
        EXPECT(redis_next_number(&worker) == 1);
    }
    redisAppendCommand(worker.redis, "MEMORY USAGE %s SAMPLES 0", subject.text);
    uint64_t bytes = (uint64_t)redis_next_number(&worker);
    redisFree(worker.redis);
    caskit_client_free(worker.client);
    return bytes;
}

void measure_subject_memory(const bench_stage *stage, bool json) {
    if (!json) {
        puts("\n### " MEMORY_ROW "\n\n"
             "| Limit for a minute, used up | Bytes of memcached's item "
             "| Bytes of Redis's sliding log |\n|--:|--:|--:|");
    }
    for (uint64_t limit = 100; limit <= 10000; limit *= 100) {
        printf(json ? "{\"work\":\"" MEMORY_ROW "\",\"limit\":%" PRIu64 ",\"bytes\":%" PRIu64
                      ",\"redis_bytes\":%" PRIu64 "}\n"
                    : "| %" PRIu64 " | %" PRIu64 " | %" PRIu64 " |\n",
               limit, our_bytes(limit), redis_bytes(stage, limit));
        fflush(stdout);
    }
}
