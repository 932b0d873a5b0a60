/* The public adds and checks. */
#include "batch.h"
#include "item_chunks.h"
#include "local_copy.h"

#include <caskit-private/checks.h>

#include <string.h>

static caskit_status ask_chunk(caskit_bloom *filter, bool adds, item_chunks *chunks, size_t count,
                               caskit_bloom_answer *answers, caskit_error *error) {
    bloom_entry *entries = chunks->entries;
    size_t left = adds ? count : caskit__local_copy_check(filter, entries, count, answers);
    if (left == 0) {
        return CASKIT_OK;
    }
    entries = caskit__entries_group(entries, entries + count, left, filter->layout.pages);
    ck_call call;
    caskit__call_begin(&call, filter->client);
    caskit_status status = caskit__bloom_batch(&call, filter, adds, entries, left, answers);
    return caskit__call_end(&call, status, error);
}

static caskit_status ask_chunks(caskit_bloom *filter, bool adds, const caskit_bytes *items,
                                size_t count, caskit_bloom_answer *answers, caskit_error *error) {
    caskit_status status = CASKIT_OK;
    for (size_t done = 0; done < count && status == CASKIT_OK; done += MAX_CHUNKED_ITEMS) {
        item_chunks chunks;
        if (!caskit__item_chunks_begin(&chunks, items + done,
                                       CK_MIN(count - done, MAX_CHUNKED_ITEMS),
                                       filter->layout.pages, ITEM_CHUNK_SIZE)) {
            status = CK_NO_MEMORY(error);
        }
        for (size_t taken;
             status == CASKIT_OK && (taken = caskit__item_chunks_next(&chunks)) > 0;) {
            status = ask_chunk(filter, adds, &chunks, taken, answers + done, error);
        }
        caskit__item_chunks_end(&chunks);
    }
    return status;
}

static bool has_ended(caskit_status status) {
    return status == CASKIT_NOT_FOUND || status == CASKIT_STATE_LOST;
}

static caskit_status ask_latest(caskit_bloom *filter, bool adds, const caskit_bytes *items,
                                size_t count, caskit_bloom_answer *answers, caskit_error *error) {
    CK_TRY(caskit__filter_follow(&filter, error));
    caskit_status status = ask_chunks(filter, adds, items, count, answers, error);
    if (has_ended(status)) {
        memset(answers, CASKIT_BLOOM_UNKNOWN, count);
    }
    return status;
}

static caskit_status ask(caskit_bloom *filter, bool adds, const caskit_bytes *items, size_t count,
                         caskit_bloom_answer *answers, caskit_error *error) {
    if (count == 0 && filter) {
        return CASKIT_OK;
    }
    /* A caller that misses a failure must not find an earlier "absent" here. */
    if (answers) {
        memset(answers, CASKIT_BLOOM_UNKNOWN, count);
    }
    CK_TRY(ck_check_given(filter, "filter", error));
    CK_TRY(ck_check_given(items, "list of items", error));
    CK_TRY(ck_check_given(answers, "place for the answer", error));
    for (size_t i = 0; i < count; i++) {
        if (!items[i].data || items[i].size > CASKIT_MAX_NAME_SIZE) {
            return caskit__check_name(items[i], "item", error);
        }
    }
    caskit_status status = ask_latest(filter, adds, items, count, answers, error);
    /* A new filter with a source forgets nothing that it could deny, so nobody needs to be told. */
    if (has_ended(status) && caskit__filter_latest(filter)->layout.has_source) {
        status = ask_latest(filter, adds, items, count, answers, error);
    }
    return status;
}

caskit_status caskit_bloom_add(caskit_bloom *filter, caskit_bytes item, caskit_bloom_answer *answer,
                               caskit_error *error) {
    return ask(filter, true, &item, 1, answer, error);
}

caskit_status caskit_bloom_check(caskit_bloom *filter, caskit_bytes item,
                                 caskit_bloom_answer *answer, caskit_error *error) {
    return ask(filter, false, &item, 1, answer, error);
}

caskit_status caskit_bloom_add_many(caskit_bloom *filter, const caskit_bytes *items, size_t count,
                                    caskit_bloom_answer *answers, caskit_error *error) {
    return ask(filter, true, items, count, answers, error);
}

caskit_status caskit_bloom_check_many(caskit_bloom *filter, const caskit_bytes *items, size_t count,
                                      caskit_bloom_answer *answers, caskit_error *error) {
    return ask(filter, false, items, count, answers, error);
}
