/* Filling a filter from its source: a forced repair, which one worker at a time makes. */
#include "pages.h"
#include "repair.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

enum {
    /* Under incarnation 0, and beyond the slots of the header's copies. */
    FILL_CLAIM_SLOT = 0x100,
    /* Long enough for a query to give its first row. memcached may end it 3 s early. */
    FILL_CLAIM_TTL_MS = 23000,
    FILL_RETRY_US = 1000000,
    /* Longer than the others wait between their tries. */
    FILL_STAND_BACK_US = 2000000,
};

int caskit_bloom_needs_fill(const caskit_bloom *filter) {
    filter = filter ? caskit__filter_latest(filter) : NULL;
    return filter && filter->layout.has_source && atomic_load(&filter->has_met_doubt) &&
           caskit__monotonic_us(filter->client) >= atomic_load(&filter->fill_due_us);
}

static caskit_status start_fill(ck_call *call, caskit_bloom_repair **fill, caskit_bloom *filter,
                                const caskit_bloom_repair_options *options) {
    CK_TRY(caskit__layout_require_source(&filter->layout, &call->error));
    atomic_store(&filter->fill_due_us, caskit__monotonic_us(filter->client) + FILL_RETRY_US);
    bloom_claim claim = {.ttl_ms = FILL_CLAIM_TTL_MS,
                         .held = atomic_exchange(&filter->fill_claim, 0)};
    caskit__page_key(&claim.key, filter, 0, FILL_CLAIM_SLOT);
    bool is_retry = claim.held != 0;
    bool has_failed_twice = atomic_exchange(&filter->fill_is_retry, is_retry) && is_retry;
    if (caskit__claim_meets_rival(call, &claim) && !options->force) {
        return CASKIT_OK;
    }
    /* The fault may be this worker's alone, and its tries would keep the claim for ever. */
    if (has_failed_twice && !options->force) {
        atomic_store(&filter->fill_due_us,
                     caskit__monotonic_us(filter->client) + FILL_STAND_BACK_US);
        caskit__claim_release(call, &claim);
        return CASKIT_OK;
    }
    /* The source may rightly have lost items, so they are not checked against the sound pages. */
    caskit_bloom_repair_options forced = {.force = 1, .memory_bytes = options->memory_bytes};
    caskit_status status = caskit__repair_start(call, fill, filter, &forced);
    if (status == CASKIT_OK && (*fill)->noted > 0) {
        (*fill)->claim = claim;
        return CASKIT_OK;
    }
    atomic_store(&filter->has_met_doubt, status != CASKIT_OK);
    caskit_bloom_repair_free(*fill);
    *fill = NULL;
    caskit__call_renew(call);
    caskit__claim_release(call, &claim);
    return status;
}

caskit_status caskit_bloom_fill_begin(caskit_bloom_repair **fill, caskit_bloom *filter,
                                      const caskit_bloom_repair_options *options,
                                      caskit_error *error) {
    return caskit__repair_begin_by(start_fill, fill, filter, options, error);
}
