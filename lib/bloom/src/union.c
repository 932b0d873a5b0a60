/* Adding all that one filter holds to another, a few pages at a time. */
#include "header.h"
#include "merge.h"
#include "rewrite.h"

#include <caskit-private/checks.h>

typedef struct uniting {
    caskit_bloom *into;
    caskit_bloom *from;
    bool may_have_changed;

    /* The pages of `from` that are in hand. */
    page_list pages;
    ck_buffer bodies[MAX_REWRITE_PAGES];
    bloom_page sources[MAX_REWRITE_PAGES];
    bool any_missing;
} uniting;

static caskit_status keep_source(void *context, const page_view *view, caskit_error *error) {
    uniting *self = context;
    self->any_missing |= !view->exists;
    ck_buffer *body = &self->bodies[view->index];
    caskit__buffer_clear(body);
    caskit__page_encode(body, &view->page, &self->from->layout);
    if (body->failed) {
        return CK_NO_MEMORY(error);
    }
    caskit__page_decode(&self->sources[view->index], &self->from->layout,
                        caskit__buffer_bytes(body));
    return CASKIT_OK;
}

static bool merge_source(void *context, page_rewrite *rewrite) {
    uniting *self = context;
    const bloom_page *source = &self->sources[rewrite->index];
    /* A repair under way was not given what the source has lost, so it must not heal this page. */
    rewrite->takes_new_origin = source->doubt_until_ms == ENDLESS_DOUBT;
    rewrite->edit.changed = rewrite->takes_new_origin;
    bool merged = caskit__page_merge(&rewrite->edit, &rewrite->moment, source);
    self->may_have_changed |= rewrite->edit.changed;
    return merged;
}

static caskit_status unite_chunk(ck_call *call, uniting *self, uint32_t first) {
    size_t most = CK_MIN(caskit__rewrite_limit(self->into), caskit__rewrite_limit(self->from));
    self->pages.count = CK_MIN(most, self->into->layout.pages - first);
    for (uint32_t i = 0; i < self->pages.count; i++) {
        self->pages.numbers[i] = first + i;
    }
    self->any_missing = false;
    caskit__call_renew(call);
    CK_TRY(caskit__pages_read_range(call, self->from, first, self->pages.count, NO_SERVER,
                                    keep_source, self));
    /* A drop or a load of the source must not pass for a loss, and put the target in doubt. */
    if (self->any_missing) {
        CK_TRY(caskit__header_confirm(call, self->from));
    }
    return caskit__pages_rewrite(call, self->into, &self->pages, merge_source, self);
}

static caskit_status unite(ck_call *call, uniting *self) {
    CK_TRY(caskit__header_confirm(call, self->into));
    CK_TRY(caskit__header_confirm(call, self->from));
    uint32_t pages = self->into->layout.pages;
    for (uint32_t done = 0; done < pages;) {
        CK_TRY(unite_chunk(call, self, done));
        done += (uint32_t)self->pages.count;
        caskit__pages_progress(self->into, done, pages);
    }
    return caskit__header_keep_alive(call, self->into);
}

caskit_status caskit_bloom_union(caskit_bloom *into, caskit_bloom *from,
                                 caskit_bloom_report *report, caskit_error *error) {
    if (!into || !from) {
        return CK_INVALID(error, "the %s filter is NULL", into ? "source" : "target");
    }
    if (into->client != from->client) {
        return CK_INVALID(error, "the two filters must be opened with one client");
    }
    CK_TRY(caskit__struct_check(report, error));
    CK_TRY(caskit__filter_follow(&into, error));
    CK_TRY(caskit__filter_follow(&from, error));
    CK_TRY(caskit__layout_match_source(&from->layout, &into->layout, error));
    ck_call call;
    caskit__call_begin(&call, into->client);
    uniting self = {.into = into, .from = from};
    caskit_error cause;
    caskit_status status = caskit__call_end(&call, unite(&call, &self), &cause);
    for (size_t i = 0; i < MAX_REWRITE_PAGES; i++) {
        caskit__buffer_free(&self.bodies[i]);
    }
    if (status == CASKIT_OK && report) {
        status = caskit_bloom_info(into, report, &cause);
    }
    if (status == CASKIT_OK) {
        return status;
    }
    /* The other statuses would say that the target is as it was. */
    if (self.may_have_changed && atomic_load(&into->ended) == CASKIT_OK) {
        return CK_FAIL(error, CASKIT_OUTCOME_UNKNOWN,
                       "%s; the union may be incomplete, and is safe to repeat", cause.message);
    }
    return CK_FAIL(error, status, "%s", cause.message);
}
