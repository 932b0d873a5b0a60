/* One batch of a sync: load the rows, merge the counters, commit, and refill what is out of step.
 */
#include "sync/pace.h"
#include "sync/refill.h"
#include "sync/refusals.h"
#include "sync/room.h"
#include "sync/syncer.h"

#include <stdlib.h>
#include <string.h>

#define TOO_LARGE "the total does not fit 64 bits"

/* It is large, but a small batch touches few of its pages. */
typedef struct batch {
    name_source source;
    bool recounts; /* The rows take `recounted` in place of their gains. */
    name_chunk merged;
    caskit_error untaken;
    ck_buffer checkpoints;
    caskit_error failure; /* In memcached. */
    bool was_lost[CK_CHUNK_KEYS];
    bool was_written[CK_CHUNK_KEYS];
    bool met_new_shard[CK_CHUNK_KEYS]; /* Its adds can be merged only once the row lists it. */
    bool is_postponed[CK_CHUNK_KEYS];
    bool takes_part[CK_CHUNK_KEYS];
    caskit_bytes to_recount[CK_CHUNK_KEYS];
    int64_t recounted[CK_CHUNK_KEYS];
    caskit_shardcounter_total totals[CK_CHUNK_KEYS];
    caskit_shardcounter_total after_commit[CK_CHUNK_KEYS];
    loaded_row rows[CK_CHUNK_KEYS];
    seed_order orders[CK_CHUNK_KEYS]; /* They show each merge its row. */
    counter_base bases[CK_CHUNK_KEYS];
    caskit_shardcounter_change changes[CK_CHUNK_KEYS]; /* Those with a checkpoint are written. */
    caskit_shardcounter_change *to_write[CK_CHUNK_KEYS];
} batch;

static bool is_answer(const caskit_shardcounter_total *total) {
    return has_total(total) || total->status == CASKIT_NOT_FOUND;
}

/* A counter that another try would not help is refused, so that it does not hold up the others. */
static bool must_refuse(const loaded_row *loaded, const caskit_shardcounter_total *merged,
                        caskit_error *refusal) {
    if (loaded->damage) {
        caskit__describe(refusal, CASKIT_CORRUPT_VALUE, "%s", loaded->damage);
    } else if (merged->status == CASKIT_CORRUPT_VALUE) {
        caskit__describe(refusal, CASKIT_CORRUPT_VALUE, DAMAGED_BASE);
    } else if (merged->expires_at_ms != 0) {
        caskit__describe(refusal, CASKIT_MISMATCH, NO_LIFETIME_IN_A_DATABASE);
    } else if (merged->status == CASKIT_OVER_LIMIT) {
        caskit__describe(refusal, CASKIT_OVER_LIMIT, TOO_LARGE);
    }
    return refusal->status != CASKIT_OK;
}

static void note_unknown_shards(batch *self, size_t index) {
    const counter_base *base = &self->bases[index];
    caskit_bytes name = self->merged.names[index];
    for (size_t i = 0; i < base->shard_count; i++) {
        if (!caskit__is_unknown_shard(&self->rows[index].row.checkpoint, base, i)) {
            continue;
        }
        if (base->slots[i].reading == 0) {
            self->met_new_shard[index] = true;
        } else if (!self->recounts) {
            caskit__describe(&self->untaken, CASKIT_STATE_LOST,
                             "row %.*s and perhaps others may lack adds: they left out old shards "
                             "that release 1.1.0 may have counted already",
                             (int)CK_MIN(name.size, SHOWN_NAME_SIZE), (const char *)name.data);
        }
    }
}

/* Returns whether the row is to be written, and if so changes our copy of it. */
static bool plan_change(batch *self, size_t index) {
    const caskit_shardcounter_total *merged = &self->totals[index];
    const counter_base *base = &self->bases[index];
    counter_row *row = &self->rows[index].row;
    caskit_shardcounter_change *change = &self->changes[index];
    *change = CASKIT_STRUCT(caskit_shardcounter_change, .name = self->merged.names[index],
                            .is_new = !row->exists);
    self->met_new_shard[index] = false;
    if (!self->takes_part[index]) {
        return false;
    }
    bool has_vanished = is_answer(merged) && row->checkpoint.incarnation > REPORTED_LOST &&
                        row->checkpoint.incarnation != merged->incarnation;
    self->was_lost[index] |= merged->status == CASKIT_STATE_LOST || has_vanished;
    if (must_refuse(&self->rows[index], merged, &change->refusal) || !is_answer(merged)) {
        return false;
    }
    change->total = self->recounts ? self->recounted[index] : row->total;
    if ((!self->recounts && has_total(merged) && !caskit__row_total(row, base, &change->total)) ||
        __builtin_sub_overflow(change->total, row->total, &change->gain)) {
        caskit__describe(&change->refusal, CASKIT_OVER_LIMIT, TOO_LARGE);
        return false;
    }
    /* Loaders make a counter for any name that is read, and that must not give it a row. */
    if (!row->exists && change->total == 0 &&
        (self->source == NAMED_BY_KEYS || !has_total(merged))) {
        return false;
    }
    row->exists = true;
    row->total = change->total;
    if (!has_total(merged)) {
        row->checkpoint.incarnation = has_vanished ? REPORTED_LOST : row->checkpoint.incarnation;
        return has_vanished || change->gain != 0;
    }
    note_unknown_shards(self, index);
    return caskit__checkpoint_advance(&row->checkpoint, base, merged->incarnation) ||
           change->gain != 0;
}

/* Most rows of a sweep are idle, which two keys show. The search of the servers finds any later
 * shard that has outlived both and that the row does not know of. */
static void leave_out_idle_rows(batch *self, bool *merges) {
    caskit__answer(&self->merged,
                   &(reconcile_request){
                       .goal = GOAL_GET, .only = merges, .shallow = true, .bases = self->bases},
                   NULL);
    for (size_t i = 0; i < self->merged.count; i++) {
        const caskit_shardcounter_total *seen = &self->totals[i];
        const counter_checkpoint *checkpoint = &self->rows[i].row.checkpoint;
        bool is_idle =
            seen->status == CASKIT_NOT_FOUND
                ? !caskit__checkpoint_lists_later_shards(checkpoint)
                : seen->status == CASKIT_OK &&
                      caskit__checkpoint_is_current(checkpoint, &self->bases[i], seen->incarnation);
        merges[i] &= !is_idle;
    }
}

static void merge_counters(syncer *step, batch *self) {
    bool merges[CK_CHUNK_KEYS];
    for (size_t i = 0; i < self->merged.count; i++) {
        const counter_row *row = &self->rows[i].row;
        self->is_postponed[i] =
            self->recounts && self->source != NAMED_TO_DELETE &&
            caskit__recount_must_wait(step->counters, self->merged.names[i], row->total);
        merges[i] = self->takes_part[i] =
            !self->is_postponed[i] && (row->exists || !step->database.only_updates);
        self->totals[i] = (caskit_shardcounter_total){.status = CASKIT_NOT_FOUND};
    }
    if (self->source == NAMED_BY_ROWS || self->source == NAMED_BY_KEYS) {
        leave_out_idle_rows(self, merges);
    }
    caskit__answer(
        &self->merged,
        &(reconcile_request){
            .goal = GOAL_MERGE, .only = merges, .orders = self->orders, .bases = self->bases},
        &self->failure);
}

/* It follows the merge. A like is committed before its add, so the count has all that was merged.
 */
static caskit_status recount(const syncer *step, batch *self, caskit_error *error) {
    caskit_bytes *names = self->to_recount;
    size_t count = 0;
    for (size_t i = 0; i < self->merged.count && self->source != NAMED_TO_DELETE; i++) {
        if (self->takes_part[i]) {
            names[count++] = self->merged.names[i];
        }
    }
    CK_TRY(count > 0
               ? caskit__database_recount(&step->database, names, count, self->recounted, error)
               : CASKIT_OK);
    /* Each count moves up to the place of its name. */
    for (size_t i = self->merged.count; i-- > 0;) {
        self->recounted[i] = count > 0 && self->takes_part[i] ? self->recounted[--count] : 0;
    }
    return CASKIT_OK;
}

/*
 * A syncer commits even if no row changes. That stops a slower syncer from committing an older
 * merge after this one has found the row and the counter in step.
 */
static caskit_status merge_and_commit(syncer *step, void *context, caskit_error *error) {
    batch *self = context;
    CK_TRY(caskit__database_load(&step->database, self->merged.names, self->merged.count,
                                 self->rows, error));
    merge_counters(step, self);
    CK_TRY(self->recounts ? recount(step, self, error) : CASKIT_OK);
    caskit__buffer_clear(&self->checkpoints);
    self->untaken.status = CASKIT_OK;
    size_t count = 0;
    for (size_t i = 0; i < self->merged.count; i++) {
        if (plan_change(self, i)) {
            caskit__checkpoint_encode(&self->checkpoints, &self->rows[i].row.checkpoint);
            self->to_write[count++] = &self->changes[i];
        }
        step->binds |= has_total(&self->totals[i]) && self->rows[i].row.checkpoint.count > 0;
    }
    if (self->checkpoints.failed) {
        return CK_NO_MEMORY(error);
    }
    const char *text = (const char *)self->checkpoints.data;
    for (size_t i = 0; i < count; i++, text += strlen(text) + 1) {
        self->to_write[i]->checkpoint = text;
    }
    sync_cursor next = step->cursor;
    if (self->untaken.status != CASKIT_OK && next.untaken.size == 0) {
        next.untaken = caskit_str(self->untaken.message);
    }
    return caskit__syncer_commit(step, next, self->to_write, count, error);
}

static void note_cache_failures(syncer *step, const batch *self,
                                const caskit_shardcounter_total *totals) {
    for (size_t i = 0; i < self->merged.count; i++) {
        if (self->changes[i].refusal.status == CASKIT_OK && !is_answer(&totals[i])) {
            caskit__note_status(&step->cache_failure, (caskit_status)totals[i].status,
                                self->failure.message);
        }
    }
}

/* A counter that is not the one that was merged may have been seeded from the row as it was before
 * the commit. */
static bool needs_refill(const syncer *step, const batch *self, size_t index) {
    const caskit_shardcounter_total *merged = &self->totals[index];
    const caskit_shardcounter_total *now = &self->after_commit[index];
    const counter_row *row = &self->rows[index].row;
    if (self->changes[index].refusal.status != CASKIT_OK || !row->exists ||
        !self->takes_part[index]) {
        return false;
    }
    if (now->status == CASKIT_NOT_FOUND) {
        return row->checkpoint.incarnation != 0 && !step->options.leave_missing;
    }
    return has_total(now) && (is_miss(now) || now->incarnation != merged->incarnation ||
                              now->epoch != merged->epoch || merged->total != row->total);
}

/* Nobody has asked for a counter that has vanished, so it must not push out what is in use. */
static bool has_room(syncer *step, server_room *room, caskit_bytes name) {
    caskit_error failure = {0};
    caskit_status status = caskit__room_take(room, name, &failure);
    if (status == CASKIT_SERVER_FULL) {
        step->report.left_out++;
    } else {
        caskit__note_status(&step->cache_failure, status, failure.message);
    }
    return status == CASKIT_OK;
}

static void refill(syncer *step, batch *self) {
    name_chunk now = self->merged;
    now.totals = self->after_commit;
    caskit__answer(&now, &(reconcile_request){.goal = GOAL_MERGED}, &self->failure);
    note_cache_failures(step, self, now.totals);
    server_room room = {.counters = step->counters};
    for (size_t i = 0; i < now.count; i++) {
        bool refills = needs_refill(step, self, i) &&
                       (has_total(&now.totals[i]) || has_room(step, &room, now.names[i]));
        now.totals[i].status = refills ? CASKIT_NOT_FOUND : CASKIT_OK;
    }
    self->failure = (caskit_error){0};
    caskit__refill_prepare(&now, &self->failure);
    caskit__refill_seed(&now, &step->database, &self->failure);
    for (size_t i = 0; i < now.count; i++) {
        if (now.totals[i].status == CASKIT_OVER_LIMIT) {
            caskit__describe(&self->changes[i].refusal, CASKIT_OVER_LIMIT,
                             "the counter's epoch is too high for it to take its row's total");
            caskit__syncer_refuse(step, now.names[i], &self->changes[i].refusal);
        }
        /* The counter changed while its row was being read. The next step looks at it again. */
        step->unsettled |= now.totals[i].status == CASKIT_NOT_FOUND;
    }
    note_cache_failures(step, self, now.totals);
}

static void report(syncer *step, const batch *self, size_t index) {
    const caskit_shardcounter_change *change = &self->changes[index];
    if (change->refusal.status != CASKIT_OK) {
        caskit__syncer_refuse(step, change->name, &change->refusal);
        return;
    }
    if (self->recounts && self->takes_part[index] && is_answer(&self->totals[index])) {
        caskit__recount_note(step->counters, change->name, change->total);
    }
    step->report.postponed += self->is_postponed[index];
    step->report.written += self->was_written[index];
    step->report.lost += self->was_lost[index];
}

/* Sets `has_more` if a row now lists a new shard, whose adds it has yet to take. */
static caskit_status write_rows(syncer *step, batch *self, bool *has_more, caskit_error *error) {
    CK_TRY(caskit__syncer_retry(step, merge_and_commit, self, error));
    *has_more = false;
    for (size_t i = 0; i < self->merged.count; i++) {
        const caskit_shardcounter_change *change = &self->changes[i];
        bool is_written = change->checkpoint && change->refusal.status == CASKIT_OK;
        self->was_written[i] |= is_written && (has_total(&self->totals[i]) || change->gain != 0);
        *has_more |= is_written && self->met_new_shard[i];
    }
    return CASKIT_OK;
}

static caskit_status update_refusals(syncer *step, const batch *self, caskit_error *error) {
    name_list refused = {0};
    name_list accepted = {0};
    for (size_t i = 0; i < self->merged.count; i++) {
        if (self->changes[i].refusal.status != CASKIT_OK || self->is_postponed[i]) {
            caskit__names_add(&refused, self->merged.names[i]);
        } else if (step->cursor.refused.size > 0 && is_answer(&self->totals[i])) {
            caskit__names_add(&accepted, self->merged.names[i]);
        }
    }
    caskit_status status = refused.storage.failed || accepted.storage.failed
                               ? CK_NO_MEMORY(error)
                               : caskit__refusals_update(step, &refused, &accepted, error);
    caskit__names_free(&refused);
    caskit__names_free(&accepted);
    return status;
}

/* A row that cannot be made brings no counter back. */
static caskit_status first_refusal(const batch *self, caskit_error *error) {
    for (const caskit_shardcounter_change *each = self->changes;
         each < self->changes + self->merged.count; each++) {
        if (each->refusal.status != CASKIT_OK && !each->is_new) {
            caskit_status status =
                each->refusal.status == CASKIT_CONTENTION ? CASKIT_CONTENTION : CASKIT_MISMATCH;
            return CK_FAIL(error, status, "row %.*s: %s",
                           (int)CK_MIN(each->name.size, SHOWN_NAME_SIZE),
                           (const char *)each->name.data, each->refusal.message);
        }
    }
    return CASKIT_OK;
}

static caskit_status sync_batch(syncer *step, batch *self, caskit_error *error) {
    for (size_t i = 0; i < self->merged.count; i++) {
        self->orders[i] = (seed_order){.row = &self->rows[i].row};
        self->was_lost[i] = self->was_written[i] = false;
    }
    bool has_more;
    CK_TRY(write_rows(step, self, &has_more, error));
    if (has_more) {
        CK_TRY(write_rows(step, self, &has_more, error));
        step->unsettled |= has_more;
    }
    note_cache_failures(step, self, self->totals);
    if (self->source == NAMED_TO_DELETE) {
        return first_refusal(self, error);
    }
    for (size_t i = 0; i < self->merged.count; i++) {
        report(step, self, i);
    }
    CK_TRY(update_refusals(step, self, error));
    refill(step, self);
    return CASKIT_OK;
}

caskit_status caskit__sync_names(syncer *self, const name_list *names, name_source source,
                                 caskit_error *error) {
    if (names->storage.failed) {
        return CK_NO_MEMORY(error);
    }
    if (names->count == 0) {
        return CASKIT_OK;
    }
    batch *work = malloc(sizeof *work);
    if (!work) {
        return CK_NO_MEMORY(error);
    }
    memset(work, 0, offsetof(batch, was_lost));
    work->source = source;
    work->recounts = self->database.recount || source == NAMED_TO_DELETE;
    caskit_status status = CASKIT_OK;
    for (size_t start = 0; start < names->count && status == CASKIT_OK; start += CK_CHUNK_KEYS) {
        work->merged = (name_chunk){self->counters, names->at + start,
                                    CK_MIN(names->count - start, CK_CHUNK_KEYS), work->totals};
        status = sync_batch(self, work, error);
    }
    caskit__buffer_free(&work->checkpoints);
    free(work);
    return status;
}
