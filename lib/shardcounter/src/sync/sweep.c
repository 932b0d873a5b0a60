#include "sync/sweep.h"

#include "handle.h"
#include "sync/search.h"

#include <caskit-private/clock.h>

/* A writer that crashes between its commit and its add leaves no sign, so recounts sweep unasked.
 */
enum {
    REST_PER_SWEPT_MS = 50,
    SHORTEST_REST_MS = 5000,
    LONGEST_REST_MS = 6 * 3600 * 1000,
};

typedef struct sweep_slice {
    sweep_state began_at;
    int64_t began_us;
    ck_buffer after; /* The cursor's own copy lasts only until the next commit. */
    listed_names listed;
    name_list names;
} sweep_slice;

/* A time too far ahead comes from a clock that was wrong. */
static bool has_come(uint64_t due_ms, uint64_t now_ms) {
    return now_ms >= due_ms || due_ms - now_ms > LONGEST_REST_MS;
}

static caskit_status request_if_due(syncer *step, void *unused, caskit_error *error) {
    (void)unused;
    sync_cursor next = step->cursor;
    uint64_t now_ms = (uint64_t)caskit__wall_ms(step->counters->client);
    bool is_due = (next.unlisted_due_ms != 0 && has_come(next.unlisted_due_ms, now_ms)) ||
                  (step->database.recount && has_come(next.recount_due_ms, now_ms));
    if (!step->options.sweep && (!is_due || next.sweep.id != 0)) {
        return CASKIT_OK;
    }
    next.unlisted_due_ms = 0;
    caskit__sweep_request(&next.sweep, caskit__random(step->counters->client));
    return caskit__syncer_commit(step, next, NULL, 0, error);
}

caskit_status caskit__sweep_if_due(syncer *step, caskit_error *error) {
    return caskit__syncer_retry(step, request_if_due, NULL, error);
}

static bool is_last(const sweep_slice *slice) {
    return slice->listed.names.count < CK_CHUNK_KEYS;
}

static void plan_next_recount(const syncer *step, sync_cursor *next, const sweep_slice *slice) {
    const caskit_client *client = step->counters->client;
    uint64_t slice_ms = (uint64_t)(caskit__monotonic_us(client) - slice->began_us) / 1000;
    next->sweep.spent_ms =
        CK_MIN(next->sweep.spent_ms + slice_ms, LONGEST_REST_MS / REST_PER_SWEPT_MS);
    next->recount_due_ms = (uint64_t)caskit__wall_ms(client) +
                           CK_MAX(next->sweep.spent_ms * REST_PER_SWEPT_MS, SHORTEST_REST_MS);
}

static caskit_status store_sweep(syncer *step, void *context, caskit_error *error) {
    const sweep_slice *slice = context;
    sync_cursor next = step->cursor;
    if (!caskit__sweep_at_same_place(&next.sweep, &slice->began_at)) {
        return CASKIT_OK;
    }
    if (step->database.recount) {
        plan_next_recount(step, &next, slice);
    }
    const name_list *listed = &slice->listed.names;
    if (!is_last(slice)) {
        next.sweep.after = listed->at[listed->count - 1];
    } else if (step->database.list_source && !next.sweep.in_source) {
        next.sweep.in_source = true;
        next.sweep.after = (caskit_bytes){0};
    } else {
        next.unsearched = caskit_str(step->report.missed.message);
        next.sweep =
            (sweep_state){.id = next.sweep.again ? caskit__random(step->counters->client) : 0};
    }
    return caskit__syncer_commit(step, next, NULL, 0, error);
}

static caskit_status list_slice(syncer *step, sweep_slice *slice, caskit_error *error) {
    caskit_bytes *after = slice->began_at.after.data ? &slice->began_at.after : NULL;
    if (after) {
        caskit__buffer_append(&slice->after, after->data, after->size);
        *after = caskit__buffer_bytes(&slice->after);
    }
    if (slice->after.failed) {
        return CK_NO_MEMORY(error);
    }
    /* Another syncer, which has a source, may have got this far. */
    if (slice->began_at.in_source && !step->database.list_source) {
        return CASKIT_OK;
    }
    return caskit__database_list(&step->database, slice->began_at.in_source, after, CK_CHUNK_KEYS,
                                 &slice->listed, error);
}

static caskit_status sweep(syncer *step, sweep_slice *slice, const name_list *announced,
                           caskit_error *error) {
    CK_TRY(list_slice(step, slice, error));
    const name_list *listed = &slice->listed.names;
    for (size_t i = 0; i < listed->count; i++) {
        /* No counter can have a longer name. */
        if (listed->at[i].size <= CASKIT_MAX_NAME_SIZE) {
            caskit__names_add(&slice->names, listed->at[i]);
        }
    }
    caskit__names_make_distinct(&slice->names);
    step->report.swept = listed->count;
    CK_TRY(caskit__sync_names(step, &slice->names, NAMED_BY_ROWS, error));
    if (is_last(slice) && may_advance(step) && !step->database.recount) {
        CK_TRY(caskit__search_servers(step, announced, error));
    }
    return may_advance(step) ? caskit__syncer_retry(step, store_sweep, slice, error) : CASKIT_OK;
}

caskit_status caskit__sweep_slice(syncer *step, const name_list *announced, caskit_error *error) {
    sweep_slice slice = {.began_at = step->cursor.sweep,
                         .began_us = caskit__monotonic_us(step->counters->client)};
    caskit_status status = sweep(step, &slice, announced, error);
    caskit__buffer_free(&slice.after);
    caskit__listed_free(&slice.listed);
    caskit__names_free(&slice.names);
    return status;
}
