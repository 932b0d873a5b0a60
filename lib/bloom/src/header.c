#include "header.h"

#include "pages.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>

enum {
    KEEP_ALIVE_US = 1000000
};

typedef enum header_aim {
    AIM_READ,
    AIM_FILL,    /* Write `wanted` if there is no header. */
    AIM_REPLACE, /* Write it in any case; without an incarnation, it drops the filter. */
} header_aim;

typedef struct header_change {
    header_aim aim;
    bloom_header wanted;
    uint64_t swept; /* An incarnation whose pages this call has deleted. */

    bloom_header stored; /* After the step; zeros for none. */
    bool applied;        /* The step put `wanted` there, or found it there. */
} header_change;

static void apply_aim(header_change *change) {
    bloom_header *stored = &change->stored;
    change->applied = stored->incarnation && stored->incarnation == change->wanted.incarnation;
    bool takes_over = stored->incarnation ? change->aim == AIM_REPLACE
                                          : change->aim != AIM_READ && change->wanted.incarnation;
    if (takes_over && !change->applied && !stored->remains.incarnation) {
        bloom_remains remains = {stored->incarnation, stored->layout.pages};
        *stored = change->wanted;
        stored->remains = remains;
        change->applied = true;
    }
}

static caskit_status header_step(void *context, ck_step *step, caskit_error *error) {
    header_change *change = context;
    bloom_header *stored = &change->stored;
    *stored = (bloom_header){0};
    if (step->current.exists && !caskit__header_decode(stored, step->current.body)) {
        return CK_FAIL(error, CASKIT_CORRUPT_VALUE, "the filter's header is damaged");
    }
    bloom_header before = *stored;
    if (stored->remains.incarnation == change->swept) {
        stored->remains = (bloom_remains){0};
    }
    /* A handle has put the header back while its pages were being deleted. */
    if (change->swept && stored->incarnation == change->swept) {
        *stored = (bloom_header){0};
    }
    apply_aim(change);
    if (stored->incarnation != before.incarnation ||
        stored->remains.incarnation != before.remains.incarnation) {
        step->action = stored->incarnation || stored->remains.incarnation ? CK_WRITE : CK_ERASE;
        caskit__header_encode(step->out, stored);
    }
    return CASKIT_OK;
}

static caskit_status change_once(ck_call *call, const caskit_bloom *filter, header_change *change) {
    ck_update update = {.kind = &caskit__bloom_header_kind,
                        .step = header_step,
                        .context = change,
                        .repeatable = true,
                        .unshared = true};
    return caskit__update(call, &filter->key, &update);
}

/* Goes on until the header names no remains. `*applied` says whether the aim was reached. */
static caskit_status change_and_sweep(ck_call *call, const caskit_bloom *filter,
                                      header_change *change, bool *applied) {
    *applied = false;
    for (;;) {
        CK_TRY(change_once(call, filter, change));
        if (change->applied) {
            *applied = true;
            change->aim = AIM_READ;
        }
        if (!change->stored.remains.incarnation) {
            return CASKIT_OK;
        }
        CK_TRY(caskit__pages_delete(call, filter, change->stored.remains));
        change->swept = change->stored.remains.incarnation;
        caskit__call_renew(call);
    }
}

static caskit_status no_such_filter(ck_call *call, const caskit_bloom *filter) {
    return CK_FAIL(&call->error, CASKIT_NOT_FOUND,
                   "the filter does not exist, or memcached has lost it (key %s)",
                   filter->key.text);
}

static caskit_status adopt(ck_call *call, caskit_bloom *filter, const bloom_header *header) {
    if (!header->incarnation) {
        return no_such_filter(call, filter);
    }
    filter->incarnation = header->incarnation;
    filter->layout = header->layout;
    return CASKIT_OK;
}

caskit_status caskit__header_open(ck_call *call, caskit_bloom *filter) {
    header_change change = {.aim = AIM_READ};
    bool applied;
    /* With nothing to apply, the caller has no outcome to doubt. */
    caskit_status status = change_and_sweep(call, filter, &change, &applied);
    CK_TRY(status == CASKIT_OUTCOME_UNKNOWN ? CASKIT_UNAVAILABLE : status);
    return adopt(call, filter, &change.stored);
}

static caskit_status unfinished(ck_call *call) {
    return CK_FAIL(&call->error, CASKIT_OUTCOME_UNKNOWN,
                   "%s; the next open, create, load or drop finishes the change",
                   call->error.message);
}

caskit_status caskit__header_publish(ck_call *call, caskit_bloom *filter, bool replaces) {
    header_change change = {
        .aim = replaces ? AIM_REPLACE : AIM_FILL,
        .wanted = {.incarnation = filter->incarnation, .layout = filter->layout}};
    bool applied;
    caskit__call_renew(call);
    caskit_status status = change_and_sweep(call, filter, &change, &applied);
    if (applied) {
        return status == CASKIT_OK ? CASKIT_OK : unfinished(call);
    }
    if (status != CASKIT_OUTCOME_UNKNOWN) {
        caskit__pages_abandon(call, filter);
    }
    return status == CASKIT_OK ? adopt(call, filter, &change.stored) : status;
}

caskit_status caskit__header_drop(ck_call *call, caskit_bloom *filter) {
    header_change change = {.aim = AIM_REPLACE};
    bool applied;
    caskit_status status = change_and_sweep(call, filter, &change, &applied);
    if (status != CASKIT_OK) {
        return applied ? unfinished(call) : status;
    }
    return applied || change.swept ? CASKIT_OK : no_such_filter(call, filter);
}

caskit_status caskit__header_ended(const caskit_bloom *filter, caskit_error *error) {
    caskit_status status = atomic_load(&filter->ended);
    if (status == CASKIT_OK) {
        return status;
    }
    return CK_FAIL(error, status, "the filter %s (key %s)",
                   status == CASKIT_NOT_FOUND ? "was dropped, or memcached has lost it"
                                              : "was replaced; open it again",
                   filter->key.text);
}

void caskit__header_postpone(caskit_bloom *filter) {
    atomic_store(&filter->header_due_us, caskit__monotonic_us(filter->client) + KEEP_ALIVE_US);
}

caskit_status caskit__header_confirm(ck_call *call, caskit_bloom *filter) {
    CK_TRY(caskit__header_ended(filter, &call->error));
    caskit__header_postpone(filter);
    header_change change = {
        .aim = AIM_READ, .wanted = {.incarnation = filter->incarnation, .layout = filter->layout}};
    CK_TRY(change_once(call, filter, &change));
    bool survives = false;
    if (!change.stored.incarnation && !change.stored.remains.incarnation) {
        CK_TRY(caskit__pages_survive(call, filter, &survives));
    }
    if (survives) {
        change.aim = AIM_FILL;
        caskit_status status = change_once(call, filter, &change);
        CK_TRY(status == CASKIT_OUTCOME_UNKNOWN ? CASKIT_UNAVAILABLE : status);
    }
    if (!change.applied) {
        atomic_store(&filter->ended,
                     change.stored.incarnation ? CASKIT_STATE_LOST : CASKIT_NOT_FOUND);
    }
    return caskit__header_ended(filter, &call->error);
}

caskit_status caskit__header_keep_alive(ck_call *call, caskit_bloom *filter) {
    if (caskit__monotonic_us(filter->client) >= atomic_load(&filter->header_due_us)) {
        /* The pages are right without the header, so its server may be down. */
        caskit__header_confirm(call, filter);
    }
    return caskit__header_ended(filter, &call->error);
}
