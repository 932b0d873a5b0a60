#include "rewrite.h"

#include "header.h"
#include "local_copy.h"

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
    size_t count;
    ck_key keys[MAX_REWRITE_PAGES];
    bool missing[MAX_REWRITE_PAGES];
} rewriting;

size_t caskit__rewrite_limit(const caskit_bloom *filter) {
    return CK_MIN(caskit__pages_per_chunk(filter), MAX_REWRITE_PAGES);
}

static caskit_status rewrite_page(void *context, ck_step *step, caskit_error *error) {
    rewriting *self = context;
    const bloom_layout *layout = &self->filter->layout;
    self->missing[step->index] = !step->current.exists;
    if (!step->current.exists) {
        return CASKIT_OK;
    }
    page_rewrite rewrite = {.index = step->index,
                            .origin = step->current.incarnation,
                            .moment = caskit__bloom_moment(layout, step->now_ms)};
    CK_TRY(caskit__page_open(&rewrite.edit.page, self->filter, &step->current, error));
    bool had_memory = self->step(self->context, &rewrite);
    if (had_memory && rewrite.edit.changed) {
        caskit__page_note_size(self->filter, &rewrite.edit.page);
        caskit__page_encode(step->out, &rewrite.edit.page, layout);
        step->action = CK_WRITE;
        step->begins_incarnation = rewrite.takes_new_origin;
    }
    caskit__page_edit_free(&rewrite.edit);
    return had_memory ? CASKIT_OK : CK_NO_MEMORY(error);
}

static caskit_status run_on_all(rewriting *self, ck_step_fn step, void *context) {
    const ck_kind *kind = caskit__page_kind(&self->filter->layout);
    caskit_status statuses[MAX_REWRITE_PAGES];
    caskit__call_renew(self->call);
    return caskit__update_many(
        self->call, self->keys, self->count,
        &(ck_update){.kind = kind, .step = step, .context = context, .repeatable = true}, statuses);
}

/* A drop or a load also makes pages go missing, and must not be left with stray ones. */
static caskit_status replace_missing(rewriting *self) {
    CK_TRY(caskit__header_confirm(self->call, self->filter));
    caskit_status written = run_on_all(self, caskit__stand_in_step, &self->filter->layout);
    caskit_error cause = self->call->error;
    caskit__call_renew(self->call);
    caskit_status confirmed = caskit__header_confirm(self->call, self->filter);
    if (atomic_load(&self->filter->ended) != CASKIT_OK) {
        caskit__bloom_delete(self->call, self->keys, self->count);
        return caskit__header_ended(self->filter, &self->call->error);
    }
    CK_TRY(confirmed);
    self->call->error = cause;
    return written;
}

static bool any_missing(const rewriting *self) {
    bool any = false;
    for (size_t i = 0; i < self->count; i++) {
        any |= self->missing[i];
    }
    return any;
}

static caskit_status rewrite_once(rewriting *self) {
    CK_TRY(run_on_all(self, rewrite_page, self));
    if (any_missing(self)) {
        CK_TRY(replace_missing(self));
        CK_TRY(run_on_all(self, rewrite_page, self));
    }
    return any_missing(self) ? CK_FAIL(&self->call->error, CASKIT_UNAVAILABLE,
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
        .call = call, .filter = filter, .step = step, .context = context, .count = pages->count};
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
