#include "build.h"

#include "pages.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/hash.h>
#include <caskit-private/room.h>

#include <inttypes.h>
#include <stdlib.h>

enum {
    MIB = 1 << 20,
    BUILD_CHUNK_PAGES = 500,
    BUILD_CHUNK_BYTES = 2 * MIB,
    /* memcached moves a slab a second to a size of item, if that was evicted in the last second. */
    PRESSING_PAUSE_US = 250000,
    /* It begins when it has watched that for a part of its window. This is beyond the window. */
    PATIENCE_S = 5,
    LONGEST_WINDOW_S = 60,
};

typedef struct builder {
    ck_call *call;
    caskit_bloom *filter;
    const bloom_build *build;
    ck_members members;
    uint64_t evictions[CASKIT_MAX_SERVERS]; /* Before the first write. */
    uint32_t begun;                         /* How many pages may be stored. */
    caskit_error refusal;
    /* From the second pass on, so many follow the filter's own. They win it the room that its
     * writes will need, and are then deleted. */
    uint32_t spare_pages;

    /* The chunk that is being written. */
    bloom_page page;
    ck_buffer bodies;
    size_t count;
    size_t starts[BUILD_CHUNK_PAGES + 1];
    ck_key keys[BUILD_CHUNK_PAGES];
    caskit_status statuses[BUILD_CHUNK_PAGES];
} builder;

static caskit_status does_not_fit(ck_call *call, uint64_t memory) {
    return CK_FAIL(&call->error, CASKIT_SERVER_FULL,
                   "the filter needs about %" PRIu64
                   " MB of memcached: %s; give it more memory (-m), drop a filter, or make this "
                   "one with a smaller --capacity or a looser --error-rate",
                   (memory + MIB - 1) / MIB, call->error.message);
}

/* A saved filter may have grown. Each layer about quadruples a page, so the mean size tells how
 * many most pages have. */
static caskit_status usual_item_size(const caskit_bloom *filter, uint64_t memory, size_t *size,
                                     caskit_error *error) {
    const bloom_layout *layout = &filter->layout;
    size_t layers = 1;
    while (layers < layout_shape_count(layout) &&
           memory / layout->pages > layout->shapes[layers].bytes) {
        layers++;
    }
    return caskit__page_item_size(filter, layers, size, error);
}

static void count_pages_by_server(const caskit_bloom *filter, uint32_t *counts) {
    for (uint32_t page = 0; page < filter->layout.pages; page++) {
        ck_key key;
        caskit__page_key(&key, filter, filter->incarnation, page);
        counts[caskit__server_of(filter->client, &key)]++;
    }
}

/* Asks first, since writing a filter that cannot fit would evict all else. A server with memory
 * enough may also have given it all to other sizes of item. */
static caskit_status check_room(builder *self) {
    ck_call *call = self->call;
    const caskit_bloom *filter = self->filter;
    uint64_t share = self->build->memory / self->members.count;
    size_t size;
    CK_TRY(usual_item_size(filter, self->build->memory, &size, &call->error));
    /* All that a creator can find under the name is what a crash or a loss has left. */
    ck_new_items pages = {.size = size, .unused = self->build->replaces ? NULL : &filter->key};
    uint32_t counts[CK_MAX_KNOWN_SERVERS] = {0};
    for (size_t i = 0; i < self->members.count; i++) {
        pages.server = self->members.servers[i];
        ck_server_report report;
        CK_TRY(caskit__server_stats(call, pages.server, CK_STATS_OF_SLABS, &report));
        self->evictions[i] = report.evictions;
        if (report.memory_limit > 0 && share > report.memory_limit) {
            return CK_FAIL(&call->error, CASKIT_SERVER_FULL,
                           "%s has %" PRIu64 " MB (-m), and would get %" PRIu64 " of them",
                           caskit_client_server_name(call->client, pages.server),
                           report.memory_limit / MIB, (share + MIB - 1) / MIB);
        }
        /* Only now, since that takes seconds for a filter that is far too large. */
        if (i == 0) {
            count_pages_by_server(filter, counts);
        }
        pages.count = counts[pages.server];
        CK_TRY(caskit__require_room(call, &pages, &report));
    }
    return CASKIT_OK;
}

static caskit_status write_page(void *context, ck_step *step, caskit_error *error) {
    (void)error;
    const builder *self = context;
    if (self->spare_pages > 0 && step->current.exists) {
        return CASKIT_OK;
    }
    const size_t *start = &self->starts[step->index];
    caskit__buffer_append(step->out, self->bodies.data + start[0], start[1] - start[0]);
    step->action = CK_WRITE;
    /* With a source, the page may be in use. This is then a loss, for the fills under way. */
    step->begins_incarnation = true;
    return CASKIT_OK;
}

static uint32_t pages_with_spares(const builder *self) {
    return self->filter->layout.pages + self->spare_pages;
}

static caskit_status gather(builder *self, uint32_t first) {
    const caskit_bloom *filter = self->filter;
    size_t most = CK_MIN(pages_with_spares(self) - first, BUILD_CHUNK_PAGES);
    int64_t now_ms = caskit__wall_ms(filter->client);
    caskit__buffer_clear(&self->bodies);
    for (self->count = 0; self->count < most && self->bodies.size < BUILD_CHUNK_BYTES;) {
        uint32_t number = first + (uint32_t)self->count;
        /* A spare is the last page again. */
        if (number < filter->layout.pages) {
            CK_TRY(self->build->next_page(self->build->context, &self->page, &self->call->error));
        }
        bloom_edit edit = {.page = self->page};
        if (filter->layout.has_source) {
            edit.page.doubt_until_ms = ENDLESS_DOUBT;
            edit.page.made_ms = now_ms;
        }
        caskit__page_store(&self->bodies, &edit, filter, now_ms);
        caskit__page_key(&self->keys[self->count], filter, filter->incarnation, number);
        self->starts[++self->count] = self->bodies.size;
    }
    return self->bodies.failed ? CK_NO_MEMORY(&self->call->error) : CASKIT_OK;
}

/* A server that evicts also refuses a write now and then, while all that it could evict is in use.
 * So a refusal is only noted. */
static caskit_status write_pages(builder *self) {
    ck_call *call = self->call;
    ck_update update = {.kind = caskit__page_kind(&self->filter->layout),
                        .step = write_page,
                        .context = self,
                        .repeatable = true,
                        .likely_missing = self->spare_pages == 0,
                        .is_last = true};
    for (uint32_t done = 0; done < pages_with_spares(self);) {
        CK_TRY(gather(self, done));
        done += (uint32_t)self->count;
        self->begun = CK_MAX(self->begun, done);
        caskit__call_renew(call);
        caskit_status status =
            caskit__update_many(call, self->keys, self->count, &update, self->statuses);
        CK_TRY(status == CASKIT_SERVER_FULL ? CASKIT_OK : status);
        ck_keep_first(&self->refusal, status, call->error.message);
        caskit__pages_progress(self->filter, done, pages_with_spares(self));
    }
    return CASKIT_OK;
}

static caskit_status count_page(void *stored, const page_view *view, caskit_error *error) {
    (void)error;
    *(uint32_t *)stored += view->exists;
    return CASKIT_OK;
}

static caskit_status count_stored(const builder *self, uint32_t *stored) {
    *stored = 0;
    CK_TRY(caskit__pages_scan(self->call, self->filter, count_page, stored));
    return caskit__pages_read_range(self->call, self->filter, self->filter->layout.pages,
                                    self->spare_pages, NO_SERVER, count_page, stored);
}

/* Missing pages show a lack of room only if a server has evicted or refused since the build began.
 * One that evicts may move memory to them, and `*patience_s` is how long that may take to show. */
static caskit_status explain_missing(const builder *self, uint64_t *patience_s) {
    ck_call *call = self->call;
    bool all_known = true;
    for (size_t i = 0; i < self->members.count; i++) {
        ck_server_report now;
        CK_TRY(caskit__server_stats(call, self->members.servers[i],
                                    CK_STATS_PLAIN | CK_STATS_SETTINGS, &now));
        all_known &= now.evictions != CK_UNTOLD;
        if (now.evictions == CK_UNTOLD || now.evictions <= self->evictions[i]) {
            continue;
        }
        /* Whether most of a cache goes to one filter is for its operator to decide. */
        bool is_modest = self->build->memory / self->members.count <= now.memory_limit / 2;
        *patience_s = now.moves_slabs && is_modest
                          ? CK_MIN(now.mover_window_s, LONGEST_WINDOW_S) + PATIENCE_S
                          : 0;
        return CK_FAIL(&call->error, CASKIT_SERVER_FULL,
                       "its first pages were evicted before the last were written, as other items "
                       "have the memory");
    }
    CK_TRY(ck_pass_on(&self->refusal, &call->error));
    return CK_FAIL(&call->error, CASKIT_UNAVAILABLE,
                   "the filter was not made: new pages were lost, as by a flush or a restart%s",
                   all_known ? "" : ", or for lack of room");
}

static void delete_spares(builder *self) {
    for (uint32_t done = 0; done < self->spare_pages; done += (uint32_t)self->count) {
        self->count = CK_MIN(self->spare_pages - done, BUILD_CHUNK_PAGES);
        for (uint32_t i = 0; i < self->count; i++) {
            caskit__page_key(&self->keys[i], self->filter, self->filter->incarnation,
                             self->filter->layout.pages + done + i);
        }
        caskit__call_renew(self->call);
        caskit__bloom_delete(self->call, self->keys, self->count);
    }
}

/* A full cache has one slab for a new size of item. So this keeps writing the pages that evict each
 * other, for as long as that makes memcached give them more. */
static caskit_status write_until_stored(builder *self) {
    uint32_t most_stored = 0;
    for (int64_t grown_at_us = 0;;) {
        uint32_t stored;
        CK_TRY(write_pages(self));
        CK_TRY(count_stored(self, &stored));
        if (stored == pages_with_spares(self)) {
            delete_spares(self);
            return CASKIT_OK;
        }
        int64_t now_us = caskit__monotonic_us(self->call->client);
        grown_at_us = stored > most_stored ? now_us : grown_at_us;
        most_stored = CK_MAX(most_stored, stored);
        uint64_t patience_s = 0;
        caskit_status status = explain_missing(self, &patience_s);
        if (!self->build->starts_over || patience_s == 0 ||
            now_us >= grown_at_us + (int64_t)patience_s * 1000000) {
            return status;
        }
        self->spare_pages = layout_headroom_pages(&self->filter->layout);
        caskit__sleep_us(self->call->client, PRESSING_PAUSE_US);
    }
}

/* With a source it follows from the layout. Workers that make the filter again after a loss then
 * have the same pages, and none can add to one filter while another reads a second. */
static caskit_status choose_incarnation(caskit_bloom *filter, caskit_error *error) {
    if (!filter->layout.has_source) {
        filter->incarnation = caskit__random(filter->client);
        return CASKIT_OK;
    }
    ck_buffer layout = {0};
    caskit__layout_encode(&layout, &filter->layout);
    bool failed = layout.failed;
    filter->incarnation = caskit__hash(caskit__buffer_bytes(&layout)).low | 1;
    caskit__buffer_free(&layout);
    return failed ? CK_NO_MEMORY(error) : CASKIT_OK;
}

static caskit_status check_and_write(builder *self) {
    CK_TRY(choose_incarnation(self->filter, &self->call->error));
    CK_TRY(check_room(self));
    return write_until_stored(self);
}

caskit_status caskit__bloom_build(ck_call *call, caskit_bloom *filter, const bloom_build *build) {
    builder *self = calloc(1, sizeof *self);
    if (!self) {
        return CK_NO_MEMORY(&call->error);
    }
    self->call = call;
    self->filter = filter;
    self->build = build;
    self->members = caskit__members(call->client);
    caskit_status status = check_and_write(self);
    if (status != CASKIT_OK && self->begun > 0) {
        filter->layout.pages = self->begun;
        caskit__pages_abandon(call, filter);
    }
    caskit__buffer_free(&self->bodies);
    free(self);
    /* An `add` in doubt could land after an eviction and pass for an empty page, so it ends the
     * incarnation. No header names that, so nothing has been applied. */
    if (status == CASKIT_OUTCOME_UNKNOWN) {
        return CK_FAIL(&call->error, CASKIT_UNAVAILABLE, "the filter was not made: for a page, %s",
                       call->error.message);
    }
    return status == CASKIT_SERVER_FULL ? does_not_fit(call, build->memory) : status;
}
