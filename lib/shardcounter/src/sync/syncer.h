/*
 * One step of a syncer. Every commit is conditional on the cursor, which was read before the rows.
 * So rows and merges reach the table in the order in which they happened, whoever made them.
 */
#ifndef CASKIT_SHARDCOUNTER_SYNCER_H
#define CASKIT_SHARDCOUNTER_SYNCER_H

#include "sync/cursor.h"
#include "sync/database.h"

#include <caskit-private/commands.h>

typedef struct syncer {
    caskit_shardcounter *counters;
    caskit_shardcounter_database database;
    caskit_shardcounter_sync_options options;
    caskit_shardcounter_synced report;
    /* A failure in memcached. The step does what it can, and leaves the cursor's places alone. */
    caskit_error cache_failure;
    bool unsettled; /* No failure, but the same names need another look. */
    bool binds;     /* It has met adds of its family, so the table is for no other from now on. */
    listed_names to_retry; /* Those that were refused earlier, and not yet tried in this step. */

    sync_cursor cursor; /* As last read or committed. */
    ck_buffer cursor_text;
    ck_buffer cursor_bytes;

    ck_key binding_key;
    ck_item binding;
    bool is_second_table; /* The family is another table's. */
} syncer;

/* Checks the arguments. It holds nothing to free until it is used. */
caskit_status caskit__syncer_open(syncer *self, caskit_shardcounter *counters,
                                  const caskit_shardcounter_database *database,
                                  caskit_error *error);
void caskit__syncer_free(syncer *self);

static inline bool may_advance(const syncer *self) {
    return self->cache_failure.status == CASKIT_OK && !self->unsettled;
}

/* CASKIT_MISMATCH if the table is another family's. */
caskit_status caskit__syncer_read_cursor(syncer *self, caskit_error *error);

/* Makes `next` the cursor, under a new version. */
caskit_status caskit__syncer_commit(syncer *self, sync_cursor next,
                                    caskit_shardcounter_change *const *changes, size_t count,
                                    caskit_error *error);

/* Runs `attempt` until its commit meets no rival's, and reads the cursor anew in between. */
typedef caskit_status (*commit_attempt_fn)(syncer *self, void *context, caskit_error *error);
caskit_status caskit__syncer_retry(syncer *self, commit_attempt_fn attempt, void *context,
                                   caskit_error *error);

void caskit__syncer_refuse(syncer *self, caskit_bytes name, const caskit_error *cause);

typedef enum name_source {
    NAMED_BY_NOTICES,
    NAMED_BY_ROWS,
    NAMED_BY_KEYS,
    NAMED_TO_DELETE, /* Their rows take all adds so far, and are set to 0. */
} name_source;

/* Brings the rows and the counters of sorted, distinct names in line with each other. */
caskit_status caskit__sync_names(syncer *self, const name_list *names, name_source source,
                                 caskit_error *error);

#endif
