#include "source.h"

#include "local_copy.h"

#include <caskit-private/checks.h>

bool caskit__source_note_page(caskit_bloom *filter, uint32_t number, const bloom_page *page) {
    if (!filter->made_ms) {
        return false;
    }
    if (page->doubt_until_ms == ENDLESS_DOUBT) {
        atomic_store(&filter->has_met_doubt, true);
    }
    int64_t latest_ms = atomic_load(&filter->made_ms[number]);
    while (page->made_ms > latest_ms &&
           !atomic_compare_exchange_weak(&filter->made_ms[number], &latest_ms, page->made_ms)) {
    }
    return page->made_ms > 0 && page->made_ms < latest_ms;
}

static caskit_status take_date(void *made_ms, const page_view *view, caskit_error *error) {
    (void)error;
    *(int64_t *)made_ms = view->page.made_ms;
    return CASKIT_OK;
}

caskit_status caskit__source_discard_if_older(ck_call *call, caskit_bloom *filter,
                                              uint32_t number) {
    int64_t latest_ms = atomic_load(&filter->made_ms[number]);
    int64_t made_ms = 0;
    caskit__call_renew(call);
    CK_TRY(caskit__pages_read_range(call, filter, number, 1, NO_SERVER, take_date, &made_ms));
    if (made_ms == 0 || made_ms >= latest_ms) {
        return CASKIT_OK;
    }
    bloom_header own = header_of(filter);
    CK_TRY(caskit__pages_delete(call, filter, pages_of(&own)));
    /* A clock that was ahead must not make each later page look old. */
    for (uint32_t page = 0; page < filter->layout.pages; page++) {
        atomic_store(&filter->made_ms[page], 0);
        caskit__local_copy_forget(filter, page);
    }
    atomic_store(&filter->has_met_doubt, true);
    return CASKIT_OK;
}
