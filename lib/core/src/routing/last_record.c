#include "routing/last_record.h"

#include <caskit-private/checks.h>

ck_record_poll caskit__last_records(const ck_record_poll *records, ck_key *key) {
    *key = caskit__side_key(records->call->client, CK_LAST_RECORD_KEY);
    ck_record_poll copies = {.call = records->call,
                             .patience_us = records->patience_us,
                             .renews = records->renews,
                             .key = key};
    for (const ck_server_record *each = records->at; each < records->at + records->count; each++) {
        if (has_answered(each)) {
            caskit__record_poll_add(&copies, each->server);
        }
    }
    return copies;
}

static caskit_status find_last(const ck_record_poll *records, const ck_layout *known,
                               const ck_view **last) {
    ck_key key;
    ck_record_poll copies = caskit__last_records(records, &key);
    caskit_status status = caskit__record_poll_read(&copies);
    *last = caskit__record_poll_newest_of(&copies, known->id);
    *last = *last && (*last)->layout.epoch >= known->epoch ? *last : NULL;
    caskit__record_poll_free(&copies);
    return status;
}

/* Its own list may have only some of the members, or spell them in another way. */
static caskit_status go_on_with_members(ck_call *call, const ck_layout *last) {
    ck_layout members = *last;
    members.id = members.epoch = 0;
    const ck_view *plain;
    CK_TRY(caskit__view_of(call->client, &members, &plain, &call->error));
    const ck_view *current = client_view(call->client);
    if (current->layout.id == last->id) {
        atomic_compare_exchange_strong(&servers_of(call->client)->views.current, &current, plain);
    }
    return CASKIT_OK;
}

caskit_status caskit__follow_dissolution(ck_record_poll *records, const ck_view *known,
                                         bool *is_dissolved) {
    *is_dissolved = false;
    const ck_view *last;
    CK_TRY(find_last(records, &known->layout, &last));
    if (!last) {
        return CASKIT_OK;
    }
    caskit__record_poll_add_listed(records, &last->layout);
    CK_TRY(caskit__record_poll_read(records));
    /* A change that began at the same time has kept the cluster alive. */
    const ck_view *newest = caskit__record_poll_newest_of(records, last->layout.id);
    if (newest && caskit__layout_is_newer(&newest->layout, &last->layout)) {
        return CASKIT_OK;
    }
    for (ck_server_record *each = records->at; each < records->at + records->count; each++) {
        each->chosen =
            each->result.status == CASKIT_OK && each->record.view->layout.id == last->layout.id;
    }
    CK_TRY(caskit__record_poll_remove(records));
    *is_dissolved = true;
    return go_on_with_members(records->call, &last->layout);
}
