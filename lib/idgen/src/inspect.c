/* What is stored for a name, for an operator. */
#include "handle.h"

#include <caskit-private/checks.h>

static caskit_status inspect_step(void *context, ck_step *step, caskit_error *error) {
    caskit_idgen_info *info = context;
    id_sequence sequence = {0};
    CK_TRY(caskit__sequence_load(&sequence, &step->current, error));
    *info = (caskit_idgen_info){
        .bits = sequence.settings.bits,
        .max_skew_ms = sequence.settings.max_skew_ms,
        .next = sequence.unused.next,
    };
    if (info->max_skew_ms != 0 && info->next != 0) {
        int64_t ahead_ms = caskit__sequence_time_ms(info->next, info->bits) - step->now_ms;
        info->ahead_ms = (uint64_t)CK_MAX(ahead_ms, 0);
    }
    return CASKIT_OK;
}

caskit_status caskit_idgen_inspect(caskit_idgen *ids, caskit_idgen_info *info,
                                   caskit_error *error) {
    if (!ids || !info) {
        return CK_INVALID(error, "the handle or the place for the info is NULL");
    }
    CK_TRY(caskit__struct_check(info, error));
    caskit_idgen_info found;
    ck_update update = {
        .kind = &caskit__id_kind, .step = inspect_step, .context = &found, .unshared = true};
    ck_call call;
    caskit__call_begin(&call, ids->client);
    CK_TRY(caskit__call_end(&call, caskit__update(&call, &ids->key, &update), error));
    if (found.bits == 0) {
        return CK_FAIL(error, CASKIT_NOT_FOUND, "the name is new, or memcached has lost it");
    }
    caskit__struct_out(info, &found, sizeof found);
    return CASKIT_OK;
}
