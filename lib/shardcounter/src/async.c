/* Each `_start` keeps its arguments, with which a task then makes the blocking call. */
#include <caskit/shardcounter_async.h>

#include "handle.h"

#include <caskit-private/start.h>

/* The arguments of all calls. Each sets its own. */
typedef struct given {
    caskit_shardcounter *counters;
    caskit_bytes name;
    int64_t delta;
    uint64_t shards;
    caskit_shardcounter_flushed *flushed;
    caskit_shardcounter_total *total;
    const caskit_bytes *names;
    size_t count;
    caskit_shardcounter_total *totals;
    caskit_shardcounter_merged_fn on_merged;
    void *context;
    int64_t seed;
    uint64_t epoch;
    uint64_t incarnation;
    const caskit_shardcounter_database *database;
    const caskit_shardcounter_sync_options *options;
    caskit_shardcounter_synced *synced;
} given;

static caskit_status start(caskit_call **call, caskit_loop *loop, ck_run_fn run, const given *it,
                           caskit_error *error) {
    const caskit_client *client = it->counters ? it->counters->client : NULL;
    return caskit__start(call, loop, (ck_start){client, run, it, sizeof *it}, error);
}

static caskit_status run_add(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_shardcounter_add(it->counters, it->name, it->delta, error);
}

caskit_status caskit_shardcounter_add_start(caskit_call **call, caskit_loop *loop,
                                            caskit_shardcounter *counters, caskit_bytes name,
                                            int64_t delta, caskit_error *error) {
    given it = {.counters = counters, .name = name, .delta = delta};
    return start(call, loop, run_add, &it, error);
}

static caskit_status run_grow(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_shardcounter_grow(it->counters, it->name, it->shards, error);
}

caskit_status caskit_shardcounter_grow_start(caskit_call **call, caskit_loop *loop,
                                             caskit_shardcounter *counters, caskit_bytes name,
                                             uint64_t shards, caskit_error *error) {
    given it = {.counters = counters, .name = name, .shards = shards};
    return start(call, loop, run_grow, &it, error);
}

static caskit_status run_add_buffered(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_shardcounter_add_buffered(it->counters, it->name, it->delta, error);
}

caskit_status caskit_shardcounter_add_buffered_start(caskit_call **call, caskit_loop *loop,
                                                     caskit_shardcounter *counters,
                                                     caskit_bytes name, int64_t delta,
                                                     caskit_error *error) {
    given it = {.counters = counters, .name = name, .delta = delta};
    return start(call, loop, run_add_buffered, &it, error);
}

static caskit_status run_flush(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_shardcounter_flush(it->counters, it->flushed, error);
}

caskit_status caskit_shardcounter_flush_start(caskit_call **call, caskit_loop *loop,
                                              caskit_shardcounter *counters,
                                              caskit_shardcounter_flushed *flushed,
                                              caskit_error *error) {
    given it = {.counters = counters, .flushed = flushed};
    return start(call, loop, run_flush, &it, error);
}

static caskit_status run_get(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_shardcounter_get(it->counters, it->name, it->total, error);
}

caskit_status caskit_shardcounter_get_start(caskit_call **call, caskit_loop *loop,
                                            caskit_shardcounter *counters, caskit_bytes name,
                                            caskit_shardcounter_total *total, caskit_error *error) {
    given it = {.counters = counters, .name = name, .total = total};
    return start(call, loop, run_get, &it, error);
}

static caskit_status run_merge(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_shardcounter_merge(it->counters, it->name, it->total, error);
}

caskit_status caskit_shardcounter_merge_start(caskit_call **call, caskit_loop *loop,
                                              caskit_shardcounter *counters, caskit_bytes name,
                                              caskit_shardcounter_total *total,
                                              caskit_error *error) {
    given it = {.counters = counters, .name = name, .total = total};
    return start(call, loop, run_merge, &it, error);
}

static caskit_status run_get_many(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_shardcounter_get_many(it->counters, it->names, it->count, it->totals, error);
}

caskit_status caskit_shardcounter_get_many_start(caskit_call **call, caskit_loop *loop,
                                                 caskit_shardcounter *counters,
                                                 const caskit_bytes *names, size_t count,
                                                 caskit_shardcounter_total *totals,
                                                 caskit_error *error) {
    given it = {.counters = counters, .names = names, .count = count, .totals = totals};
    return start(call, loop, run_get_many, &it, error);
}

static caskit_status run_merge_many(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_shardcounter_merge_many(it->counters, it->names, it->count, it->totals, error);
}

caskit_status caskit_shardcounter_merge_many_start(caskit_call **call, caskit_loop *loop,
                                                   caskit_shardcounter *counters,
                                                   const caskit_bytes *names, size_t count,
                                                   caskit_shardcounter_total *totals,
                                                   caskit_error *error) {
    given it = {.counters = counters, .names = names, .count = count, .totals = totals};
    return start(call, loop, run_merge_many, &it, error);
}

static caskit_status run_get_merged(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_shardcounter_get_merged(it->counters, it->names, it->count, it->totals, error);
}

caskit_status caskit_shardcounter_get_merged_start(caskit_call **call, caskit_loop *loop,
                                                   caskit_shardcounter *counters,
                                                   const caskit_bytes *names, size_t count,
                                                   caskit_shardcounter_total *totals,
                                                   caskit_error *error) {
    given it = {.counters = counters, .names = names, .count = count, .totals = totals};
    return start(call, loop, run_get_merged, &it, error);
}

static caskit_status run_merge_touched(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_shardcounter_merge_touched(it->counters, it->on_merged, it->context, error);
}

caskit_status caskit_shardcounter_merge_touched_start(caskit_call **call, caskit_loop *loop,
                                                      caskit_shardcounter *counters,
                                                      caskit_shardcounter_merged_fn on_merged,
                                                      void *context, caskit_error *error) {
    given it = {.counters = counters, .on_merged = on_merged, .context = context};
    return start(call, loop, run_merge_touched, &it, error);
}

static caskit_status run_restore(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_shardcounter_restore(it->counters, it->name, it->seed, it->epoch, it->incarnation,
                                       it->total, error);
}

caskit_status caskit_shardcounter_restore_start(caskit_call **call, caskit_loop *loop,
                                                caskit_shardcounter *counters, caskit_bytes name,
                                                int64_t seed, uint64_t epoch, uint64_t incarnation,
                                                caskit_shardcounter_total *total,
                                                caskit_error *error) {
    given it = {.counters = counters,
                .name = name,
                .seed = seed,
                .epoch = epoch,
                .incarnation = incarnation,
                .total = total};
    return start(call, loop, run_restore, &it, error);
}

static caskit_status run_sync(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_shardcounter_sync(it->counters, it->database, it->options, it->synced, error);
}

caskit_status caskit_shardcounter_sync_start(caskit_call **call, caskit_loop *loop,
                                             caskit_shardcounter *counters,
                                             const caskit_shardcounter_database *database,
                                             const caskit_shardcounter_sync_options *options,
                                             caskit_shardcounter_synced *synced,
                                             caskit_error *error) {
    given it = {.counters = counters, .database = database, .options = options, .synced = synced};
    return start(call, loop, run_sync, &it, error);
}

static caskit_status run_get_or_load(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_shardcounter_get_or_load(it->counters, it->database, it->names, it->count,
                                           it->totals, error);
}

caskit_status caskit_shardcounter_get_or_load_start(caskit_call **call, caskit_loop *loop,
                                                    caskit_shardcounter *counters,
                                                    const caskit_shardcounter_database *database,
                                                    const caskit_bytes *names, size_t count,
                                                    caskit_shardcounter_total *totals,
                                                    caskit_error *error) {
    given it = {.counters = counters,
                .database = database,
                .names = names,
                .count = count,
                .totals = totals};
    return start(call, loop, run_get_or_load, &it, error);
}

static caskit_status run_find_misses(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_shardcounter_find_misses(it->counters, it->names, it->count, it->totals, error);
}

caskit_status caskit_shardcounter_find_misses_start(caskit_call **call, caskit_loop *loop,
                                                    caskit_shardcounter *counters,
                                                    const caskit_bytes *names, size_t count,
                                                    caskit_shardcounter_total *totals,
                                                    caskit_error *error) {
    given it = {.counters = counters, .names = names, .count = count, .totals = totals};
    return start(call, loop, run_find_misses, &it, error);
}

static caskit_status run_load_misses(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_shardcounter_load_misses(it->counters, it->database, it->names, it->count,
                                           it->totals, error);
}

caskit_status caskit_shardcounter_load_misses_start(caskit_call **call, caskit_loop *loop,
                                                    caskit_shardcounter *counters,
                                                    const caskit_shardcounter_database *database,
                                                    const caskit_bytes *names, size_t count,
                                                    caskit_shardcounter_total *totals,
                                                    caskit_error *error) {
    given it = {.counters = counters,
                .database = database,
                .names = names,
                .count = count,
                .totals = totals};
    return start(call, loop, run_load_misses, &it, error);
}
