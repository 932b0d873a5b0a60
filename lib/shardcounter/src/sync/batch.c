/* One batch of a sync: load the rows, merge the counters, commit, and refill what is out of step.
 */
#include "sync/refill.h"
#include "sync/syncer.h"

#include <stdlib.h>
#include <string.h>

typedef struct batch {
    name_chunk merged;
    loaded_row *rows;
    counter_base *bases;
    caskit_shardcounter_change
        *changes; /* One for each name. Those with a checkpoint are written. */
    caskit_shardcounter_change **to_write;
    caskit_shardcounter_total *after_commit;
    bool was_lost[CK_CHUNK_KEYS];
    ck_buffer checkpoints;
    caskit_error failure; /* In memcached. */
} batch;

static bool is_answer(const caskit_shardcounter_total *total) {
    return has_total(total) || total->status == CASKIT_NOT_FOUND;
}

static bool same_checkpoint(const counter_checkpoint *a, const counter_checkpoint *b) {
    bool same = a->incarnation == b->incarnation && a->counted == b->counted &&
                a->listed == b->listed && a->slot_count == b->slot_count;
    for (size_t i = 0; same && i < a->slot_count; i++) {
        same = a->slots[i].mark == b->slots[i].mark && a->slots[i].reading == b->slots[i].reading;
    }
    return same;
}

/* Returns whether the row is to be written. A counter that another try would not help is refused,
 * so that it does not hold up the others. */
static bool plan_change(batch *self, size_t index) {
    const caskit_shardcounter_total *merged = &self->merged.totals[index];
    counter_row *row = &self->rows[index].row;
    caskit_shardcounter_change *change = &self->changes[index];
    *change = CASKIT_STRUCT(caskit_shardcounter_change, .name = self->merged.names[index],
                            .is_new = !row->exists);
    counter_row before = *row;
    self->was_lost[index] = merged->status == CASKIT_STATE_LOST ||
                            (is_answer(merged) && row->checkpoint.incarnation != 0 &&
                             row->checkpoint.incarnation != merged->incarnation);
    if (self->rows[index].damaged) {
        caskit__describe(&change->refusal, CASKIT_CORRUPT_VALUE, DAMAGED_CHECKPOINT);
    } else if (merged->status == CASKIT_CORRUPT_VALUE) {
        caskit__describe(&change->refusal, CASKIT_CORRUPT_VALUE, DAMAGED_BASE);
    } else if (merged->expires_at_ms != 0) {
        caskit__describe(&change->refusal, CASKIT_MISMATCH, NO_LIFETIME_IN_A_DATABASE);
    } else if (merged->status == CASKIT_OVER_LIMIT ||
               (has_total(merged) &&
                (!caskit__row_advance(row, &self->bases[index], merged->incarnation) ||
                 __builtin_sub_overflow(row->total, before.total, &change->gain)))) {
        caskit__describe(&change->refusal, CASKIT_OVER_LIMIT, "the total does not fit 64 bits");
    }
    change->total = row->total;
    return change->refusal.status == CASKIT_OK &&
           !same_checkpoint(&before.checkpoint, &row->checkpoint);
}

/*
 * It commits even if no row changes. That stops a slower syncer from committing an older merge
 * after this one has found the row and the counter in step.
 */
static caskit_status merge_and_commit(syncer *step, void *context, caskit_error *error) {
    batch *self = context;
    CK_TRY(caskit__database_load(&step->database, self->merged.names, self->merged.count,
                                 self->rows, error));
    caskit__answer(&self->merged, &(reconcile_request){.goal = GOAL_MERGE, .bases = self->bases},
                   &self->failure);
    caskit__buffer_clear(&self->checkpoints);
    size_t count = 0;
    for (size_t i = 0; i < self->merged.count; i++) {
        if (plan_change(self, i)) {
            caskit__checkpoint_encode(&self->checkpoints, &self->rows[i].row.checkpoint);
            self->to_write[count++] = &self->changes[i];
        }
    }
    if (self->checkpoints.failed) {
        return CK_NO_MEMORY(error);
    }
    const char *text = (const char *)self->checkpoints.data;
    for (size_t i = 0; i < count; i++, text += strlen(text) + 1) {
        self->to_write[i]->checkpoint = text;
    }
    return caskit__syncer_commit(step, step->cursor, self->to_write, count, error);
}

static void note_setbacks(syncer *step, const batch *self,
                          const caskit_shardcounter_total *totals) {
    for (size_t i = 0; i < self->merged.count; i++) {
        if (self->changes[i].refusal.status == CASKIT_OK && !is_answer(&totals[i])) {
            caskit__note_status(&step->setback, (caskit_status)totals[i].status,
                                self->failure.message);
        }
    }
}

/* A counter that is not the one that was merged may have been seeded from the row as it was before
 * the commit. */
static bool needs_refill(const syncer *step, const batch *self, size_t index) {
    const caskit_shardcounter_total *merged = &self->merged.totals[index];
    const caskit_shardcounter_total *now = &self->after_commit[index];
    const counter_row *row = &self->rows[index].row;
    if (self->changes[index].refusal.status != CASKIT_OK || !row->exists) {
        return false;
    }
    if (now->status == CASKIT_NOT_FOUND) {
        return row->checkpoint.incarnation != 0 && !step->options.leave_missing;
    }
    return has_total(now) && (is_miss(now) || now->incarnation != merged->incarnation ||
                              now->epoch != merged->epoch || merged->total != row->total);
}

static void refill(syncer *step, batch *self) {
    name_chunk now = self->merged;
    now.totals = self->after_commit;
    caskit__answer(&now, &(reconcile_request){.goal = GOAL_MERGED}, &self->failure);
    note_setbacks(step, self, now.totals);
    for (size_t i = 0; i < now.count; i++) {
        now.totals[i].status = needs_refill(step, self, i) ? CASKIT_NOT_FOUND : CASKIT_OK;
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
        /* It changed while its row was being read. The next step looks at it again. */
        step->unsettled |= now.totals[i].status == CASKIT_NOT_FOUND;
    }
    note_setbacks(step, self, now.totals);
}

static void report(syncer *step, const batch *self, size_t index) {
    const caskit_shardcounter_change *change = &self->changes[index];
    if (change->refusal.status != CASKIT_OK) {
        caskit__syncer_refuse(step, change->name, &change->refusal);
        return;
    }
    step->report.written += change->checkpoint != NULL;
    step->report.lost += self->was_lost[index];
}

static caskit_status sync_batch(syncer *step, batch *self, caskit_error *error) {
    CK_TRY(caskit__syncer_retry(step, merge_and_commit, self, error));
    note_setbacks(step, self, self->merged.totals);
    for (size_t i = 0; i < self->merged.count; i++) {
        report(step, self, i);
    }
    refill(step, self);
    return CASKIT_OK;
}

caskit_status caskit__sync_names(syncer *self, const name_list *names, caskit_error *error) {
    if (names->storage.failed) {
        return CK_NO_MEMORY(error);
    }
    if (names->count == 0) {
        return CASKIT_OK;
    }
    size_t room = CK_MIN(names->count, CK_CHUNK_KEYS);
    batch work = {
        .merged = {.counters = self->counters, .totals = calloc(room, sizeof *work.merged.totals)},
        .rows = malloc(room * sizeof *work.rows),
        .bases = malloc(room * sizeof *work.bases),
        .changes = malloc(room * sizeof *work.changes),
        .to_write = malloc(room * sizeof(caskit_shardcounter_change *)),
        .after_commit = malloc(room * sizeof *work.after_commit),
    };
    bool allocated = work.merged.totals && work.rows && work.bases && work.changes &&
                     work.to_write && work.after_commit;
    caskit_status status = allocated ? CASKIT_OK : CK_NO_MEMORY(error);
    for (size_t start = 0; start < names->count && status == CASKIT_OK; start += room) {
        work.merged.names = names->at + start;
        work.merged.count = CK_MIN(names->count - start, room);
        status = sync_batch(self, &work, error);
    }
    free(work.merged.totals);
    free(work.rows);
    free(work.bases);
    free(work.changes);
    free(work.to_write);
    free(work.after_commit);
    caskit__buffer_free(&work.checkpoints);
    return status;
}
