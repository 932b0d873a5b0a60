/* Creating an empty filter. */
#include "build.h"
#include "claim.h"
#include "header.h"
#include "orphans.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

/*
 * The header alone decides between racing creators, but their pages together could overflow the
 * servers. So the creator of a large filter stakes a claim, and the others wait while it lasts.
 */
enum {
    LEAST_CLAIMED_PAGES = 128,
    CLAIM_TTL_MS = 5000,
    CLAIM_POLL_US = 10000,
};

typedef struct creation {
    ck_call *call;
    bloom_claim claim;
} creation;

static caskit_status next_empty_page(void *context, bloom_page *page, caskit_error *error) {
    (void)error;
    creation *self = context;
    caskit__claim_renew(self->call, &self->claim);
    /* The first layer is there from the start, so that a lack of memory shows at creation. */
    *page = (bloom_page){.layer_count = 1};
    return CASKIT_OK;
}

static caskit_status open_or_build(creation *self, caskit_bloom *filter) {
    ck_call *call = self->call;
    caskit_status status = caskit__header_open(call, filter);
    while (status == CASKIT_NOT_FOUND && filter->layout.pages >= LEAST_CLAIMED_PAGES) {
        bool waits = caskit__claim_meets_rival(call, &self->claim);
        caskit__sleep_us(call->client, waits ? CLAIM_POLL_US : 0);
        caskit__call_renew(call);
        status = caskit__header_open(call, filter);
        if (!waits) {
            break;
        }
    }
    /* A filter that begins in doubt hides no loss. */
    if (status == CASKIT_NOT_FOUND && !filter->layout.has_source) {
        status = caskit__orphans_rule_out(call, filter, false);
    }
    if (status != CASKIT_NOT_FOUND) {
        return status;
    }
    bloom_build build = {.memory = caskit__layout_memory(&filter->layout),
                         .next_page = next_empty_page,
                         .context = self,
                         .starts_over = true};
    CK_TRY(caskit__bloom_build(call, filter, &build));
    uint64_t built = filter->incarnation;
    CK_TRY(caskit__header_publish(call, filter, false));
    filter->created = filter->incarnation == built && !filter->layout.has_source;
    return CASKIT_OK;
}

caskit_status caskit_bloom_create(caskit_bloom **filter, caskit_client *client, caskit_bytes name,
                                  const caskit_bloom_settings *settings,
                                  const caskit_bloom_options *options, caskit_error *error) {
    if (filter) {
        *filter = NULL;
    }
    bloom_layout wanted;
    CK_TRY(caskit__layout_plan(&wanted, settings, error));
    caskit_bloom *created;
    CK_TRY(caskit__filter_new(&created, client, name, options, error));
    created->layout = wanted;
    ck_call call;
    caskit__call_begin(&call, client);
    /* No incarnation is 0, so this key is no page's prefix. */
    creation self = {.call = &call, .claim = {.key = created->key, .ttl_ms = CLAIM_TTL_MS}};
    caskit__key_add_number(&self.claim.key, 0);
    caskit_status status = open_or_build(&self, created);
    caskit__claim_release(&call, &self.claim);
    if (status == CASKIT_OK) {
        status = caskit__layout_match(&created->layout, &wanted, &call.error);
    }
    return caskit__filter_deliver(filter, created, &call, status, error);
}

caskit_status caskit_bloom_size(const caskit_bloom_settings *settings, uint64_t *bytes,
                                caskit_error *error) {
    CK_TRY(ck_check_given(bytes, "place for the size", error));
    bloom_layout layout;
    CK_TRY(caskit__layout_plan(&layout, settings, error));
    *bytes = caskit__layout_memory(&layout) + caskit__layout_headroom(&layout);
    return CASKIT_OK;
}
