/* Reports on the whole filter, and on a handle. */
#include "header.h"
#include "measure.h"
#include "pages.h"

#include <caskit-private/checks.h>

#include <math.h>

typedef struct page_totals {
    bloom_measures sums;
    double load; /* Of the pages that are not lost. */
    uint64_t lost_pages;
    uint64_t bytes;
} page_totals;

static caskit_status total_page(void *context, const page_view *view, caskit_error *error) {
    (void)error;
    page_totals *self = context;
    self->bytes += view->stored_size;
    caskit__page_measure(&self->sums, &view->page, &view->moment);
    if (page_in_doubt(&view->page, &view->moment)) {
        self->lost_pages++;
    } else {
        self->load += caskit__page_load(&view->page, &view->moment);
    }
    return CASKIT_OK;
}

static caskit_bloom_report report_on(const caskit_bloom *filter, const page_totals *found) {
    const bloom_layout *layout = &filter->layout;
    const bloom_measures *sums = &found->sums;
    return (caskit_bloom_report){
        .capacity = layout->capacity,
        .error_rate = layout->error_rate,
        .kind = layout->kind,
        .window_ms = layout->window_ms,
        .incarnation = filter->incarnation,
        .pages = layout->pages,
        .lost_pages = found->lost_pages,
        .bytes = found->bytes,
        .estimated_items = (uint64_t)round(sums->items),
        .fill = sums->bits ? (double)sums->set_bits / (double)sums->bits : 0,
        .current_error_rate = sums->error_rate / layout->pages,
        .over_full = caskit__over_full(layout, found->load, layout->pages - found->lost_pages),
    };
}

caskit_status caskit_bloom_info(caskit_bloom *filter, caskit_bloom_report *report,
                                caskit_error *error) {
    CK_TRY(ck_check_given(filter, "filter", error));
    CK_TRY(ck_check_given(report, "place for the report", error));
    CK_TRY(caskit__struct_check(report, error));
    CK_TRY(caskit__filter_follow(&filter, error));
    ck_call call;
    caskit__call_begin(&call, filter->client);
    page_totals found = {0};
    caskit_status status = caskit__pages_scan(&call, filter, total_page, &found);
    if (status == CASKIT_OK) {
        status = caskit__header_end_pass(&call, filter);
    }
    if (status == CASKIT_OK) {
        caskit_bloom_report filled = report_on(filter, &found);
        caskit__struct_out(report, &filled, sizeof filled);
    }
    return caskit__call_end(&call, status, error);
}

caskit_status caskit_bloom_summarize(const caskit_bloom *filter, caskit_bloom_summary *summary,
                                     caskit_error *error) {
    CK_TRY(ck_check_given(filter, "filter", error));
    CK_TRY(ck_check_given(summary, "place for the summary", error));
    CK_TRY(caskit__struct_check(summary, error));
    filter = caskit__filter_latest(filter);
    caskit_bloom_summary filled = {
        .capacity = filter->layout.capacity,
        .error_rate = filter->layout.error_rate,
        .kind = filter->layout.kind,
        .window_ms = filter->layout.window_ms,
        .created = filter->created,
        /* The first part goes by the items that were told "new". The only new item of a short run
         * may have been a false positive, so the second allows for one more. */
        .false_seen = atomic_load(&filter->false_seen) + atomic_load(&filter->seen_error_rate),
        .has_source = filter->layout.has_source,
    };
    caskit__struct_out(summary, &filled, sizeof filled);
    return CASKIT_OK;
}
