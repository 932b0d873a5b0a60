#include "sync/refusals.h"

#include "handle.h"

#include <caskit-private/clock.h>

enum {
    /* In bytes. The list takes no further name once it has this size. */
    FULL_LIST_SIZE = 4000,
    /* How long the counters that did not fit wait for their sweep. */
    UNLISTED_WAIT_MS = 600000,
};

typedef struct list_update {
    const name_list *refused;
    const name_list *accepted;
    uint64_t version; /* The cursor's, after the batch's commit. */
} list_update;

static bool contains(const name_list *names, caskit_bytes name) {
    return caskit__names_find(names->at, names->count, name) < names->count;
}

caskit_status caskit__refusals_load(syncer *step, caskit_error *error) {
    ck_reader list = caskit__reader(step->cursor.refused);
    for (caskit_bytes name; caskit__refused_next(&list, &name);) {
        caskit__listed_add(&step->to_retry, name);
    }
    CK_TRY(caskit__listed_finish(&step->to_retry, error));
    caskit__names_make_distinct(&step->to_retry.names);
    return CASKIT_OK;
}

static caskit_status store_list(syncer *step, void *context, caskit_error *error) {
    const list_update *update = context;
    sync_cursor next = step->cursor;
    /* A syncer that has committed since may have been refused a later add to the same row. */
    bool may_remove = next.version == update->version;
    bool is_listed[CK_CHUNK_KEYS] = {0};
    bool has_shrunk = false;
    ck_buffer packed = {0};
    ck_reader list = caskit__reader(next.refused);
    for (caskit_bytes name; caskit__refused_next(&list, &name);) {
        size_t index = caskit__names_find(update->refused->at, update->refused->count, name);
        if (index < update->refused->count) {
            is_listed[index] = true;
        }
        if (may_remove && contains(update->accepted, name)) {
            has_shrunk = true;
        } else {
            caskit__pack_bytes(&packed, name);
        }
    }
    /* What has cured one counter may have cured the unlisted ones too. */
    if (has_shrunk && next.unlisted_due_ms != 0) {
        next.unlisted_due_ms = 0;
        caskit__sweep_request(&next.sweep, caskit__random(step->counters->client));
    }
    for (size_t i = 0; i < update->refused->count; i++) {
        if (!is_listed[i] && packed.size < FULL_LIST_SIZE) {
            caskit__pack_bytes(&packed, update->refused->at[i]);
        } else if (!is_listed[i] && next.unlisted_due_ms == 0) {
            next.unlisted_due_ms =
                (uint64_t)caskit__wall_ms(step->counters->client) + UNLISTED_WAIT_MS;
        }
    }
    bool has_changed = has_shrunk || packed.size != next.refused.size ||
                       next.unlisted_due_ms != step->cursor.unlisted_due_ms;
    next.refused = caskit__buffer_bytes(&packed);
    caskit_status status = packed.failed ? CK_NO_MEMORY(error)
                           : has_changed ? caskit__syncer_commit(step, next, NULL, 0, error)
                                         : CASKIT_OK;
    caskit__buffer_free(&packed);
    return status;
}

caskit_status caskit__refusals_update(syncer *step, const name_list *refused,
                                      const name_list *accepted, caskit_error *error) {
    /* These have had their try in this step. */
    name_list *to_retry = &step->to_retry.names;
    size_t kept = 0;
    for (size_t i = 0; i < to_retry->count; i++) {
        if (!contains(refused, to_retry->at[i]) && !contains(accepted, to_retry->at[i])) {
            to_retry->at[kept++] = to_retry->at[i];
        }
    }
    to_retry->count = kept;
    return caskit__syncer_retry(step, store_list,
                                &(list_update){refused, accepted, step->cursor.version}, error);
}
