/* Reads that turn to the database for what memcached lacks. */
#include "sync/binding.h"
#include "sync/refill.h"

enum {
    MAX_LOADS = 4
};

typedef struct loader {
    caskit_shardcounter_database database;
    bool may_be_behind; /* The caller's totals have the field that says so. */
} loader;

/* Gives the misses CASKIT_NOT_FOUND, and returns whether there are any. */
static bool read_live(const name_chunk *chunk, caskit_error *worst) {
    caskit__read_misses(chunk, worst);
    bool any = false;
    for (size_t i = 0; i < chunk->count; i++) {
        if (is_miss(&chunk->totals[i])) {
            chunk->totals[i] = (caskit_shardcounter_total){.status = CASKIT_NOT_FOUND};
            any = true;
        }
    }
    return any;
}

static bool read_all(const name_chunk *chunk, caskit_error *worst) {
    for (size_t i = 0; i < chunk->count; i++) {
        chunk->totals[i] = (caskit_shardcounter_total){.status = CASKIT_NOT_FOUND};
    }
    return read_live(chunk, worst);
}

/* Turns the counters that are out of reach into misses, and withdraws their failure. */
static void excuse_outage(const loader *self, const name_chunk *chunk, caskit_error *worst) {
    if (!self->may_be_behind) {
        return;
    }
    if (worst->status == CASKIT_UNAVAILABLE) {
        *worst = (caskit_error){0};
    }
    for (caskit_shardcounter_total *each = chunk->totals; each < chunk->totals + chunk->count;
         each++) {
        if (each->status == CASKIT_UNAVAILABLE) {
            *each = (caskit_shardcounter_total){.status = CASKIT_NOT_FOUND, .behind = 1};
        }
        caskit__note_status(worst, (caskit_status)each->status, "a counter could not be read");
    }
}

static caskit_status finish(const loader *self, const name_chunk *chunk, caskit_error *worst) {
    caskit_error cause = {CASKIT_CONTENTION,
                          "memcached lost a counter again while it was being loaded"};
    caskit__fail_misses(chunk, &cause, worst);
    if (worst->status != CASKIT_OK) {
        excuse_outage(self, chunk, worst);
        caskit__answer_from_rows(chunk, &self->database, worst);
    }
    return worst->status;
}

/* The counters would take the totals of rows that never get their adds. A reader need not have the
 * right to see the cursor. */
static bool is_wrong_table(const loader *self, const name_chunk *chunk, caskit_error *worst) {
    syncer reader = {.counters = chunk->counters, .database = self->database};
    caskit_error cause = {0};
    bool differs = self->database.read_cursor &&
                   caskit__binding_read(&reader, &cause) == CASKIT_MISMATCH &&
                   (reader.cursor.family != 0 || reader.is_second_table);
    if (differs) {
        caskit__fail_misses(chunk, &cause, worst);
    }
    caskit__syncer_free(&reader);
    return differs;
}

static caskit_status find_in_chunk(const void *self, const name_chunk *chunk, caskit_error *worst) {
    read_all(chunk, worst);
    caskit__refill_prepare(chunk, worst);
    excuse_outage(self, chunk, worst);
    return worst->status;
}

/* Where seeding fails, another loader or a syncer has usually done it, so reading again will do. */
static caskit_status load_in_chunk(const void *context, const name_chunk *chunk,
                                   caskit_error *worst) {
    const loader *self = context;
    for (caskit_shardcounter_total *each = chunk->totals; each < chunk->totals + chunk->count;
         each++) {
        each->status = self->may_be_behind && each->behind ? CASKIT_UNAVAILABLE : each->status;
        caskit__note_status(worst, (caskit_status)each->status,
                            "a counter could not be read when the misses were sought");
    }
    caskit__refill_seed(chunk, &self->database, worst);
    read_live(chunk, worst);
    return finish(self, chunk, worst);
}

static caskit_status get_or_load_chunk(const void *context, const name_chunk *chunk,
                                       caskit_error *worst) {
    const loader *self = context;
    bool any_miss = read_all(chunk, worst) && !is_wrong_table(self, chunk, worst);
    for (size_t loads = 0; any_miss && loads < MAX_LOADS; loads++) {
        caskit__refill_prepare(chunk, worst);
        caskit__refill_seed(chunk, &self->database, worst);
        any_miss = read_live(chunk, worst);
    }
    return finish(self, chunk, worst);
}

static caskit_status run(chunk_fn work, const caskit_shardcounter_database *database,
                         const name_chunk *all, caskit_error *error) {
    loader self = {.may_be_behind =
                       all->count > 0 && all->totals &&
                       all->totals->struct_size > offsetof(caskit_shardcounter_total, behind)};
    CK_TRY(work == find_in_chunk
               ? check_can_persist(all->counters, error)
               : caskit__database_take(&self.database, database, all->counters, error));
    return caskit__each_chunk(all, work, &self, error);
}

caskit_status caskit_shardcounter_get_or_load(caskit_shardcounter *counters,
                                              const caskit_shardcounter_database *database,
                                              const caskit_bytes *names, size_t count,
                                              caskit_shardcounter_total *totals,
                                              caskit_error *error) {
    return run(get_or_load_chunk, database, &(name_chunk){counters, names, count, totals}, error);
}

caskit_status caskit_shardcounter_find_misses(caskit_shardcounter *counters,
                                              const caskit_bytes *names, size_t count,
                                              caskit_shardcounter_total *totals,
                                              caskit_error *error) {
    return run(find_in_chunk, NULL, &(name_chunk){counters, names, count, totals}, error);
}

caskit_status caskit_shardcounter_load_misses(caskit_shardcounter *counters,
                                              const caskit_shardcounter_database *database,
                                              const caskit_bytes *names, size_t count,
                                              caskit_shardcounter_total *totals,
                                              caskit_error *error) {
    return run(load_in_chunk, database, &(name_chunk){counters, names, count, totals}, error);
}
