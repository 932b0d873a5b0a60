#include "header_recovery.h"

#include "header_change.h"

#include <caskit-private/checks.h>

caskit_status caskit__header_find_survivor(ck_call *call, const caskit_bloom *filter,
                                           const header_copies *copies, size_t skipped,
                                           bloom_header *survivor) {
    *survivor = (bloom_header){0};
    for (size_t i = 0; i < copies->named_count; i++) {
        const bloom_header *header = &copies->named[i];
        bool survives;
        CK_TRY(caskit__pages_survive(call, filter, header, skipped, &survives));
        if (survives && survivor->incarnation) {
            return CK_FAIL(&call->error, CASKIT_STATE_LOST,
                           "the filter's header is lost, and its copies name two filters; "
                           "load or drop it (key %s)",
                           filter->key.text);
        }
        if (survives) {
            *survivor = (bloom_header){header->incarnation, header->layout, {0}};
        }
    }
    return CASKIT_OK;
}

/* `*stored` gets what the header then holds, which someone else may have put there. */
static caskit_status put_back(ck_call *call, const caskit_bloom *filter,
                              const bloom_header *survivor, bloom_header *stored) {
    header_change change = {.aim = AIM_FILL, .wanted = *survivor};
    caskit__call_renew(call);
    CK_TRY(ck_without_doubt(caskit__header_change(call, filter, &change)));
    if (change.stored.remains.incarnation) {
        CK_TRY(caskit__header_read(call, filter, &change));
    }
    *stored = change.stored;
    return CASKIT_OK;
}

/* The header is read after the copies. A copy is written after its header, so a header that is
 * missing now was lost or dropped, and is not one that has yet to be written. */
static caskit_status read_or_restore(ck_call *call, const caskit_bloom *filter, bool replaces,
                                     name_survey *survey) {
    if (survey->copies.named_count == 0) {
        return CASKIT_OK;
    }
    header_change reading;
    caskit__call_renew(call);
    CK_TRY(caskit__header_read(call, filter, &reading));
    survey->header = reading.stored;
    if (survey->header.incarnation) {
        return CASKIT_OK;
    }
    bloom_header survivor;
    caskit_status status =
        caskit__header_find_survivor(call, filter, &survey->copies, NO_SERVER, &survivor);
    /* With two filters, or damaged pages, there is nothing to put back and something to replace. */
    if (replaces && (status == CASKIT_STATE_LOST || status == CASKIT_CORRUPT_VALUE)) {
        survey->had_filter = true;
        return CASKIT_OK;
    }
    CK_TRY(status);
    /* A filter with a source always survives, also while a drop has yet to delete its copies. */
    if (!survivor.incarnation ||
        (survivor.layout.has_source && (reading.was_dropped || reading.swept))) {
        return CASKIT_OK;
    }
    return put_back(call, filter, &survivor, &survey->header);
}

/* A sound page proves that its filter is still in use, so it needs no word from the header. */
static caskit_status find_without_header(ck_call *call, const caskit_bloom *filter,
                                         bloom_header *found) {
    caskit_error cause = call->error;
    size_t down = caskit__server_of(call->client, &filter->key);
    header_copies copies;
    caskit__call_renew(call);
    caskit__copies_read(call, filter, ALL_SLOTS, down, &copies);
    caskit_status status = caskit__header_find_survivor(call, filter, &copies, down, found);
    call->error = cause;
    return status == CASKIT_OK && found->incarnation ? CASKIT_OK : CASKIT_UNAVAILABLE;
}

caskit_status caskit__header_find(ck_call *call, const caskit_bloom *filter, bloom_header *found) {
    header_change reading;
    caskit_status status = caskit__header_read(call, filter, &reading);
    *found = reading.stored;
    /* Amid a load or a drop, the copies name the filter that is being deleted. */
    bool amid_change = reading.stored.remains.incarnation || reading.swept;
    if (status == CASKIT_UNAVAILABLE && !amid_change) {
        return find_without_header(call, filter, found);
    }
    if (status != CASKIT_OK || found->incarnation) {
        return status;
    }
    name_survey survey = {0};
    caskit_status all_read =
        caskit__copies_read(call, filter, ALL_SLOTS, NO_SERVER, &survey.copies);
    caskit_error cause = call->error;
    CK_TRY(read_or_restore(call, filter, false, &survey));
    *found = survey.header;
    call->error = cause;
    /* A server that did not answer may hold the last copy. */
    return found->incarnation ? CASKIT_OK : all_read;
}

caskit_status caskit__header_prepare_change(ck_call *call, const caskit_bloom *filter,
                                            bool replaces, name_survey *survey) {
    *survey = (name_survey){0};
    caskit__call_renew(call);
    CK_TRY(caskit__copies_read(call, filter, ALL_SLOTS, NO_SERVER, &survey->copies));
    CK_TRY(read_or_restore(call, filter, replaces, survey));
    survey->had_filter |= survey->header.incarnation != 0;
    if (!replaces && survey->had_filter) {
        return CASKIT_OK;
    }
    for (size_t i = 0; i < survey->copies.named_count; i++) {
        const bloom_header *header = &survey->copies.named[i];
        if (header->incarnation != survey->header.incarnation) {
            CK_TRY(caskit__pages_delete(call, filter, pages_of(header)));
        }
    }
    caskit__call_renew(call);
    return CASKIT_OK;
}
