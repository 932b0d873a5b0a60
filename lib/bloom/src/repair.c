/*
 * Healing lost pages from the caller's items.
 *
 * Each lost page gets a stand-in before the first item is taken, and the repair notes its origin.
 * From then on the stand-in has every add, and the items have all earlier ones. So a page is whole
 * once it has the items and still has that origin.
 */
#include "repair.h"

#include "header.h"
#include "rewrite.h"

#include <caskit-private/checks.h>

#include <inttypes.h>
#include <stdlib.h>

enum {
    DEFAULT_MEMORY_BYTES = 32 << 20,
    HASHED_AT_ONCE = 256,
    /* Bounds the work between a read and its write, and so the conflicts with workers. */
    REWRITE_ITEMS = 1 << 15,
};

static caskit_status survey_page(void *context, const page_view *view, caskit_error *error) {
    caskit_bloom_repair *self = context;
    uint32_t number = self->surveyed++;
    if (page_in_doubt(&view->page, &view->moment)) {
        self->pages[number] = (noted_page){.lost = true, .origin = view->origin};
        self->noted++;
    } else if (!self->forced && !caskit__coverage_sample(&self->coverage, number, &view->page)) {
        return CK_NO_MEMORY(error);
    }
    return CASKIT_OK;
}

/* Some of the noted pages, and what a pass has for each. */
typedef struct repair_chunk {
    caskit_bloom_repair *repair;
    bool heals;
    page_list pages;
    const bloom_entry *entries[MAX_REWRITE_PAGES];
    size_t entry_counts[MAX_REWRITE_PAGES];
    bool healed[MAX_REWRITE_PAGES];
} repair_chunk;

static bool note_origin(void *context, page_rewrite *rewrite) {
    ((caskit_bloom_repair *)context)->pages[rewrite->number].origin = rewrite->origin;
    return true;
}

static caskit_status place_stand_ins(ck_call *call, caskit_bloom_repair *self) {
    uint32_t pages = self->filter->layout.pages;
    for (uint32_t next = 0; next < pages;) {
        page_list missing = {0};
        for (size_t most = caskit__rewrite_limit(self->filter);
             next < pages && missing.count < most; next++) {
            if (self->pages[next].lost && !self->pages[next].origin) {
                missing.numbers[missing.count++] = next;
            }
        }
        CK_TRY(caskit__pages_rewrite(call, self->filter, &missing, note_origin, self));
        caskit__pages_progress(self->filter, next, pages);
    }
    return CASKIT_OK;
}

static caskit_status survey(ck_call *call, caskit_bloom_repair *self) {
    self->pages = calloc(self->filter->layout.pages, sizeof *self->pages);
    if (!self->pages) {
        return CK_NO_MEMORY(&call->error);
    }
    CK_TRY(caskit__header_confirm(call, self->filter));
    CK_TRY(caskit__pages_scan(call, self->filter, survey_page, self));
    return place_stand_ins(call, self);
}

caskit_status caskit__repair_start(ck_call *call, caskit_bloom_repair **repair,
                                   caskit_bloom *filter,
                                   const caskit_bloom_repair_options *options) {
    if (filter->layout.kind == CASKIT_BLOOM_WINDOWED) {
        return CK_INVALID(&call->error,
                          "a windowed filter takes no repair, which would bring back "
                          "items that it has forgotten; it heals by itself in 1.25 windows");
    }
    caskit_bloom_repair *self = malloc(sizeof *self);
    if (!self) {
        return CK_NO_MEMORY(&call->error);
    }
    uint64_t memory = options->memory_bytes ? options->memory_bytes : DEFAULT_MEMORY_BYTES;
    *self = (caskit_bloom_repair){
        .filter = filter,
        .forced = options->force != 0,
        .max_missing = options->max_missing,
        /* Grouping the entries takes as much room again. */
        .most_held_bytes = memory / 2,
        .coverage = {.layout = &filter->layout, .most_bytes = CK_MAX(memory, DEFAULT_MEMORY_BYTES)},
    };
    caskit_status status = survey(call, self);
    if (status == CASKIT_OK) {
        *repair = self;
    } else {
        caskit_bloom_repair_free(self);
    }
    return status;
}

caskit_status caskit__repair_begin_by(repair_start_fn start, caskit_bloom_repair **repair,
                                      caskit_bloom *filter,
                                      const caskit_bloom_repair_options *options,
                                      caskit_error *error) {
    CK_TRY(ck_check_given(repair, "place for the repair", error));
    *repair = NULL;
    CK_TRY(ck_check_given(filter, "filter", error));
    caskit_bloom_repair_options given;
    CK_TRY(caskit__struct_in(&given, sizeof given, options, error));
    CK_TRY(caskit__filter_follow(&filter, error));
    ck_call call;
    caskit__call_begin(&call, filter->client);
    return caskit__call_end(&call, start(&call, repair, filter, &given), error);
}

caskit_status caskit_bloom_repair_begin(caskit_bloom_repair **repair, caskit_bloom *filter,
                                        const caskit_bloom_repair_options *options,
                                        caskit_error *error) {
    return caskit__repair_begin_by(caskit__repair_start, repair, filter, options, error);
}

/* The last items and the end of the doubt are one write, so neither lands without the other. */
static bool restore_page(void *context, page_rewrite *rewrite) {
    repair_chunk *chunk = context;
    size_t index = rewrite->index;
    chunk->healed[index] = false;
    if (rewrite->origin != chunk->repair->pages[rewrite->number].origin) {
        return true;
    }
    caskit_bloom_answer unused;
    if (!caskit__page_add(&rewrite->edit, &rewrite->moment, chunk->entries[index],
                          chunk->entry_counts[index], &unused)) {
        return false;
    }
    if (chunk->heals) {
        rewrite->edit.changed |= page_in_doubt(&rewrite->edit.page, &rewrite->moment);
        rewrite->edit.page.doubt_until_ms = 0;
        chunk->healed[index] = true;
    }
    return true;
}

/* What a pass has yet to do: the pages below a number, and their entries in the order of pages. */
typedef struct pass_rest {
    uint32_t pages;
    const bloom_entry *entries;
    size_t entry_count;
} pass_rest;

static void plan_chunk(repair_chunk *chunk, pass_rest *rest) {
    const caskit_bloom_repair *self = chunk->repair;
    size_t most = caskit__rewrite_limit(self->filter);
    size_t taken = 0;
    for (chunk->pages.count = 0;
         rest->pages > 0 && chunk->pages.count < most && taken < REWRITE_ITEMS;) {
        uint32_t page = --rest->pages;
        size_t count = 0;
        for (; rest->entry_count > 0 && rest->entries[rest->entry_count - 1].page == page;
             count++) {
            rest->entry_count--;
        }
        if (count > 0 || (chunk->heals && self->pages[page].lost)) {
            size_t index = chunk->pages.count++;
            chunk->pages.numbers[index] = page;
            chunk->entries[index] = count > 0 ? rest->entries + rest->entry_count : NULL;
            chunk->entry_counts[index] = count;
            taken += count;
        }
    }
}

static caskit_status restore_pages(ck_call *call, repair_chunk *chunk, pass_rest rest) {
    caskit_bloom_repair *self = chunk->repair;
    uint32_t pages = rest.pages;
    while (rest.pages > 0) {
        plan_chunk(chunk, &rest);
        CK_TRY(caskit__pages_rewrite(call, self->filter, &chunk->pages, restore_page, chunk));
        for (size_t i = 0; i < chunk->pages.count; i++) {
            self->healed += chunk->healed[i];
        }
        caskit__pages_progress(self->filter, pages - rest.pages, pages);
    }
    return CASKIT_OK;
}

static caskit_status write_held(ck_call *call, caskit_bloom_repair *self, bool heals) {
    bloom_entry *spare = malloc(self->held.size + 1);
    if (!spare) {
        return CK_NO_MEMORY(&call->error);
    }
    pass_rest all = {self->filter->layout.pages, NULL, self->held.size / sizeof *spare};
    all.entries = caskit__entries_group((void *)self->held.data, spare, all.entry_count, all.pages);
    caskit_status status =
        restore_pages(call, &(repair_chunk){.repair = self, .heals = heals}, all);
    free(spare);
    caskit__buffer_clear(&self->held);
    return status;
}

/* Wrong items would stay in the stand-ins for good, and pass for seen. A forced repair has no
 * samples, and so passes. */
static caskit_status write_early(ck_call *call, caskit_bloom_repair *self) {
    CK_TRY(caskit__coverage_require_known(&self->coverage, &call->error));
    return write_held(call, self, false);
}

static caskit_status take_some_items(ck_call *call, caskit_bloom_repair *self,
                                     const caskit_bytes *items, size_t count) {
    bloom_entry entries[HASHED_AT_ONCE];
    caskit__entries_hash(entries, items, count, self->filter->layout.pages);
    caskit__coverage_mark(&self->coverage, entries, count);
    for (size_t i = 0; i < count; i++) {
        if (!self->pages[entries[i].page].lost) {
            continue;
        }
        /* Nobody reads the answers, so all go to one place. */
        entries[i].index = 0;
        caskit__buffer_append(&self->held, &entries[i], sizeof entries[i]);
        if (self->held.failed) {
            return CK_NO_MEMORY(&call->error);
        }
        if (self->held.size >= self->most_held_bytes) {
            CK_TRY(write_early(call, self));
        }
    }
    return CASKIT_OK;
}

static caskit_status take_items(ck_call *call, caskit_bloom_repair *self, const caskit_bytes *items,
                                size_t count) {
    if (!items && count > 0) {
        return CK_INVALID(&call->error, "the list of items is NULL");
    }
    for (size_t i = 0; i < count; i++) {
        CK_TRY(caskit__check_name(items[i], "item", &call->error));
    }
    self->items += count;
    for (size_t done = 0; done < count && self->noted > 0; done += HASHED_AT_ONCE) {
        CK_TRY(take_some_items(call, self, items + done, CK_MIN(count - done, HASHED_AT_ONCE)));
    }
    return CASKIT_OK;
}

static caskit_status require_unfinished(const caskit_bloom_repair *self, caskit_error *error) {
    return self ? ck_pass_on(&self->ended, error) : CK_INVALID(error, "the repair is NULL");
}

caskit_status caskit_bloom_repair_add(caskit_bloom_repair *repair, const caskit_bytes *items,
                                      size_t count, caskit_error *error) {
    CK_TRY(require_unfinished(repair, error));
    ck_call call;
    caskit__call_begin(&call, repair->filter->client);
    caskit__claim_renew(&call, &repair->claim);
    caskit_status status = take_items(&call, repair, items, count);
    /* Some items are in no page now, so the repair must never heal one. */
    ck_keep_first(&repair->ended, status, call.error.message);
    return caskit__call_end(&call, status, error);
}

static caskit_status heal(ck_call *call, caskit_bloom_repair *self) {
    if (!self->forced && self->items == 0) {
        return CK_FAIL(&call->error, CASKIT_STATE_LOST,
                       "too few items: none was given, so nothing was healed; force the repair if "
                       "the filter had none");
    }
    if (!self->forced) {
        CK_TRY(caskit__coverage_require_known(&self->coverage, &call->error));
        CK_TRY(caskit__coverage_require_all(&self->coverage, self->max_missing, &call->error));
    }
    /* A sound page vouches for its incarnation, and would bring a replaced filter back. */
    CK_TRY(caskit__header_confirm(call, self->filter));
    return write_held(call, self, true);
}

static caskit_status count_lost_page(void *lost, const page_view *view, caskit_error *error) {
    (void)error;
    *(uint64_t *)lost += page_in_doubt(&view->page, &view->moment);
    return CASKIT_OK;
}

static caskit_status heal_and_recount(ck_call *call, caskit_bloom_repair *self, uint64_t *lost) {
    caskit_status status = self->noted > 0 ? heal(call, self) : CASKIT_OK;
    *lost = self->noted - self->healed;
    CK_TRY(status);
    uint64_t counted = 0;
    CK_TRY(caskit__pages_scan(call, self->filter, count_lost_page, &counted));
    CK_TRY(caskit__header_end_pass(call, self->filter));
    *lost = counted;
    if (counted > 0) {
        return CK_FAIL(&call->error, CASKIT_STATE_LOST,
                       "memcached has lost %" PRIu64 " of %" PRIu32 " pages since the repair "
                       "began; repair again, with the items as they are now",
                       counted, self->filter->layout.pages);
    }
    return CASKIT_OK;
}

caskit_status caskit_bloom_repair_finish(caskit_bloom_repair *repair,
                                         caskit_bloom_repair_report *report, caskit_error *error) {
    CK_TRY(caskit__struct_check(report, error));
    if (!repair) {
        return require_unfinished(repair, error);
    }
    ck_call call;
    caskit__call_begin(&call, repair->filter->client);
    caskit_bloom_repair_report filled = {.items = repair->items,
                                         .pages = repair->filter->layout.pages,
                                         .lost_pages = repair->noted - repair->healed};
    caskit_status status = require_unfinished(repair, &call.error);
    if (status == CASKIT_OK) {
        status = heal_and_recount(&call, repair, &filled.lost_pages);
        caskit__describe(&repair->ended, CASKIT_INVALID_ARGUMENT, "the repair has finished");
        caskit__claim_release(&call, &repair->claim);
        atomic_store(&repair->filter->has_met_doubt, status != CASKIT_OK);
    }
    filled.healed_pages = repair->healed;
    filled.checked_pages = repair->coverage.checked_pages;
    if (repair->healed > 0) {
        filled.max_unnoticed =
            caskit__coverage_max_unnoticed(&repair->coverage, repair->max_missing);
    }
    caskit__struct_out(report, &filled, sizeof filled);
    return caskit__call_end(&call, status, error);
}

void caskit_bloom_repair_free(caskit_bloom_repair *repair) {
    if (repair) {
        /* It takes a round trip to give up a claim, so the handle keeps it for its next try. */
        if (repair->claim.held) {
            atomic_store(&repair->filter->fill_claim, repair->claim.held);
        }
        caskit__coverage_free(&repair->coverage);
        caskit__buffer_free(&repair->held);
        free(repair->pages);
        free(repair);
    }
}
