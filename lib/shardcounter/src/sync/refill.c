#include "sync/refill.h"

#include <stdlib.h>

enum {
    /* A longer name would push the cause out of a message. */
    SHOWN_NAME_SIZE = 120
};

/* The counters of a chunk that have CASKIT_NOT_FOUND. */
typedef struct misses {
    name_chunk chunk;
    caskit_bytes names[CK_CHUNK_KEYS];
    caskit_shardcounter_total totals[CK_CHUNK_KEYS];
} misses;

static void fail_misses(const name_chunk *chunk, const caskit_error *cause, caskit_error *worst) {
    for (size_t i = 0; i < chunk->count; i++) {
        if (chunk->totals[i].status == CASKIT_NOT_FOUND) {
            chunk->totals[i] = (caskit_shardcounter_total){.status = cause->status};
            caskit__note_status(worst, cause->status, cause->message);
        }
    }
}

/* NULL if there is nothing to do. */
static misses *gather(const name_chunk *chunk, caskit_error *worst) {
    misses *self = malloc(sizeof *self);
    if (!self) {
        fail_misses(chunk, &(caskit_error){CASKIT_NO_MEMORY, "out of memory"}, worst);
        return NULL;
    }
    size_t count = 0;
    for (size_t i = 0; i < chunk->count; i++) {
        if (chunk->totals[i].status == CASKIT_NOT_FOUND) {
            self->names[count] = chunk->names[i];
            self->totals[count++] = chunk->totals[i];
        }
    }
    if (count == 0) {
        free(self);
        return NULL;
    }
    self->chunk = (name_chunk){chunk->counters, self->names, count, self->totals};
    return self;
}

static void scatter(misses *self, const name_chunk *chunk) {
    for (size_t i = 0, next = 0; i < chunk->count; i++) {
        if (chunk->totals[i].status == CASKIT_NOT_FOUND) {
            chunk->totals[i] = self->totals[next++];
        }
    }
    free(self);
}

/* A flag is no failure here, since seeding clears it. */
static void answer(misses *self, const reconcile_request *request, caskit_error *worst) {
    caskit_error error = {0};
    caskit_status status = caskit__answer(&self->chunk, request, &error);
    caskit__note_status(worst, status == CASKIT_STATE_LOST ? CASKIT_OK : status, error.message);
}

void caskit__answer_misses(const name_chunk *chunk, const reconcile_request *request,
                           caskit_error *worst) {
    misses *self = gather(chunk, worst);
    if (self) {
        answer(self, request, worst);
        scatter(self, chunk);
    }
}

void caskit__refill_prepare(const name_chunk *chunk, caskit_error *worst) {
    misses *self = gather(chunk, worst);
    if (!self) {
        return;
    }
    answer(self, &(reconcile_request){.goal = GOAL_PREPARE, .shards = 1}, worst);
    for (caskit_shardcounter_total *seen = self->totals; seen < self->totals + self->chunk.count;
         seen++) {
        if (has_total(seen) && seen->expires_at_ms != 0) {
            *seen = (caskit_shardcounter_total){.status = CASKIT_MISMATCH};
            caskit__note_status(worst, CASKIT_MISMATCH, NO_LIFETIME_IN_A_DATABASE);
        } else if (has_total(seen)) {
            *seen = (caskit_shardcounter_total){
                .status = CASKIT_NOT_FOUND, .epoch = seen->epoch, .incarnation = seen->incarnation};
        }
    }
    scatter(self, chunk);
}

static void seed_from_rows(misses *self, const name_list *loaded, const loaded_row *rows,
                           seed_order *orders, caskit_error *worst) {
    size_t count = self->chunk.count;
    for (size_t i = 0; i < count; i++) {
        const loaded_row *row =
            &rows[caskit__names_find(loaded->at, loaded->count, self->names[i])];
        /* No counter has incarnation 0, so one whose row is damaged is left alone. */
        orders[i] = (seed_order){&row->row, row->damage ? 0 : self->totals[i].incarnation,
                                 self->totals[i].epoch};
    }
    answer(self, &(reconcile_request){.goal = GOAL_SEED, .orders = orders}, worst);
    for (size_t i = 0; i < count; i++) {
        caskit_bytes name = self->names[i];
        const char *damage = rows[caskit__names_find(loaded->at, loaded->count, name)].damage;
        if (damage) {
            caskit_error cause;
            caskit__describe(&cause, CASKIT_CORRUPT_VALUE, "row %.*s: %s",
                             (int)CK_MIN(name.size, SHOWN_NAME_SIZE), (const char *)name.data,
                             damage);
            self->totals[i].status = CASKIT_CORRUPT_VALUE;
            caskit__note_status(worst, cause.status, cause.message);
        }
    }
}

void caskit__refill_seed(const name_chunk *chunk, const caskit_shardcounter_database *database,
                         caskit_error *worst) {
    misses *self = gather(chunk, worst);
    if (!self) {
        return;
    }
    loaded_row *rows = malloc(self->chunk.count * sizeof *rows);
    seed_order *orders = malloc(self->chunk.count * sizeof *orders);
    name_list distinct = {0};
    for (size_t i = 0; i < self->chunk.count; i++) {
        caskit__names_add(&distinct, self->names[i]);
    }
    caskit__names_make_distinct(&distinct);
    caskit_error error;
    caskit_status status =
        rows && orders && !distinct.storage.failed
            ? caskit__database_load(database, distinct.at, distinct.count, rows, &error)
            : CK_NO_MEMORY(&error);
    if (status == CASKIT_OK) {
        seed_from_rows(self, &distinct, rows, orders, worst);
    } else {
        /* These must not pass for what is so of a counter. */
        bool misleads = status == CASKIT_NOT_FOUND || status == CASKIT_STATE_LOST ||
                        status == CASKIT_OVER_LIMIT;
        error.status = misleads ? CASKIT_IO_ERROR : status;
        fail_misses(&self->chunk, &error, worst);
    }
    free(rows);
    free(orders);
    caskit__names_free(&distinct);
    scatter(self, chunk);
}
