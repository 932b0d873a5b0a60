/* A step of a syncer: first what the change feed names, and then one slice of any sweep. The last
 * slice is followed by a search for counters that have no row. Last come those that were refused
 * earlier. */
#include "feed/collect.h"
#include "handle.h"
#include "sync/refusals.h"
#include "sync/search.h"

#include <caskit-private/clock.h>

#include <string.h>

typedef struct feed_pass {
    feed_position began_at[FEED_KEYS];
    feed_poll polled;
} feed_pass;

typedef struct sweep_slice {
    const name_list *announced; /* This step has synced them already. */
    sweep_state began_at;
    ck_buffer after; /* The cursor's own copy lasts only until the next commit. */
    listed_names listed;
    name_list names;
} sweep_slice;

/* If another syncer has moved the cursor meanwhile, its places stand. */
static caskit_status store_positions(syncer *self, void *context, caskit_error *error) {
    const feed_pass *pass = context;
    sync_cursor next = self->cursor;
    if (memcmp(next.positions, pass->began_at, sizeof next.positions) != 0) {
        self->report.more |= pass->polled.news.incomplete;
        return CASKIT_OK;
    }
    memcpy(next.positions, pass->polled.ends, sizeof next.positions);
    /* The sweep is stored with the places that skip the gap, so that no crash can part them. */
    if (pass->polled.news.incomplete) {
        caskit__sweep_request(&next.sweep, caskit__random(self->counters->client));
    }
    return caskit__syncer_commit(self, next, NULL, 0, error);
}

static bool may_advance(const syncer *self) {
    return self->cache_failure.status == CASKIT_OK && !self->unsettled;
}

static caskit_status follow_feed(syncer *self, feed_pass *pass, caskit_error *error) {
    caskit_client *client = self->counters->client;
    const feed_poll *polled = &pass->polled;
    memcpy(pass->began_at, self->cursor.positions, sizeof pass->began_at);
    memcpy(pass->polled.ends, pass->began_at, sizeof pass->began_at);
    caskit_error unread = {0};
    caskit__feed_collect(&pass->polled, client, &self->counters->feed.keys, &unread);
    self->report.changed = polled->news.names.count;
    self->report.more = polled->raced;
    caskit_status status = caskit__sync_names(self, &polled->news.names, NAMED_BY_NOTICES, error);
    if (status == CASKIT_OK && may_advance(self) &&
        memcmp(polled->ends, pass->began_at, sizeof pass->began_at) != 0) {
        status = caskit__syncer_retry(self, store_positions, pass, error);
    }
    if (polled->news.any) {
        self->report.lag_ms = (uint64_t)CK_MAX(caskit__wall_ms(client) - polled->news.oldest_ms, 0);
    }
    caskit__note_status(&self->cache_failure, unread.status, unread.message);
    return status;
}

static caskit_status store_witnesses(syncer *self, void *context, caskit_error *error) {
    const uint64_t *digest = context;
    sync_cursor next = self->cursor;
    if (next.witnesses == *digest) {
        return CASKIT_OK;
    }
    next.witnesses = *digest;
    caskit__sweep_request(&next.sweep, caskit__random(self->counters->client));
    return caskit__syncer_commit(self, next, NULL, 0, error);
}

static bool is_last(const sweep_slice *slice) {
    return slice->listed.names.count < CK_CHUNK_KEYS;
}

static caskit_status store_sweep(syncer *self, void *context, caskit_error *error) {
    const sweep_slice *slice = context;
    sync_cursor next = self->cursor;
    if (!caskit__sweep_at_same_place(&next.sweep, &slice->began_at)) {
        return CASKIT_OK;
    }
    if (is_last(slice)) {
        next.unsearched = caskit_str(self->report.missed.message);
    }
    const name_list *listed = &slice->listed.names;
    caskit__sweep_advance(&next.sweep, is_last(slice) ? NULL : &listed->at[listed->count - 1],
                          caskit__random(self->counters->client));
    return caskit__syncer_commit(self, next, NULL, 0, error);
}

static caskit_status sweep_one_slice(syncer *self, sweep_slice *slice, caskit_error *error) {
    slice->began_at = self->cursor.sweep;
    caskit_bytes *after = slice->began_at.after.data ? &slice->began_at.after : NULL;
    if (after) {
        caskit__buffer_append(&slice->after, after->data, after->size);
        *after = caskit__buffer_bytes(&slice->after);
    }
    if (slice->after.failed) {
        return CK_NO_MEMORY(error);
    }
    CK_TRY(caskit__database_list(&self->database, after, CK_CHUNK_KEYS, &slice->listed, error));
    const name_list *listed = &slice->listed.names;
    for (size_t i = 0; i < listed->count; i++) {
        /* No counter can have a longer name. */
        if (listed->at[i].size <= CASKIT_MAX_NAME_SIZE) {
            caskit__names_add(&slice->names, listed->at[i]);
        }
    }
    caskit__names_make_distinct(&slice->names);
    self->report.swept = listed->count;
    CK_TRY(caskit__sync_names(self, &slice->names, NAMED_BY_ROWS, error));
    if (is_last(slice) && may_advance(self)) {
        CK_TRY(caskit__search_servers(self, slice->announced, error));
    }
    return may_advance(self) ? caskit__syncer_retry(self, store_sweep, slice, error) : CASKIT_OK;
}

static caskit_status accept_missed(syncer *self, void *unused, caskit_error *error) {
    (void)unused;
    sync_cursor next = self->cursor;
    if (next.unsearched.size == 0 && next.untaken.size == 0) {
        return CASKIT_OK;
    }
    next.unsearched = next.untaken = (caskit_bytes){0};
    return caskit__syncer_commit(self, next, NULL, 0, error);
}

static void add_warning(caskit_error *missed, caskit_bytes warning) {
    if (warning.size > 0) {
        caskit__describe(missed, CASKIT_STATE_LOST, "%.*s%s%s", (int)warning.size,
                         (const char *)warning.data, missed->status == CASKIT_OK ? "" : "; and ",
                         missed->message);
    }
}

static caskit_status retry_refused(syncer *self, caskit_error *error) {
    listed_names due = self->to_retry;
    self->to_retry = (listed_names){0};
    caskit_status status = caskit__sync_names(self, &due.names, NAMED_BY_NOTICES, error);
    caskit__listed_free(&due);
    /* Another syncer has changed the list meanwhile. */
    self->report.more |= self->cursor.refused.size > 0 && self->report.refused == 0;
    return status;
}

static caskit_status take_step(syncer *self, caskit_error *error) {
    CK_TRY(caskit__syncer_read_cursor(self, error));
    if (self->options.accept_missed) {
        CK_TRY(caskit__syncer_retry(self, accept_missed, NULL, error));
    }
    CK_TRY(caskit__refusals_load(self, error));
    feed_pass pass = {0};
    caskit_status status = follow_feed(self, &pass, error);
    if (status == CASKIT_OK && may_advance(self) && pass.polled.has_witnesses) {
        status = caskit__syncer_retry(self, store_witnesses, &pass.polled.witnesses, error);
    }
    if (status == CASKIT_OK && self->cursor.sweep.id != 0) {
        sweep_slice slice = {.announced = &pass.polled.news.names};
        status = sweep_one_slice(self, &slice, error);
        caskit__buffer_free(&slice.after);
        caskit__listed_free(&slice.listed);
        caskit__names_free(&slice.names);
    }
    caskit__feed_poll_free(&pass.polled);
    if (status == CASKIT_OK && self->cursor.sweep.id == 0) {
        status = retry_refused(self, error);
    }
    if (status == CASKIT_OK) {
        if (self->report.missed.status == CASKIT_OK) {
            add_warning(&self->report.missed, self->cursor.unsearched);
        }
        add_warning(&self->report.missed, self->cursor.untaken);
    }
    self->report.more |= self->cursor.sweep.id != 0 || self->unsettled;
    /* A merge in doubt is just made again, so the caller has no outcome to wonder about. */
    self->cache_failure.status = ck_without_doubt(self->cache_failure.status);
    return status == CASKIT_OK ? ck_pass_on(&self->cache_failure, error) : status;
}

caskit_status caskit_shardcounter_sync(caskit_shardcounter *counters,
                                       const caskit_shardcounter_database *database,
                                       const caskit_shardcounter_sync_options *options,
                                       caskit_shardcounter_synced *synced, caskit_error *error) {
    syncer self = {.counters = counters};
    CK_TRY(caskit__database_take(&self.database, database, counters, error));
    CK_TRY(caskit__struct_in(&self.options, sizeof self.options, options, error));
    CK_TRY(caskit__struct_check(synced, error));
    if (!self.database.list || !self.database.read_cursor || !self.database.commit) {
        return CK_INVALID(error, "a sync needs the database's `list`, `read_cursor` and `commit`");
    }
    caskit_status status = take_step(&self, error);
    caskit__struct_out(synced, &self.report, sizeof self.report);
    caskit__listed_free(&self.to_retry);
    caskit__buffer_free(&self.cursor_text);
    caskit__buffer_free(&self.cursor_bytes);
    return status;
}
