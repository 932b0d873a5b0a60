#include "sync/refill.h"

#include <stdlib.h>

void caskit__fail_misses(const name_chunk *chunk, const caskit_error *cause, caskit_error *worst) {
    for (size_t i = 0; i < chunk->count; i++) {
        if (chunk->totals[i].status == CASKIT_NOT_FOUND) {
            chunk->totals[i] = (caskit_shardcounter_total){.status = cause->status};
            caskit__note_status(worst, cause->status, cause->message);
        }
    }
}

static void answer_misses(const name_chunk *chunk, reconcile_request request, caskit_error *worst) {
    bool misses[CK_CHUNK_KEYS];
    for (size_t i = 0; i < chunk->count; i++) {
        misses[i] = chunk->totals[i].status == CASKIT_NOT_FOUND;
    }
    request.only = misses;
    caskit_error error = {0};
    caskit_status status = caskit__answer(chunk, &request, &error);
    /* A flag is no failure here, since seeding clears it. */
    caskit__note_status(worst, status == CASKIT_STATE_LOST ? CASKIT_OK : status, error.message);
    for (size_t i = 0; i < chunk->count; i++) {
        caskit_shardcounter_total *seen = &chunk->totals[i];
        if (misses[i] && seen->expires_at_ms != 0) {
            *seen = (caskit_shardcounter_total){.status = CASKIT_MISMATCH};
            caskit__note_status(worst, CASKIT_MISMATCH, NO_LIFETIME_IN_A_DATABASE);
        } else if (misses[i] && request.goal == GOAL_PREPARE && has_total(seen)) {
            *seen = (caskit_shardcounter_total){
                .status = CASKIT_NOT_FOUND, .epoch = seen->epoch, .incarnation = seen->incarnation};
        }
    }
}

/* A counter that is missing is prepared next, which searches for its other shards. */
void caskit__read_misses(const name_chunk *chunk, caskit_error *worst) {
    answer_misses(chunk, (reconcile_request){.goal = GOAL_GET, .shallow = true}, worst);
}

void caskit__refill_prepare(const name_chunk *chunk, caskit_error *worst) {
    answer_misses(chunk, (reconcile_request){.goal = GOAL_PREPARE, .shards = 1}, worst);
}

static void take_rows(const name_chunk *chunk, bool seeds, const name_list *loaded,
                      const loaded_row *rows, seed_order *orders, caskit_error *worst) {
    for (size_t i = 0; i < chunk->count; i++) {
        if (chunk->totals[i].status != CASKIT_NOT_FOUND) {
            continue;
        }
        caskit_bytes name = chunk->names[i];
        caskit_shardcounter_total *seen = &chunk->totals[i];
        const loaded_row *row = &rows[caskit__names_find(loaded->at, loaded->count, name)];
        orders[i] = (seed_order){&row->row, seen->incarnation, seen->epoch};
        if (row->damage) {
            caskit_error cause;
            caskit__describe(&cause, CASKIT_CORRUPT_VALUE, "row %.*s: %s",
                             (int)CK_MIN(name.size, SHOWN_NAME_SIZE), (const char *)name.data,
                             row->damage);
            caskit__note_status(worst, cause.status, cause.message);
            *seen = (caskit_shardcounter_total){.status = cause.status};
        } else if (!seeds) {
            *seen = (caskit_shardcounter_total){.total = row->row.total, .behind = 1};
        }
    }
    answer_misses(chunk, (reconcile_request){.goal = GOAL_SEED, .orders = orders}, worst);
}

static void load_rows(const name_chunk *chunk, const caskit_shardcounter_database *database,
                      bool seeds, caskit_error *worst) {
    name_list distinct = {0};
    for (size_t i = 0; i < chunk->count; i++) {
        if (chunk->totals[i].status == CASKIT_NOT_FOUND) {
            caskit__names_add(&distinct, chunk->names[i]);
        }
    }
    if (distinct.count == 0 && !distinct.storage.failed) {
        return;
    }
    caskit__names_make_distinct(&distinct);
    loaded_row *rows = malloc(CK_MAX(distinct.count, 1) * sizeof *rows);
    seed_order *orders = malloc(CK_CHUNK_KEYS * sizeof *orders);
    caskit_error error;
    caskit_status status =
        rows && orders && !distinct.storage.failed
            ? caskit__database_load(database, distinct.at, distinct.count, rows, &error)
            : CK_NO_MEMORY(&error);
    if (status == CASKIT_OK) {
        take_rows(chunk, seeds, &distinct, rows, orders, worst);
    } else {
        /* These must not pass for what is so of a counter. */
        bool misleads = status == CASKIT_NOT_FOUND || status == CASKIT_STATE_LOST ||
                        status == CASKIT_OVER_LIMIT;
        error.status = misleads ? CASKIT_IO_ERROR : status;
        caskit__fail_misses(chunk, &error, worst);
    }
    free(rows);
    free(orders);
    caskit__names_free(&distinct);
}

void caskit__refill_seed(const name_chunk *chunk, const caskit_shardcounter_database *database,
                         caskit_error *worst) {
    load_rows(chunk, database, true, worst);
}

void caskit__answer_from_rows(const name_chunk *chunk, const caskit_shardcounter_database *database,
                              caskit_error *worst) {
    load_rows(chunk, database, false, worst);
}
