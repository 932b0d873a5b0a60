/* Each `_start` keeps its arguments, with which a task then makes the blocking call. */
#include <caskit/update_async.h>

#include "update/values.h"

#include <caskit-private/start.h>

/* The arguments of all calls. Each sets its own. */
typedef struct given {
    caskit_values *values;
    caskit_bytes name;
    caskit_update_fn update;
    void *context;
    caskit_update_result *result;
    const caskit_bytes *names;
    size_t count;
    caskit_status *statuses;
} given;

static caskit_status start(caskit_call **call, caskit_loop *loop, ck_run_fn run, const given *it,
                           caskit_error *error) {
    const caskit_client *client = it->values ? it->values->client : NULL;
    return caskit__start(call, loop, (ck_start){client, run, it, sizeof *it}, error);
}

static caskit_status run_update(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_update(it->values, it->name, it->update, it->context, it->result, error);
}

caskit_status caskit_update_start(caskit_call **call, caskit_loop *loop, caskit_values *values,
                                  caskit_bytes name, caskit_update_fn update, void *context,
                                  caskit_update_result *result, caskit_error *error) {
    given it = {
        .values = values, .name = name, .update = update, .context = context, .result = result};
    return start(call, loop, run_update, &it, error);
}

static caskit_status run_update_many(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_update_many(it->values, it->names, it->count, it->update, it->context,
                              it->statuses, error);
}

caskit_status caskit_update_many_start(caskit_call **call, caskit_loop *loop, caskit_values *values,
                                       const caskit_bytes *names, size_t count,
                                       caskit_update_fn update, void *context,
                                       caskit_status *statuses, caskit_error *error) {
    given it = {.values = values,
                .names = names,
                .count = count,
                .update = update,
                .context = context,
                .statuses = statuses};
    return start(call, loop, run_update_many, &it, error);
}
