#include "claim.h"

#include "pages.h"

#include <caskit-private/clock.h>
#include <caskit-private/codec.h>

enum {
    RENEWAL_US = 500000
};

typedef struct claim_attempt {
    const bloom_claim *claim;
    uint64_t taken;
} claim_attempt;

static caskit_status claim_step(void *context, ck_step *step, caskit_error *error) {
    (void)error;
    claim_attempt *self = context;
    self->taken = 0;
    if (!step->current.exists || step->current.incarnation == self->claim->held) {
        caskit__pack_array(step->out, 0);
        step->action = CK_WRITE;
        step->ttl_ms = self->claim->ttl_ms;
        self->taken = step->next_incarnation;
    }
    return CASKIT_OK;
}

bool caskit__claim_meets_rival(ck_call *call, bloom_claim *claim) {
    claim_attempt attempt = {.claim = claim};
    ck_update update = {.kind = &caskit__bloom_claim_kind,
                        .step = claim_step,
                        .context = &attempt,
                        .repeatable = true,
                        .unshared = true};
    bool is_answered = caskit__update(call, &claim->key, &update) == CASKIT_OK;
    claim->held = is_answered ? attempt.taken : 0;
    claim->renew_at_us = caskit__monotonic_us(call->client) + RENEWAL_US;
    return is_answered && !claim->held;
}

void caskit__claim_renew(ck_call *call, bloom_claim *claim) {
    int64_t now_us = caskit__monotonic_us(call->client);
    if (claim->held && now_us >= claim->renew_at_us) {
        ck_command touch = {.verb = CK_TOUCH, .key = &claim->key, .ttl_ms = claim->ttl_ms};
        caskit__call_renew(call);
        caskit__execute(call, &touch, &(ck_answer){0});
        claim->renew_at_us = now_us + RENEWAL_US;
    }
}

void caskit__claim_release(ck_call *call, bloom_claim *claim) {
    if (claim->held) {
        caskit_error cause = call->error;
        caskit__bloom_delete(call, &claim->key, 1);
        call->error = cause;
        claim->held = 0;
    }
}
