/* The public calls that give totals. */
#include "chunks.h"

#include <caskit-private/task.h>

#include <stdlib.h>

static caskit_status answer_chunk(const void *goal, const name_chunk *chunk, caskit_error *error) {
    return caskit__answer(chunk, &(reconcile_request){.goal = *(const reconcile_goal *)goal},
                          error);
}

static caskit_status answer_many(caskit_shardcounter *counters, reconcile_goal goal,
                                 const caskit_bytes *names, size_t count,
                                 caskit_shardcounter_total *totals, caskit_error *error) {
    return caskit__each_chunk(&(name_chunk){counters, names, count, totals}, answer_chunk, &goal,
                              error);
}

caskit_status caskit_shardcounter_get_many(caskit_shardcounter *counters, const caskit_bytes *names,
                                           size_t count, caskit_shardcounter_total *totals,
                                           caskit_error *error) {
    return answer_many(counters, GOAL_GET, names, count, totals, error);
}

caskit_status caskit_shardcounter_merge_many(caskit_shardcounter *counters,
                                             const caskit_bytes *names, size_t count,
                                             caskit_shardcounter_total *totals,
                                             caskit_error *error) {
    return answer_many(counters, GOAL_MERGE, names, count, totals, error);
}

caskit_status caskit_shardcounter_get_merged(caskit_shardcounter *counters,
                                             const caskit_bytes *names, size_t count,
                                             caskit_shardcounter_total *totals,
                                             caskit_error *error) {
    return answer_many(counters, GOAL_MERGED, names, count, totals, error);
}

static caskit_status answer_one(caskit_shardcounter *counters, const reconcile_request *request,
                                caskit_bytes name, caskit_shardcounter_total *total,
                                caskit_error *error) {
    CK_TRY(caskit__check_batch(&(name_chunk){counters, &name, 1, total}, error));
    ck_call call;
    caskit__call_begin(&call, counters->client);
    caskit_shardcounter_total found;
    caskit__reconcile(counters, &call, request, &name, 1, &found);
    caskit__struct_out(total, &found, sizeof found);
    if (found.status == CASKIT_NOT_FOUND) {
        caskit__describe(&call.error, CASKIT_NOT_FOUND, "there is no such counter");
    }
    return caskit__call_end(&call, (caskit_status)found.status, error);
}

caskit_status caskit_shardcounter_get(caskit_shardcounter *counters, caskit_bytes name,
                                      caskit_shardcounter_total *total, caskit_error *error) {
    return answer_one(counters, &(reconcile_request){.goal = GOAL_GET}, name, total, error);
}

caskit_status caskit_shardcounter_merge(caskit_shardcounter *counters, caskit_bytes name,
                                        caskit_shardcounter_total *total, caskit_error *error) {
    return answer_one(counters, &(reconcile_request){.goal = GOAL_MERGE}, name, total, error);
}

caskit_status caskit_shardcounter_restore(caskit_shardcounter *counters, caskit_bytes name,
                                          int64_t seed, uint64_t epoch, uint64_t incarnation,
                                          caskit_shardcounter_total *total, caskit_error *error) {
    CK_TRY(check_handle(counters, error));
    if (epoch == 0 || epoch > MAX_SEQUENCE) {
        return CK_INVALID(error, "the epoch must be from 1 to 2^63 - 1");
    }
    reconcile_request request = {.goal = GOAL_RESTORE,
                                 .shards = counters->options.shards,
                                 .seed = {seed, epoch, incarnation}};
    return answer_one(counters, &request, name, total ? total : &CASKIT_SHARDCOUNTER_TOTAL(),
                      error);
}

typedef struct touched_merge {
    caskit_shardcounter *counters;
    caskit_shardcounter_merged_fn on_merged;
    void *context;
    caskit_error failure;
} touched_merge;

typedef struct merged_call {
    const touched_merge *run;
    caskit_bytes name;
    const caskit_shardcounter_total *total;
    caskit_status status;
} merged_call;

static void pass_on_total(void *argument) {
    merged_call *call = argument;
    call->status = call->run->on_merged(call->run->context, call->name, call->total);
}

static void merge_slice(void *context, const caskit_bytes *names, int64_t *touches, size_t count) {
    touched_merge *run = context;
    caskit_shardcounter_total *totals = malloc(count * sizeof *totals);
    if (!totals) {
        run->failure.status = CK_NO_MEMORY(&run->failure);
        return;
    }
    totals[0] = CASKIT_SHARDCOUNTER_TOTAL();
    caskit_error error;
    caskit_status status = answer_many(run->counters, GOAL_MERGE, names, count, totals, &error);
    if (status != CASKIT_OK && status != CASKIT_STATE_LOST) {
        caskit__note_status(&run->failure, status, error.message);
    }
    for (size_t i = 0; i < count; i++) {
        if (!has_total(&totals[i]) && totals[i].status != CASKIT_NOT_FOUND) {
            continue;
        }
        merged_call call = {run, names[i], &totals[i], CASKIT_OK};
        caskit__call_back(pass_on_total, &call);
        status = call.status;
        if (status == CASKIT_OK) {
            touches[i] = 0;
        } else if (run->failure.status == CASKIT_OK) {
            caskit__describe(&run->failure, status, "on_merged failed: %s",
                             caskit_status_name(status));
        }
    }
    free(totals);
}

caskit_status caskit_shardcounter_merge_touched(caskit_shardcounter *counters,
                                                caskit_shardcounter_merged_fn on_merged,
                                                void *context, caskit_error *error) {
    CK_TRY(check_handle(counters, error));
    if (!on_merged) {
        return CK_INVALID(error, "on_merged is NULL");
    }
    if (counters->options.max_touched == 0) {
        return CK_INVALID(error, "the handle keeps no track of touched counters; set max_touched");
    }
    touched_merge run = {counters, on_merged, context, {0}};
    amount_table *touched = caskit__process_local_find(&counters->touched.local, counters->client);
    if (touched &&
        !caskit__amounts_drain(touched, counters->client, INT64_MAX, merge_slice, &run)) {
        return CK_FAIL(error, CASKIT_CONTENTION,
                       "stopped behind another merge of the touched counters");
    }
    return ck_pass_on(&run.failure, error);
}
