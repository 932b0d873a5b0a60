/*
 * Deleting counters. A row first takes all adds so far and is set to 0, in a commit like a
 * syncer's. From then on neither the row nor the counter can give the old total back to the other.
 */
#include "chunks.h"
#include "sync/binding.h"

#include <stdlib.h>

typedef struct deletion {
    name_chunk chunk;
    caskit_shardcounter_total totals[CK_CHUNK_KEYS];
    loaded_row rows[CK_CHUNK_KEYS];
    caskit_shardcounter_change changes[CK_CHUNK_KEYS];
    caskit_shardcounter_change *to_write[CK_CHUNK_KEYS];
} deletion;

/* While a shard is left, its row's checkpoint must stay, or the shard's old adds would count again.
 */
static caskit_status remove_rows(syncer *step, void *context, caskit_error *error) {
    deletion *self = context;
    const name_chunk *chunk = &self->chunk;
    CK_TRY(caskit__database_load(&step->database, chunk->names, chunk->count, self->rows, error));
    size_t count = 0;
    for (size_t i = 0; i < chunk->count; i++) {
        const loaded_row *loaded = &self->rows[i];
        if (self->totals[i].status == CASKIT_NOT_FOUND && loaded->row.total == 0 &&
            (loaded->row.exists || step->database.only_updates)) {
            self->changes[i] = CASKIT_STRUCT(caskit_shardcounter_change, .name = chunk->names[i],
                                             .checkpoint = "", .removes = 1);
            self->to_write[count++] = &self->changes[i];
        }
    }
    return count > 0 ? caskit__syncer_commit(step, step->cursor, self->to_write, count, error)
                     : CASKIT_OK;
}

/* `step` is NULL without a database. */
static caskit_status delete_chunk(deletion *self, syncer *step, name_list *names,
                                  caskit_error *error) {
    if (step) {
        CK_TRY(caskit__sync_names(step, names, NAMED_TO_DELETE, error));
        step->cache_failure.status = ck_without_doubt(step->cache_failure.status);
        CK_TRY(ck_pass_on(&step->cache_failure, error));
    }
    caskit_status status =
        caskit__answer(&self->chunk, &(reconcile_request){.goal = GOAL_DELETE}, error);
    /* A flag can only be that of a counter which has begun again since. */
    CK_TRY(status == CASKIT_STATE_LOST ? CASKIT_OK : status);
    return step ? caskit__syncer_retry(step, remove_rows, self, error) : CASKIT_OK;
}

static caskit_status delete_all(caskit_shardcounter *counters, syncer *step, const name_list *all,
                                caskit_error *error) {
    deletion *self = all->storage.failed ? NULL : malloc(sizeof *self);
    caskit_status status = self ? CASKIT_OK : CK_NO_MEMORY(error);
    if (status == CASKIT_OK && step) {
        status = caskit__binding_read(step, error);
    }
    for (size_t start = 0; start < all->count && status == CASKIT_OK; start += CK_CHUNK_KEYS) {
        name_list names = {.at = all->at + start,
                           .count = CK_MIN(all->count - start, CK_CHUNK_KEYS)};
        self->chunk = (name_chunk){counters, names.at, names.count, self->totals};
        status = delete_chunk(self, step, &names, error);
    }
    free(self);
    return status;
}

caskit_status caskit_shardcounter_delete(caskit_shardcounter *counters,
                                         const caskit_shardcounter_database *database,
                                         const caskit_bytes *names, size_t count,
                                         caskit_error *error) {
    CK_TRY(caskit__check_batch(&(name_chunk){counters, names, count, &CASKIT_SHARDCOUNTER_TOTAL()},
                               error));
    syncer step = {0};
    CK_TRY(database ? caskit__syncer_open(&step, counters, database, error) : CASKIT_OK);
    name_list distinct = {0};
    for (size_t i = 0; i < count; i++) {
        caskit__names_add(&distinct, names[i]);
    }
    caskit__names_make_distinct(&distinct);
    caskit_status status = delete_all(counters, database ? &step : NULL, &distinct, error);
    caskit__names_free(&distinct);
    caskit__syncer_free(&step);
    return status;
}
