#include "rewrite.h"

#include "header.h"
#include "local_copy.h"
#include "source.h"

#include <caskit-private/checks.h>

enum {
    /* One lost reply or one busy page should not undo hours of work. */
    ATTEMPTS = 3
};

typedef struct rewriting {
    ck_call *call;
    caskit_bloom *filter;
    page_rewrite_fn step;
    void *context;
    const page_list *pages;
    ck_key keys[MAX_REWRITE_PAGES];
    caskit_status statuses[MAX_REWRITE_PAGES];
    bool any_missing;
} rewriting;

size_t caskit__rewrite_limit(const caskit_bloom *filter) {
    return CK_MIN(caskit__pages_per_chunk(filter), MAX_REWRITE_PAGES);
}

static caskit_status rewrite_page(void *context, ck_step *step, caskit_error *error) {
    rewriting *self = context;
    const bloom_layout *layout = &self->filter->layout;
    if (!step->current.exists) {
        self->any_missing = true;
        return CASKIT_OK;
    }
    page_rewrite rewrite = {.index = step->index,
                            .number = self->pages->numbers[step->index],
                            .origin = step->current.incarnation,
                            .moment = caskit__bloom_moment(layout, step->now_ms)};
    CK_TRY(caskit__page_open(&rewrite.edit, self->filter, step->current.body, error));
    caskit__source_note_page(self->filter, rewrite.number, &rewrite.edit.page);
    bool had_memory = self->step(self->context, &rewrite);
    if (had_memory && rewrite.edit.changed) {
        caskit__page_note_size(self->filter, &rewrite.edit.page);
        caskit__page_store(step->out, &rewrite.edit, self->filter, step->now_ms);
        step->action = CK_WRITE;
        step->begins_incarnation = rewrite.takes_new_origin;
    }
    caskit__page_edit_free(&rewrite.edit);
    return had_memory ? CASKIT_OK : CK_NO_MEMORY(error);
}

/* An `add` can land at any later time, so a stand-in has no date until a `cas` gives it one. */
static caskit_status stand_in_step(void *filter, ck_step *step, caskit_error *error) {
    (void)error;
    if (!step->current.exists) {
        caskit__page_store(step->out, &(bloom_edit){.page = stand_in_at(step->now_ms)}, filter,
                           step->now_ms);
        step->action = CK_WRITE;
    }
    return CASKIT_OK;
}

caskit_status caskit__place_stand_ins(ck_call *call, caskit_bloom *filter, const ck_key *keys,
                                      size_t count, caskit_status *statuses,
                                      caskit_error *write_failure) {
    ck_update update = {.kind = caskit__page_kind(&filter->layout),
                        .step = stand_in_step,
                        .context = filter,
                        .repeatable = true};
    caskit_status status = caskit__update_many(call, keys, count, &update, statuses);
    /* No item was in that write. */
    ck_keep_first(write_failure, ck_without_doubt(status), call->error.message);
    status = caskit__header_confirm(call, filter);
    if (atomic_load(&filter->ended) != CASKIT_OK) {
        caskit__bloom_delete(call, keys, count);
        return caskit__header_ended(filter, &call->error);
    }
    return status;
}

static caskit_status rewrite_all(rewriting *self) {
    ck_update update = {.kind = caskit__page_kind(&self->filter->layout),
                        .step = rewrite_page,
                        .context = self,
                        .repeatable = true};
    self->any_missing = false;
    caskit__call_renew(self->call);
    return caskit__update_many(self->call, self->keys, self->pages->count, &update, self->statuses);
}

static caskit_status rewrite_once(rewriting *self) {
    CK_TRY(rewrite_all(self));
    if (self->any_missing) {
        caskit_error failure = {0};
        CK_TRY(caskit__header_confirm(self->call, self->filter));
        caskit__call_renew(self->call);
        CK_TRY(caskit__place_stand_ins(self->call, self->filter, self->keys, self->pages->count,
                                       self->statuses, &failure));
        CK_TRY(ck_pass_on(&failure, &self->call->error));
        CK_TRY(rewrite_all(self));
    }
    return self->any_missing ? CK_FAIL(&self->call->error, CASKIT_UNAVAILABLE,
                                       "memcached loses pages of the filter as fast as they are "
                                       "written; it may need more memory")
                             : CASKIT_OK;
}

static bool may_pass(caskit_status status) {
    return status == CASKIT_UNAVAILABLE || status == CASKIT_OUTCOME_UNKNOWN ||
           status == CASKIT_CONTENTION;
}

caskit_status caskit__pages_rewrite(ck_call *call, caskit_bloom *filter, const page_list *pages,
                                    page_rewrite_fn step, void *context) {
    rewriting self = {
        .call = call, .filter = filter, .step = step, .context = context, .pages = pages};
    for (size_t i = 0; i < pages->count; i++) {
        caskit__page_key(&self.keys[i], filter, filter->incarnation, pages->numbers[i]);
    }
    caskit_status status = rewrite_once(&self);
    for (int attempt = 1; attempt < ATTEMPTS && may_pass(status); attempt++) {
        status = rewrite_once(&self);
    }
    for (size_t i = 0; i < pages->count; i++) {
        caskit__local_copy_forget(filter, pages->numbers[i]);
    }
    return status;
}
