/* A step of a syncer: first what the change feed names, then one slice of any sweep, and last the
 * counters that earlier steps had to leave. */
#include "feed/collect.h"
#include "handle.h"
#include "sync/binding.h"
#include "sync/refusals.h"
#include "sync/sweep.h"

#include <caskit-private/clock.h>
#include <caskit-private/task.h>

#include <string.h>

typedef struct feed_pass {
    feed_position began_at[FEED_KEYS];
    feed_poll polled;
} feed_pass;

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

/* Lets the adds end that a notice, or the lack of a key, still covers. A quarter more allows for
 * clocks that run at different rates. */
static void await_covered_adds(syncer *self, const feed_news *news) {
    int64_t cover_us = news->incomplete ? ABSENCE_COVERS_US : news->any ? NOTICE_COVERS_US : 0;
    caskit__sleep_us(self->counters->client, cover_us + cover_us / 4);
    self->unsettled |= caskit__cancelled();
}

static caskit_status follow_feed(syncer *self, feed_pass *pass, caskit_error *error) {
    caskit_client *client = self->counters->client;
    const feed_poll *polled = &pass->polled;
    memcpy(pass->began_at, self->cursor.positions, sizeof pass->began_at);
    memcpy(pass->polled.ends, pass->began_at, sizeof pass->began_at);
    caskit_error unread = {0};
    caskit__feed_collect(&pass->polled, client, &self->counters->feed.keys, &unread);
    CK_TRY(caskit__binding_check(self, error));
    await_covered_adds(self, &polled->news);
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
    self->report.more |= self->cursor.refused.size > 0 &&
                         self->report.refused + self->report.locked + self->report.postponed == 0;
    return status;
}

static caskit_status take_step(syncer *self, caskit_error *error) {
    CK_TRY(caskit__syncer_read_cursor(self, error));
    /* A recounted row may hold likes whose adds are still to come, and those would count twice. */
    if (self->cursor.recount_due_ms != 0 && !self->database.recount) {
        return CK_FAIL(error, CASKIT_MISMATCH,
                       "the table is kept by recounts; say where to recount from, or end them by "
                       "setting state to '' in its _sync table and syncing with --take-over");
    }
    if (self->options.accept_missed) {
        CK_TRY(caskit__syncer_retry(self, accept_missed, NULL, error));
    }
    CK_TRY(caskit__refusals_load(self, error));
    CK_TRY(caskit__sweep_if_due(self, error));
    feed_pass pass = {.polled.also = caskit__binding_item(self)};
    caskit_status status = follow_feed(self, &pass, error);
    if (status == CASKIT_OK && may_advance(self) && pass.polled.has_witnesses) {
        status = caskit__syncer_retry(self, store_witnesses, &pass.polled.witnesses, error);
    }
    if (status == CASKIT_OK && self->cursor.sweep.id != 0) {
        status = caskit__sweep_slice(self, &pass.polled.news.names, error);
    }
    caskit__feed_poll_free(&pass.polled);
    caskit__binding_keep(self);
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
    syncer self;
    CK_TRY(caskit__syncer_open(&self, counters, database, error));
    CK_TRY(caskit__struct_in(&self.options, sizeof self.options, options, error));
    CK_TRY(caskit__struct_check(synced, error));
    caskit_status status = take_step(&self, error);
    caskit__struct_out(synced, &self.report, sizeof self.report);
    caskit__syncer_free(&self);
    return status;
}
