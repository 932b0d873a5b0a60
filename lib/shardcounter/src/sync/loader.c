/* Reads that turn to the database for what memcached lacks. */
#include "sync/refill.h"

enum {
    MAX_LOADS = 4
};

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

static caskit_status give_up_on_misses(const name_chunk *chunk, caskit_error *worst) {
    caskit_error cause = {CASKIT_CONTENTION,
                          "memcached lost a counter again while it was being loaded"};
    caskit__fail_misses(chunk, &cause, worst);
    return worst->status;
}

static caskit_status find_in_chunk(const void *unused, const name_chunk *chunk,
                                   caskit_error *worst) {
    (void)unused;
    read_all(chunk, worst);
    caskit__refill_prepare(chunk, worst);
    return worst->status;
}

/* Where seeding fails, another loader or a syncer has usually done it, so reading again will do. */
static caskit_status load_in_chunk(const void *database, const name_chunk *chunk,
                                   caskit_error *worst) {
    for (size_t i = 0; i < chunk->count; i++) {
        caskit__note_status(worst, (caskit_status)chunk->totals[i].status,
                            "a counter could not be read when the misses were sought");
    }
    caskit__refill_seed(chunk, database, worst);
    read_live(chunk, worst);
    return give_up_on_misses(chunk, worst);
}

static caskit_status get_or_load_chunk(const void *database, const name_chunk *chunk,
                                       caskit_error *worst) {
    bool any_miss = read_all(chunk, worst);
    for (size_t loads = 0; any_miss && loads < MAX_LOADS; loads++) {
        caskit__refill_prepare(chunk, worst);
        caskit__refill_seed(chunk, database, worst);
        any_miss = read_live(chunk, worst);
    }
    return give_up_on_misses(chunk, worst);
}

caskit_status caskit_shardcounter_get_or_load(caskit_shardcounter *counters,
                                              const caskit_shardcounter_database *database,
                                              const caskit_bytes *names, size_t count,
                                              caskit_shardcounter_total *totals,
                                              caskit_error *error) {
    caskit_shardcounter_database callbacks;
    CK_TRY(caskit__database_take(&callbacks, database, counters, error));
    return caskit__each_chunk(&(name_chunk){counters, names, count, totals}, get_or_load_chunk,
                              &callbacks, error);
}

caskit_status caskit_shardcounter_find_misses(caskit_shardcounter *counters,
                                              const caskit_bytes *names, size_t count,
                                              caskit_shardcounter_total *totals,
                                              caskit_error *error) {
    CK_TRY(check_can_persist(counters, error));
    return caskit__each_chunk(&(name_chunk){counters, names, count, totals}, find_in_chunk, NULL,
                              error);
}

caskit_status caskit_shardcounter_load_misses(caskit_shardcounter *counters,
                                              const caskit_shardcounter_database *database,
                                              const caskit_bytes *names, size_t count,
                                              caskit_shardcounter_total *totals,
                                              caskit_error *error) {
    caskit_shardcounter_database callbacks;
    CK_TRY(caskit__database_take(&callbacks, database, counters, error));
    return caskit__each_chunk(&(name_chunk){counters, names, count, totals}, load_in_chunk,
                              &callbacks, error);
}
