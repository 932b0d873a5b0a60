/* Each `_start` keeps its arguments, with which a task then makes the blocking call. */
#include <caskit/idgen_async.h>

#include "handle.h"

#include <caskit-private/start.h>

/* The arguments of all calls. Each sets its own. */
typedef struct given {
    caskit_idgen *ids;
    uint64_t *id;
    uint64_t *batch;
    size_t count;
    caskit_idgen_info *info;
} given;

static caskit_status start(caskit_call **call, caskit_loop *loop, ck_run_fn run, const given *it,
                           caskit_error *error) {
    const caskit_client *client = it->ids ? it->ids->client : NULL;
    return caskit__start(call, loop, (ck_start){client, run, it, sizeof *it}, error);
}

static caskit_status run_next(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_idgen_next(it->ids, it->id, error);
}

caskit_status caskit_idgen_next_start(caskit_call **call, caskit_loop *loop, caskit_idgen *ids,
                                      uint64_t *id, caskit_error *error) {
    given it = {.ids = ids, .id = id};
    return start(call, loop, run_next, &it, error);
}

static caskit_status run_next_many(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_idgen_next_many(it->ids, it->batch, it->count, error);
}

caskit_status caskit_idgen_next_many_start(caskit_call **call, caskit_loop *loop, caskit_idgen *ids,
                                           uint64_t *batch, size_t count, caskit_error *error) {
    given it = {.ids = ids, .batch = batch, .count = count};
    return start(call, loop, run_next_many, &it, error);
}

static caskit_status run_inspect(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_idgen_inspect(it->ids, it->info, error);
}

caskit_status caskit_idgen_inspect_start(caskit_call **call, caskit_loop *loop, caskit_idgen *ids,
                                         caskit_idgen_info *info, caskit_error *error) {
    given it = {.ids = ids, .info = info};
    return start(call, loop, run_inspect, &it, error);
}
