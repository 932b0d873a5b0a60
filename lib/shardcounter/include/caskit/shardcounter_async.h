/*
 * The calls of shardcounter.h in the form that does not block. Each takes the place for the call
 * and a loop, and then the arguments of its blocking form. loop.h says how to go on.
 */
#ifndef CASKIT_SHARDCOUNTER_ASYNC_H
#define CASKIT_SHARDCOUNTER_ASYNC_H

#include <caskit/loop.h>
#include <caskit/shardcounter_sync.h>

#ifdef __cplusplus
extern "C" {
#endif

CASKIT_API caskit_status caskit_shardcounter_add_start(caskit_call **call, caskit_loop *loop,
                                                       caskit_shardcounter *counters,
                                                       caskit_bytes name, int64_t delta,
                                                       caskit_error *error);
CASKIT_API caskit_status caskit_shardcounter_grow_start(caskit_call **call, caskit_loop *loop,
                                                        caskit_shardcounter *counters,
                                                        caskit_bytes name, uint64_t shards,
                                                        caskit_error *error);
CASKIT_API caskit_status caskit_shardcounter_add_buffered_start(caskit_call **call,
                                                                caskit_loop *loop,
                                                                caskit_shardcounter *counters,
                                                                caskit_bytes name, int64_t delta,
                                                                caskit_error *error);
CASKIT_API caskit_status caskit_shardcounter_flush_start(caskit_call **call, caskit_loop *loop,
                                                         caskit_shardcounter *counters,
                                                         caskit_shardcounter_flushed *flushed,
                                                         caskit_error *error);
CASKIT_API caskit_status caskit_shardcounter_get_start(caskit_call **call, caskit_loop *loop,
                                                       caskit_shardcounter *counters,
                                                       caskit_bytes name,
                                                       caskit_shardcounter_total *total,
                                                       caskit_error *error);
CASKIT_API caskit_status caskit_shardcounter_merge_start(caskit_call **call, caskit_loop *loop,
                                                         caskit_shardcounter *counters,
                                                         caskit_bytes name,
                                                         caskit_shardcounter_total *total,
                                                         caskit_error *error);
CASKIT_API caskit_status caskit_shardcounter_get_many_start(caskit_call **call, caskit_loop *loop,
                                                            caskit_shardcounter *counters,
                                                            const caskit_bytes *names, size_t count,
                                                            caskit_shardcounter_total *totals,
                                                            caskit_error *error);
CASKIT_API caskit_status caskit_shardcounter_merge_many_start(
    caskit_call **call, caskit_loop *loop, caskit_shardcounter *counters, const caskit_bytes *names,
    size_t count, caskit_shardcounter_total *totals, caskit_error *error);
CASKIT_API caskit_status caskit_shardcounter_get_merged_start(
    caskit_call **call, caskit_loop *loop, caskit_shardcounter *counters, const caskit_bytes *names,
    size_t count, caskit_shardcounter_total *totals, caskit_error *error);
CASKIT_API caskit_status caskit_shardcounter_merge_touched_start(
    caskit_call **call, caskit_loop *loop, caskit_shardcounter *counters,
    caskit_shardcounter_merged_fn on_merged, void *context, caskit_error *error);
CASKIT_API caskit_status caskit_shardcounter_restore_start(caskit_call **call, caskit_loop *loop,
                                                           caskit_shardcounter *counters,
                                                           caskit_bytes name, int64_t seed,
                                                           uint64_t epoch, uint64_t incarnation,
                                                           caskit_shardcounter_total *total,
                                                           caskit_error *error);

/* The loop stands still while a database callback runs. The two halves of a load avoid that. */
CASKIT_API caskit_status caskit_shardcounter_sync_start(
    caskit_call **call, caskit_loop *loop, caskit_shardcounter *counters,
    const caskit_shardcounter_database *database, const caskit_shardcounter_sync_options *options,
    caskit_shardcounter_synced *synced, caskit_error *error);
CASKIT_API caskit_status caskit_shardcounter_get_or_load_start(
    caskit_call **call, caskit_loop *loop, caskit_shardcounter *counters,
    const caskit_shardcounter_database *database, const caskit_bytes *names, size_t count,
    caskit_shardcounter_total *totals, caskit_error *error);
CASKIT_API caskit_status caskit_shardcounter_find_misses_start(
    caskit_call **call, caskit_loop *loop, caskit_shardcounter *counters, const caskit_bytes *names,
    size_t count, caskit_shardcounter_total *totals, caskit_error *error);
CASKIT_API caskit_status caskit_shardcounter_load_misses_start(
    caskit_call **call, caskit_loop *loop, caskit_shardcounter *counters,
    const caskit_shardcounter_database *database, const caskit_bytes *names, size_t count,
    caskit_shardcounter_total *totals, caskit_error *error);
CASKIT_API caskit_status caskit_shardcounter_delete_start(
    caskit_call **call, caskit_loop *loop, caskit_shardcounter *counters,
    const caskit_shardcounter_database *database, const caskit_bytes *names, size_t count,
    caskit_error *error);

#ifdef __cplusplus
}
#endif

#endif
