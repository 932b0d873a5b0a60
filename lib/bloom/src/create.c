/* Creating an empty filter. */
#include "build.h"
#include "header.h"
#include "orphans.h"
#include "pages.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/codec.h>

/*
 * The header alone decides between racing creators, but their pages together could overflow the
 * servers. So the creator of a large filter stakes a claim, and the others wait while it lasts.
 */
enum {
    LEAST_CLAIMED_PAGES = 128,
    CLAIM_TTL_MS = 5000,
    CLAIM_RENEWAL_US = 500000,
    CLAIM_POLL_US = 10000,
};

typedef struct creation {
    ck_call *call;
    ck_key claim_key;
    bool claimed;
    int64_t renew_at_us;
} creation;

static caskit_status claim_step(void *context, ck_step *step, caskit_error *error) {
    (void)error;
    creation *self = context;
    self->claimed = !step->current.exists;
    if (self->claimed) {
        caskit__pack_array(step->out, 0);
        step->action = CK_WRITE;
        step->ttl_ms = CLAIM_TTL_MS;
    }
    return CASKIT_OK;
}

/* Returns whether to wait for a rival. A claim only saves work, so its failures do not count. */
static bool rival_has_claim(creation *self) {
    ck_update update = {.kind = &caskit__bloom_claim_kind,
                        .step = claim_step,
                        .context = self,
                        .repeatable = true,
                        .unshared = true};
    if (caskit__update(self->call, &self->claim_key, &update) != CASKIT_OK) {
        self->claimed = false;
        return false;
    }
    self->renew_at_us = caskit__monotonic_us(self->call->client) + CLAIM_RENEWAL_US;
    return !self->claimed;
}

static caskit_status next_empty_page(void *context, bloom_page *page, caskit_error *error) {
    (void)error;
    creation *self = context;
    int64_t now_us = caskit__monotonic_us(self->call->client);
    if (self->claimed && now_us >= self->renew_at_us) {
        ck_command touch = {.verb = CK_TOUCH, .key = &self->claim_key, .ttl_ms = CLAIM_TTL_MS};
        ck_answer answer;
        caskit__call_renew(self->call);
        caskit__execute(self->call, &touch, &answer);
        self->renew_at_us = now_us + CLAIM_RENEWAL_US;
    }
    /* The first layer is there from the start, so that a lack of memory shows at creation. */
    *page = (bloom_page){.layer_count = 1};
    return CASKIT_OK;
}

static caskit_status open_or_build(creation *self, caskit_bloom *filter) {
    ck_call *call = self->call;
    caskit_status status = caskit__header_open(call, filter);
    while (status == CASKIT_NOT_FOUND && filter->layout.pages >= LEAST_CLAIMED_PAGES) {
        bool waits = rival_has_claim(self);
        caskit__sleep_us(call->client, waits ? CLAIM_POLL_US : 0);
        caskit__call_renew(call);
        status = caskit__header_open(call, filter);
        if (!waits) {
            break;
        }
    }
    if (status == CASKIT_NOT_FOUND) {
        status = caskit__orphans_rule_out(call, filter, false);
    }
    if (status != CASKIT_NOT_FOUND) {
        return status;
    }
    uint64_t memory = caskit__layout_memory(&filter->layout);
    CK_TRY(caskit__bloom_build(call, filter, memory, false, next_empty_page, self));
    uint64_t built = filter->incarnation;
    CK_TRY(caskit__header_publish(call, filter, false));
    filter->created = filter->incarnation == built;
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
    creation self = {.call = &call, .claim_key = created->key};
    caskit__key_add_number(&self.claim_key, 0);
    caskit_status status = open_or_build(&self, created);
    if (self.claimed) {
        caskit_error cause = call.error;
        caskit__bloom_delete(&call, &self.claim_key, 1);
        call.error = cause;
    }
    if (status == CASKIT_OK) {
        status = caskit__layout_match(&created->layout, &wanted, &call.error);
    }
    return caskit__filter_deliver(filter, created, &call, status, error);
}

caskit_status caskit_bloom_size(const caskit_bloom_settings *settings, uint64_t *bytes,
                                caskit_error *error) {
    if (!bytes) {
        return CK_INVALID(error, "the place for the size is NULL");
    }
    bloom_layout layout;
    CK_TRY(caskit__layout_plan(&layout, settings, error));
    *bytes = caskit__layout_memory(&layout) + caskit__layout_headroom(&layout);
    return CASKIT_OK;
}
