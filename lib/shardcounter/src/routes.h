/*
 * What one process remembers of counters: their shards, deadlines and heat. The table is bounded,
 * and forgetting is safe, since every shard that takes an add is counted.
 */
#ifndef CASKIT_SHARDCOUNTER_ROUTES_H
#define CASKIT_SHARDCOUNTER_ROUTES_H

#include <caskit/shardcounter.h>

#include <caskit-private/hash.h>
#include <caskit-private/process_local.h>

#include <stdbool.h>

enum {
    ROUTE_COUNT = 4096
};

typedef struct counter_route {
    uint32_t shards; /* 0 until the base has been read. */
    uint32_t turn;   /* Picks the shard for the next add. */
    int64_t expires_at_ms;
    int64_t told_until_us; /* A notice covers the adds that have ended by then. */
} counter_route;

/* This process's adds to shard 0 since a moment, and the shard's value then. */
typedef struct heat_window {
    bool open;
    int64_t opened_at_us;
    int64_t first_value;
    double adds;
    double magnitude;
} heat_window;

typedef struct route_entry {
    ck_hash name;
    /* Rises with each use, and falls when another counter wants this entry. Only an entry at 0 is
     * given away, so rarely used counters do not push out a hot one. */
    uint32_t credit;
    counter_route route;
    heat_window heat;
} route_entry;

typedef struct route_table {
    ck_process_state local;
    uint32_t next_turn;
    bool knows_several_shards;
    route_entry entries[ROUTE_COUNT];
} route_table;

/* One add to shard 0, and the shard's value after it. */
typedef struct heat_sample {
    int64_t now_us;
    int64_t delta;
    int64_t value;
    uint32_t shards;
} heat_sample;

counter_route caskit__route_next(route_table *table, const caskit_client *client, ck_hash name);
void caskit__route_learn(route_table *table, ck_hash name, uint32_t shards, int64_t expires_at_ms);

void caskit__route_told(route_table *table, ck_hash name, int64_t until_us);

/* Raises each of `shards` to the number that the counter is known to have. */
void caskit__route_recall(route_table *table, const caskit_bytes *names, size_t count,
                          uint8_t *shards);

/* 0, or the number of shards that a busy counter should be checked for now. */
uint32_t caskit__route_sample(route_table *table, ck_hash name, const heat_sample *sample,
                              const caskit_shardcounter_options *options);

#endif
