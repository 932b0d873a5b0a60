/* Handles: open, follow, close and drop. */
#include "header.h"
#include "local_copy.h"
#include "orphans.h"

#include <caskit-private/checks.h>

#include <stdlib.h>

enum {
    DEFAULT_LOCAL_COPY_MS = 1000
};

const char *caskit_bloom_answer_name(caskit_bloom_answer answer) {
    static const char *const names[] = {"unknown", "absent", "present", "new", "seen"};
    return names[answer < CK_COUNT(names) ? answer : CASKIT_BLOOM_UNKNOWN];
}

caskit_status caskit__filter_new(caskit_bloom **filter, caskit_client *client, caskit_bytes name,
                                 const caskit_bloom_options *options, caskit_error *error) {
    caskit_bloom made = {.client = client};
    CK_TRY(caskit__struct_in(&made.options, sizeof made.options, options, error));
    CK_TRY(caskit__check_duration(made.options.local_copy_ms, "local copy's age", error));
    ck_set_default(&made.options.local_copy_ms, DEFAULT_LOCAL_COPY_MS);
    CK_TRY(caskit__key_family(&made.key, client, &caskit__bloom_header_kind, name, error));
    *filter = caskit__duplicate(&made, sizeof made);
    return *filter ? CASKIT_OK : CK_NO_MEMORY(error);
}

caskit_status caskit__filter_deliver(caskit_bloom **place, caskit_bloom *filter, ck_call *call,
                                     caskit_status status, caskit_error *error) {
    if (status == CASKIT_OK && place && filter->layout.has_source) {
        filter->made_ms = calloc(filter->layout.pages, sizeof *filter->made_ms);
        status = filter->made_ms ? status : CK_NO_MEMORY(&call->error);
    }
    if (status == CASKIT_OK && place) {
        caskit__header_postpone(filter);
        *place = filter;
    } else {
        caskit_bloom_close(filter);
    }
    return caskit__call_end(call, status, error);
}

caskit_status caskit_bloom_open(caskit_bloom **filter, caskit_client *client, caskit_bytes name,
                                const caskit_bloom_options *options, caskit_error *error) {
    CK_TRY(ck_check_given(filter, "place for the filter", error));
    *filter = NULL;
    caskit_bloom *opened;
    CK_TRY(caskit__filter_new(&opened, client, name, options, error));
    ck_call call;
    caskit__call_begin(&call, client);
    caskit_status status = caskit__header_open(&call, opened);
    if (status == CASKIT_NOT_FOUND) {
        /* Orphans change only the message. */
        caskit_error not_found = call.error;
        status = caskit__orphans_rule_out(&call, opened, true);
        call.error = status == CASKIT_STATE_LOST ? call.error : not_found;
        status = status == CASKIT_OK ? status : CASKIT_NOT_FOUND;
    }
    return caskit__filter_deliver(filter, opened, &call, status, error);
}

caskit_bloom *caskit__filter_latest(const caskit_bloom *handle) {
    caskit_bloom *latest = atomic_load(&handle->latest);
    return latest ? latest : (caskit_bloom *)handle;
}

static caskit_status open_successor(ck_call *call, caskit_bloom *next, const caskit_bloom *ended) {
    caskit_status status = caskit__header_open(call, next);
    if (!ended->layout.has_source) {
        return status;
    }
    if (status == CASKIT_NOT_FOUND) {
        /* This puts the header back, unless the filter has just been dropped. */
        next->incarnation = ended->incarnation;
        next->layout = ended->layout;
        return caskit__header_confirm(call, next);
    }
    return status == CASKIT_OK ? caskit__layout_require_source(&next->layout, &call->error)
                               : status;
}

caskit_status caskit__filter_follow(caskit_bloom **filter, caskit_error *error) {
    caskit_bloom *handle = *filter;
    caskit_bloom *ended = *filter = caskit__filter_latest(handle);
    if (atomic_load(&ended->ended) == CASKIT_OK) {
        return CASKIT_OK;
    }
    caskit_bloom *next = malloc(sizeof *next);
    if (!next) {
        return CK_NO_MEMORY(error);
    }
    *next = (caskit_bloom){.client = ended->client,
                           .options = ended->options,
                           .key = ended->key,
                           .false_seen = atomic_load(&ended->false_seen)};
    ck_call call;
    caskit__call_begin(&call, next->client);
    CK_TRY(caskit__filter_deliver(&next, next, &call, open_successor(&call, next, ended), error));
    caskit_bloom *expected = ended == handle ? NULL : ended;
    next->earlier = expected;
    if (atomic_compare_exchange_strong(&handle->latest, &expected, next)) {
        caskit__local_copy_empty(ended);
    } else {
        caskit_bloom_close(next);
    }
    *filter = caskit__filter_latest(handle);
    return CASKIT_OK;
}

static void free_one(caskit_bloom *filter) {
    caskit__local_copy_free(filter);
    caskit__process_local_free(&filter->nonces, filter->client);
    free(filter->made_ms);
    free(filter);
}

void caskit_bloom_close(caskit_bloom *filter) {
    if (!filter) {
        return;
    }
    for (caskit_bloom *each = atomic_load(&filter->latest), *earlier; each; each = earlier) {
        earlier = each->earlier;
        free_one(each);
    }
    free_one(filter);
}

caskit_status caskit_bloom_drop(caskit_client *client, caskit_bytes name,
                                const caskit_bloom_options *options, caskit_error *error) {
    caskit_bloom *filter;
    CK_TRY(caskit__filter_new(&filter, client, name, options, error));
    ck_call call;
    caskit__call_begin(&call, client);
    caskit_status status = caskit__header_drop(&call, filter);
    if (status == CASKIT_NOT_FOUND) {
        status = caskit__orphans_delete(&call, filter);
    }
    return caskit__filter_deliver(NULL, filter, &call, status, error);
}

uint64_t caskit_bloom_incarnation(const caskit_bloom *filter) {
    return filter ? caskit__filter_latest(filter)->incarnation : 0;
}

int caskit_bloom_over_full(const caskit_bloom *filter) {
    return filter && atomic_load(&caskit__filter_latest(filter)->over_full);
}
