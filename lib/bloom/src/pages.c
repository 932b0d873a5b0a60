#include "pages.h"

#include "measure.h"
#include "tail.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/envelope.h>
#include <caskit-private/task.h>

#include <stdlib.h>

enum {
    CHUNK_BYTES = 4 << 20,
    /* A guess at a growing page that has not been seen: 16 times the items, in more bits each. */
    UNSEEN_GROWTH = 18,
    FIRST_PAGES_READ = 32,
    LAYER_HEADS_AND_RECORDS_BYTES = 128 + MAX_RECORDS * RECORD_BYTES,
};

void caskit__page_key(ck_key *key, const caskit_bloom *filter, uint64_t incarnation,
                      uint32_t page) {
    *key = filter->key;
    caskit__key_add_number(key, incarnation);
    caskit__key_add_number(key, page);
}

size_t caskit__page_bytes(const caskit_bloom *filter) {
    size_t seen = atomic_load_explicit(&filter->page_bytes, memory_order_relaxed);
    return CK_MAX(seen, caskit__layout_page_bytes(&filter->layout));
}

size_t caskit__page_read_size(const caskit_bloom *filter) {
    return caskit__page_bytes(filter) + caskit__layout_frame_bytes(&filter->layout) +
           LAYER_HEADS_AND_RECORDS_BYTES;
}

caskit_status caskit__page_item_size(const caskit_bloom *filter, size_t layers, size_t *size,
                                     caskit_error *error) {
    ck_key key;
    caskit__page_key(&key, filter, filter->incarnation, 0);
    ck_buffer body = {0};
    caskit__page_encode(&body, &(bloom_page){.layer_count = layers}, &filter->layout);
    *size = key.size + caskit__layout_frame_bytes(&filter->layout) + body.size;
    bool failed = body.failed;
    caskit__buffer_free(&body);
    return failed ? CK_NO_MEMORY(error) : CASKIT_OK;
}

void caskit__page_note_size(caskit_bloom *filter, const bloom_page *page) {
    unsigned bit = 1U << page->layer_count;
    if (filter->layout.kind == CASKIT_BLOOM_GROWING && page->layer_count > 1 &&
        !(atomic_load(&filter->grown_sizes) & bit)) {
        atomic_fetch_or(&filter->grown_sizes, bit);
        atomic_store(&filter->copies_due_us, INT64_MIN);
    }
}

size_t caskit__pages_per_chunk(const caskit_bloom *filter) {
    size_t planned = caskit__layout_page_bytes(&filter->layout);
    size_t seen = atomic_load_explicit(&filter->page_bytes, memory_order_relaxed);
    if (seen == 0 && filter->layout.kind == CASKIT_BLOOM_GROWING) {
        seen = planned * UNSEEN_GROWTH;
    }
    return CK_MIN(CHUNK_BYTES / (CK_MAX(planned, seen) + sizeof(ck_key)) + 1, CK_CHUNK_KEYS);
}

typedef struct progress_report {
    const caskit_bloom_options *options;
    uint64_t done;
    uint64_t pages;
} progress_report;

static void report_progress(void *argument) {
    const progress_report *report = argument;
    report->options->progress(report->options->progress_context, report->done, report->pages);
}

void caskit__pages_progress(const caskit_bloom *filter, uint64_t done, uint64_t pages) {
    if (filter->options.progress) {
        caskit__call_back(report_progress, &(progress_report){&filter->options, done, pages});
    }
}

caskit_status caskit__page_open(bloom_edit *edit, const caskit_bloom *filter, caskit_bytes body,
                                caskit_error *error) {
    *edit = (bloom_edit){.page = LOST_PAGE};
    if (body.size > 0 && !caskit__stored_page_decode(edit, &filter->layout, body)) {
        return CK_FAIL(error, CASKIT_CORRUPT_VALUE, "a page of the filter is damaged");
    }
    if (!caskit__tail_replay(edit, &filter->layout)) {
        caskit__page_edit_free(edit);
        return CK_NO_MEMORY(error);
    }
    return CASKIT_OK;
}

/* How many records a tail takes. They use the room that is left in a page's chunk of memory, so
 * that the page stays in its slab class. */
static size_t tail_room(const caskit_bloom *filter) {
    size_t spare = LEAST_RECORDS_BYTES + LONGEST_HEADER_KEY - filter->key.size;
    return CK_MIN(spare / RECORD_BYTES, MAX_RECORDS);
}

void caskit__page_store(ck_buffer *out, const bloom_edit *edit, const caskit_bloom *filter,
                        int64_t now_ms) {
    caskit__page_encode(out, &edit->page, &filter->layout);
    if (filter->layout.small_pages) {
        bloom_moment moment = caskit__bloom_moment(&filter->layout, now_ms);
        size_t wanted = page_in_doubt(&edit->page, &moment) ? 0 : tail_room(filter);
        caskit__tail_fold(out, &edit->tail, caskit__page_room(&edit->page, &moment, wanted));
    }
}

static caskit_status view_item(ck_call *call, caskit_bloom *filter, const ck_item *item,
                               page_view *view, page_view_fn on_page, void *context) {
    ck_value value;
    CK_TRY(caskit__value_open(call, item, caskit__page_kind(&filter->layout), &value));
    bloom_edit edit;
    caskit_status status = caskit__page_open(&edit, filter, value.body, &call->error);
    if (status != CASKIT_OK) {
        return CK_FAIL(&call->error, status, "key %s: %s", item->key->text, call->error.message);
    }
    view->exists = value.exists;
    view->origin = value.incarnation;
    view->page = edit.page;
    size_t folded_size = item->value.size - edit.tail.record_count * RECORD_BYTES;
    view->stored_size = value.exists ? item->key->size + folded_size : 0;
    caskit__page_note_size(filter, &view->page);
    status = on_page(context, view, &call->error);
    caskit__page_edit_free(&edit);
    return status;
}

caskit_status caskit__pages_read(ck_call *call, caskit_bloom *filter, const ck_key *keys,
                                 size_t count, page_view_fn on_page, void *context) {
    ck_item *items = malloc(count * sizeof *items);
    ck_arena arena;
    if (!items || !caskit__arena_begin(&arena, count, caskit__page_read_size(filter))) {
        free(items);
        return CK_NO_MEMORY(&call->error);
    }
    for (size_t i = 0; i < count; i++) {
        items[i] = (ck_item){.key = &keys[i], .value = caskit__arena_buffer(&arena, i)};
    }
    caskit_error failure = {0};
    ck_keep_first(&failure, caskit__read(call, items, count), call->error.message);
    page_view view;
    view.moment = caskit__bloom_moment(&filter->layout, caskit__wall_ms(call->client));
    size_t largest = 1;
    for (view.index = 0; view.index < count; view.index++) {
        ck_item *item = &items[view.index];
        caskit_status status = view_item(call, filter, item, &view, on_page, context);
        ck_keep_first(&failure, status, call->error.message);
        largest = CK_MAX(largest, item->value.size);
        caskit__buffer_free(&item->value);
    }
    free(items);
    caskit__arena_free(&arena);
    atomic_store_explicit(&filter->page_bytes, largest, memory_order_relaxed);
    return ck_pass_on(&failure, &call->error);
}

caskit_status caskit__pages_read_range(ck_call *call, caskit_bloom *filter, uint32_t first,
                                       size_t count, size_t skipped, page_view_fn on_page,
                                       void *context) {
    if (count == 0) {
        return CASKIT_OK;
    }
    ck_key *keys = malloc(count * sizeof *keys);
    if (!keys) {
        return CK_NO_MEMORY(&call->error);
    }
    size_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        caskit__page_key(&keys[kept], filter, filter->incarnation, first + i);
        kept += skipped == NO_SERVER || caskit__server_of(call->client, &keys[kept]) != skipped;
    }
    caskit_status status =
        kept ? caskit__pages_read(call, filter, keys, kept, on_page, context) : CASKIT_OK;
    free(keys);
    return status;
}

caskit_status caskit__pages_scan(ck_call *call, caskit_bloom *filter, page_view_fn on_page,
                                 void *context) {
    uint32_t pages = filter->layout.pages;
    for (uint32_t done = 0; done < pages;) {
        size_t count = CK_MIN(caskit__pages_per_chunk(filter), pages - done);
        caskit__call_renew(call);
        CK_TRY(caskit__pages_read_range(call, filter, done, count, NO_SERVER, on_page, context));
        done += (uint32_t)count;
        caskit__pages_progress(filter, done, pages);
    }
    return CASKIT_OK;
}

/* A stand-in for a lost page proves nothing: a slow handle may have written it after a drop. */
static caskit_status note_survivor(void *survives, const page_view *view, caskit_error *error) {
    (void)error;
    *(bool *)survives |= view->page.doubt_until_ms != ENDLESS_DOUBT;
    return CASKIT_OK;
}

caskit_status caskit__pages_survive(ck_call *call, const caskit_bloom *filter,
                                    const bloom_header *header, size_t skipped, bool *survives) {
    caskit_bloom probe = {.client = filter->client,
                          .key = filter->key,
                          .incarnation = header->incarnation,
                          .layout = header->layout};
    uint32_t pages = header->layout.pages;
    /* The first few nearly always settle it. */
    uint32_t step = (uint32_t)caskit__pages_per_chunk(&probe);
    uint32_t count = CK_MIN(step, FIRST_PAGES_READ);
    *survives = header->layout.has_source;
    for (uint32_t done = 0; done < pages && !*survives; done += count) {
        if (done > 0) {
            count = step;
            caskit__call_renew(call);
        }
        count = CK_MIN(count, pages - done);
        caskit_status status =
            caskit__pages_read_range(call, &probe, done, count, skipped, note_survivor, survives);
        CK_TRY(*survives ? CASKIT_OK : status);
    }
    return CASKIT_OK;
}
