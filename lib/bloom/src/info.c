/* A report on the whole filter. */
#include "header.h"
#include "measure.h"
#include "pages.h"

#include <caskit-private/checks.h>

#include <math.h>

typedef struct survey {
    bloom_measures sums;
    double load; /* Of the pages that are not lost. */
    uint64_t lost_pages;
    uint64_t bytes;
} survey;

static caskit_status survey_page(void *context, const bloom_visit *visit, caskit_error *error) {
    (void)error;
    survey *self = context;
    self->bytes += visit->stored_size;
    caskit__page_measure(&self->sums, &visit->page, &visit->moment);
    if (page_in_doubt(&visit->page, &visit->moment)) {
        self->lost_pages++;
    } else {
        self->load += caskit__page_load(&visit->page, &visit->moment);
    }
    return CASKIT_OK;
}

static caskit_bloom_report report_on(const caskit_bloom *filter, const survey *found) {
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
    if (!filter || !report) {
        return CK_INVALID(error, "the %s is NULL", filter ? "place for the report" : "filter");
    }
    CK_TRY(caskit__struct_check(report, error));
    ck_call call;
    caskit__call_begin(&call, filter->client);
    survey found = {0};
    caskit_status status = caskit__pages_scan(&call, filter, survey_page, &found);
    if (status == CASKIT_OK) {
        status = caskit__header_confirm(&call, filter);
    }
    if (status == CASKIT_OK) {
        caskit_bloom_report filled = report_on(filter, &found);
        caskit__struct_out(report, &filled, sizeof filled);
    }
    return caskit__call_end(&call, status, error);
}
