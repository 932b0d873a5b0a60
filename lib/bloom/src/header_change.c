#include "header_change.h"

#include "pages.h"

#include <caskit-private/checks.h>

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
    change->was_dropped = !step->current.exists && step->stored.size > 0;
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

caskit_status caskit__header_change(ck_call *call, const caskit_bloom *filter,
                                    header_change *change) {
    ck_update update = {.kind = &caskit__bloom_header_kind,
                        .step = header_step,
                        .context = change,
                        .repeatable = true,
                        .unshared = true};
    return caskit__update(call, &filter->key, &update);
}

caskit_status caskit__header_change_and_sweep(ck_call *call, const caskit_bloom *filter,
                                              header_change *change) {
    for (;;) {
        CK_TRY(caskit__header_change(call, filter, change));
        if (change->applied) {
            change->is_begun = true;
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

caskit_status caskit__header_read(ck_call *call, const caskit_bloom *filter,
                                  header_change *reading) {
    *reading = (header_change){.aim = AIM_READ};
    return ck_without_doubt(caskit__header_change_and_sweep(call, filter, reading));
}
