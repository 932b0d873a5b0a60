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
};

typedef struct build_chunk {
    ck_buffer bodies;
    size_t count;
    size_t starts[BUILD_CHUNK_PAGES + 1];
    ck_key keys[BUILD_CHUNK_PAGES];
    caskit_status statuses[BUILD_CHUNK_PAGES];
} build_chunk;

static caskit_status does_not_fit(ck_call *call, uint64_t memory) {
    return CK_FAIL(&call->error, CASKIT_SERVER_FULL,
                   "the filter needs about %" PRIu64
                   " MB of memcached: %s; give it more memory (-m), drop a filter, or make this "
                   "one with a smaller --capacity or a looser --error-rate",
                   (memory + MIB - 1) / MIB, call->error.message);
}

/* UINT64_MAX stands for what the server does not tell. The room is then taken on trust. */
typedef struct server_room {
    uint64_t limit;
    uint64_t evictions;
} server_room;

static caskit_status ask_room(ck_call *call, size_t server, server_room *room) {
    *room = (server_room){.limit = UINT64_MAX, .evictions = UINT64_MAX};
    caskit__call_renew(call);
    return caskit__server_stats(
        call, server, NULL, caskit__take_numbers,
        CK_NUMBERS({"limit_maxbytes", &room->limit}, {"evictions", &room->evictions}));
}

/* Asks first, since writing a filter that cannot fit would evict all else. */
static caskit_status check_room(ck_call *call, ck_members members, uint64_t memory,
                                server_room *rooms) {
    size_t servers = members.count;
    for (size_t i = 0; i < servers; i++) {
        size_t server = members.servers[i];
        CK_TRY(ask_room(call, server, &rooms[i]));
        uint64_t limit = rooms[i].limit;
        if (memory / servers > limit) {
            caskit__describe(&call->error, CASKIT_SERVER_FULL,
                             "%s has %" PRIu64 " MB (-m), and would get %" PRIu64 " of them",
                             caskit_client_server_name(call->client, server), limit / MIB,
                             (memory / servers + MIB - 1) / MIB);
            return does_not_fit(call, memory);
        }
    }
    return CASKIT_OK;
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

/* A server with memory enough may have given it all to other sizes of item. The pages would then
 * evict those of other filters. */
static caskit_status check_slabs(ck_call *call, const caskit_bloom *filter, ck_members members,
                                 const server_room *rooms, ck_new_items pages) {
    uint32_t counts[CK_MAX_KNOWN_SERVERS] = {0};
    for (uint32_t page = 0; page < filter->layout.pages; page++) {
        ck_key key;
        caskit__page_key(&key, filter, filter->incarnation, page);
        counts[caskit__server_of(call->client, &key)]++;
    }
    for (size_t i = 0; i < members.count; i++) {
        pages.server = members.servers[i];
        pages.count = counts[pages.server];
        if (pages.count > 0 && rooms[i].limit != UINT64_MAX) {
            CK_TRY(caskit__require_room(call, &pages));
        }
    }
    return CASKIT_OK;
}

static caskit_status write_page(void *context, ck_step *step, caskit_error *error) {
    (void)error;
    const build_chunk *chunk = context;
    const size_t *start = &chunk->starts[step->index];
    caskit__buffer_append(step->out, chunk->bodies.data + start[0], start[1] - start[0]);
    step->action = CK_WRITE;
    /* With a source, the page may be in use. This is then a loss, for the fills under way. */
    step->begins_incarnation = true;
    return CASKIT_OK;
}

static caskit_status gather(build_chunk *chunk, const caskit_bloom *filter, uint32_t first,
                            bloom_source_fn next_page, void *context, caskit_error *error) {
    size_t most = CK_MIN(filter->layout.pages - first, BUILD_CHUNK_PAGES);
    int64_t now_ms = caskit__wall_ms(filter->client);
    caskit__buffer_clear(&chunk->bodies);
    for (chunk->count = 0; chunk->count < most && chunk->bodies.size < BUILD_CHUNK_BYTES;) {
        bloom_edit edit = {0};
        CK_TRY(next_page(context, &edit.page, error));
        if (filter->layout.has_source) {
            edit.page.doubt_until_ms = ENDLESS_DOUBT;
            edit.page.made_ms = now_ms;
        }
        caskit__page_store(&chunk->bodies, &edit, filter, now_ms);
        caskit__page_key(&chunk->keys[chunk->count], filter, filter->incarnation,
                         first + (uint32_t)chunk->count);
        chunk->starts[++chunk->count] = chunk->bodies.size;
    }
    return chunk->bodies.failed ? CK_NO_MEMORY(error) : CASKIT_OK;
}

/* `*begun` counts the pages that may be stored. */
static caskit_status write_pages(ck_call *call, const caskit_bloom *filter, build_chunk *chunk,
                                 bloom_source_fn next_page, void *context, uint32_t *begun) {
    ck_update update = {.kind = caskit__page_kind(&filter->layout),
                        .step = write_page,
                        .context = chunk,
                        .repeatable = true};
    while (*begun < filter->layout.pages) {
        CK_TRY(gather(chunk, filter, *begun, next_page, context, &call->error));
        *begun += (uint32_t)chunk->count;
        caskit__call_renew(call);
        CK_TRY(caskit__update_many(call, chunk->keys, chunk->count, &update, chunk->statuses));
        caskit__pages_progress(filter, *begun, filter->layout.pages);
    }
    return CASKIT_OK;
}

static caskit_status require_page(void *context, const page_view *view, caskit_error *error) {
    (void)context;
    return view->exists ? CASKIT_OK : CK_FAIL(error, CASKIT_STATE_LOST, "a page is missing");
}

/* A missing page shows a lack of room only if a server has evicted since the build began. */
static caskit_status verify_pages(ck_call *call, caskit_bloom *filter, ck_members members,
                                  const server_room *before) {
    caskit_status status = caskit__pages_scan(call, filter, require_page, NULL);
    if (status != CASKIT_STATE_LOST) {
        return status;
    }
    bool all_known = true;
    for (size_t i = 0; i < members.count; i++) {
        server_room now;
        CK_TRY(ask_room(call, members.servers[i], &now));
        all_known &= now.evictions != UINT64_MAX;
        if (now.evictions != UINT64_MAX && now.evictions > before[i].evictions) {
            return CK_FAIL(
                &call->error, CASKIT_SERVER_FULL,
                "its first pages were evicted before the last were written. A full cache moves "
                "memory to their size only slowly, so it may fit after many tries");
        }
    }
    return CK_FAIL(&call->error, CASKIT_UNAVAILABLE,
                   "the filter was not made: new pages were lost, as by a flush or a restart%s",
                   all_known ? "" : ", or for lack of room");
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

caskit_status caskit__bloom_build(ck_call *call, caskit_bloom *filter, uint64_t memory,
                                  bool replaces, bloom_source_fn next_page, void *context) {
    server_room rooms[CASKIT_MAX_SERVERS] = {0};
    ck_members members = caskit__members(call->client);
    CK_TRY(check_room(call, members, memory, rooms));
    CK_TRY(choose_incarnation(filter, &call->error));
    size_t size;
    CK_TRY(usual_item_size(filter, memory, &size, &call->error));
    /* All that a creator can find under the name is what a crash or a loss has left. */
    ck_new_items pages = {.size = size, .unused = replaces ? NULL : &filter->key};
    caskit_status status = check_slabs(call, filter, members, rooms, pages);
    CK_TRY(status == CASKIT_SERVER_FULL ? does_not_fit(call, memory) : status);
    build_chunk *chunk = calloc(1, sizeof *chunk);
    if (!chunk) {
        return CK_NO_MEMORY(&call->error);
    }
    uint32_t begun = 0;
    status = write_pages(call, filter, chunk, next_page, context, &begun);
    caskit__buffer_free(&chunk->bodies);
    free(chunk);
    if (status == CASKIT_OK) {
        status = verify_pages(call, filter, members, rooms);
    }
    if (status != CASKIT_OK) {
        filter->layout.pages = begun;
        caskit__pages_abandon(call, filter);
    }
    /* An `add` in doubt could land after an eviction and pass for an empty page, so it ends the
     * incarnation. No header names that, so nothing has been applied. */
    if (status == CASKIT_OUTCOME_UNKNOWN) {
        return CK_FAIL(&call->error, CASKIT_UNAVAILABLE, "the filter was not made: for a page, %s",
                       call->error.message);
    }
    return status == CASKIT_SERVER_FULL ? does_not_fit(call, memory) : status;
}
