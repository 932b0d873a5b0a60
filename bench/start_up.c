#include "start_up.h"

#include "measure.h"

#include <support/process.h>

#include <stdio.h>
#include <string.h>

enum {
    PAIRS_IN_A_RUN = 10,
    MOST_PAIRS = 100,
};

static double milliseconds_for(const char *command) {
    int64_t began_us = monotonic_us();
    EXPECT(process_wait(process_start("%s >/dev/null", command)) == 0);
    return (double)(monotonic_us() - began_us) / 1e3;
}

void measure_start_up(const bench_stage *stage, const char *redis, size_t runs, bool json) {
    const char *slash = strrchr(redis, '/');
    char ours[256], peer[4096];
    snprintf(ours, sizeof ours, "caskit counter add views --servers %s", stage->server_lists[0]);
    snprintf(peer, sizeof peer, "'%.*sredis-cli' -h 127.0.0.1 -p %u incr views",
             slash ? (int)(slash - redis) + 1 : 0, redis, stage->redis_port);
    double our_ms[MOST_PAIRS], peer_ms[MOST_PAIRS], ratios[MOST_PAIRS];
    size_t pairs = runs < MOST_PAIRS / PAIRS_IN_A_RUN ? runs * PAIRS_IN_A_RUN : MOST_PAIRS;
    stage_clear(stage);
    for (size_t i = 0; i < pairs; i++) {
        our_ms[i] = milliseconds_for(ours);
        peer_ms[i] = milliseconds_for(peer);
        ratios[i] = peer_ms[i] / our_ms[i];
    }
    printf(json ? "{\"work\":\"%s\",\"ms\":%.2f,\"peer\":{\"name\":\"redis-cli\",\"ms\":%.2f},"
                  "\"ratio\":%.3f}\n"
                : "\n### Start-up\n\n| Work | ms | redis-cli's ms | Ratio |\n|---|--:|--:|--:|\n"
                  "| %s | %.1f | %.1f | %.2f |\n",
           START_UP_ROW, median(our_ms, pairs), median(peer_ms, pairs), median(ratios, pairs));
}
