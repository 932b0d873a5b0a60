/* The command line. options.py reads the same one for the rows that are written in Python. */
#ifndef BENCH_SETTINGS_H
#define BENCH_SETTINGS_H

#include "measure.h"

enum {
    MAX_TEXTS = 32
};

typedef struct bench_settings {
    bench_plan plan;
    size_t dedup_lines;
    size_t cluster_keys;
    const char *redis;
    const char *redisbloom; /* Or NULL. */
    const char *texts[MAX_TEXTS];
    size_t text_count;
    bool skips_network[NETWORK_COUNT];
    bool only_aims;
    bool json;
} bench_settings;

extern const char settings_usage[];

/* Returns the first word that is unknown or lacks a valid value, or else NULL. */
const char *settings_read(bench_settings *chosen, char **words);

bool settings_choose(const bench_settings *chosen, const char *name, bench_network network,
                     double aim);

#endif
