/*
 * Whether a server can take its copies. They may push out other applications' items, as any write
 * to a cache does. They must not push out caskit's, which no abort could bring back.
 */
#include "cluster/changer.h"

#include <caskit-private/checks.h>
#include <caskit-private/room.h>

#include <inttypes.h>

enum {
    MIB = 1 << 20,
    /* memcached evicts only roughly by age, so this many older items are needed for each. */
    AGE_MARGIN = 2,
};

/* The chunks of one class that live items take. */
typedef struct class_use {
    uint64_t ours;
    uint64_t oldest_ours_s;
    uint64_t others;
    uint64_t older_others; /* Last used before all of ours. */
} class_use;

typedef struct server_use {
    const caskit_client *client;
    const ck_view *view;
    size_t server;
    const ck_slabs *slabs;
    bool knows_ages; /* A first pass has found the oldest of ours. */
    class_use classes[CK_SLAB_CLASSES];
} server_use;

static void count_chunks(server_use *self, const ck_dumped_key *dumped, size_t class,
                         uint64_t chunks) {
    class_use *use = &self->classes[class];
    bool is_ours = caskit__must_not_evict(self->client, &dumped->key);
    if (self->knows_ages) {
        use->older_others += !is_ours && dumped->used_s < use->oldest_ours_s ? chunks : 0;
    } else if (!is_ours) {
        use->others += chunks;
    } else if (chunks > 0) {
        use->oldest_ours_s =
            use->ours ? CK_MIN(use->oldest_ours_s, dumped->used_s) : dumped->used_s;
        use->ours += chunks;
    }
}

static void count_item(void *context, const ck_dumped_key *dumped) {
    server_use *self = context;
    bool is_stray = caskit__key_lies_under(&dumped->key, &runtime_of(self->client)->root_key) &&
                    caskit__view_owner(self->view, &dumped->key) != self->server;
    if (!is_stray) {
        ck_slab_place place = caskit__slabs_place(self->slabs, dumped->size);
        count_chunks(self, dumped, place.class, 1);
        count_chunks(self, dumped, self->slabs->last_class, place.full_chunks);
    }
}

static caskit_status count_use(ck_call *call, server_use *use) {
    for (int pass = 0; pass < 2; pass++) {
        use->knows_ages = pass > 0;
        CK_TRY(caskit__dump_keys(
            call, &(ck_key_dump){.server = use->server, .on_key = count_item, .context = use}));
    }
    return CASKIT_OK;
}

static caskit_status judge_class(const server_use *self, size_t class, caskit_error *error) {
    const char *name = caskit_client_server_name(self->client, self->server);
    const ck_class_report *slab = &self->slabs->server.classes[class];
    bool evicts = self->slabs->server.evicts;
    const class_use *use = &self->classes[class];
    uint64_t shortage = caskit__slabs_shortage(self->slabs, class);
    /* What is left of the used chunks has expired, or is another application's. */
    uint64_t kept = self->slabs->plans[class].strays + use->ours + (evicts ? 0 : use->others);
    uint64_t reusable = ck_less(slab->used_chunks, kept);
    if (shortage > reusable) {
        return CK_FAIL(error, CASKIT_SERVER_FULL,
                       "%s has no room for %" PRIu64 " of the items of up to %" PRIu64
                       " bytes that would move to it, since its memory is taken; give it more "
                       "(-m), or restart it empty if it is no member yet",
                       name, shortage - reusable, slab->chunk_size);
    }
    if (evicts && use->ours > 0 && use->older_others / AGE_MARGIN < shortage) {
        return CK_FAIL(error, CASKIT_SERVER_FULL,
                       "%s is full, and would evict caskit's own items of up to %" PRIu64
                       " bytes to make room for the copies; give it more memory (-m, or "
                       "memcached's command cache_memlimit)",
                       name, slab->chunk_size);
    }
    return CASKIT_OK;
}

caskit_status caskit__check_room(ck_changer *self, const ck_view *view, size_t server,
                                 const ck_slabs *slabs, uint64_t bytes) {
    const char *name = caskit_client_server_name(self->call.client, server);
    caskit_error *error = &self->call.error;
    if (bytes > slabs->server.memory_limit) {
        return CK_FAIL(error, CASKIT_SERVER_FULL,
                       "%s has %" PRIu64 " MB (-m), and would need %" PRIu64, name,
                       slabs->server.memory_limit / MIB, (bytes + MIB - 1) / MIB);
    }
    if (slabs->largest_copy > slabs->server.most_item_size) {
        return CK_FAIL(error, CASKIT_OVER_LIMIT,
                       "%s takes items of up to %" PRIu64 " bytes (-I), and one of %" PRIu64
                       " would move to it",
                       name, slabs->server.most_item_size, slabs->largest_copy);
    }
    bool is_short = false;
    for (size_t class = 1; class <= slabs->last_class; class ++) {
        is_short |= caskit__slabs_shortage(slabs, class) > 0;
    }
    server_use use = {.client = self->call.client, .view = view, .server = server, .slabs = slabs};
    CK_TRY(is_short ? count_use(&self->call, &use) : CASKIT_OK);
    for (size_t class = 1; class <= slabs->last_class; class ++) {
        CK_TRY(judge_class(&use, class, error));
    }
    return CASKIT_OK;
}

/* A server that may not evict needs a free chunk to replace a record, and the copies could take the
 * last one. The spare is an item of the record's size, which frees one when it is deleted. */
caskit_status caskit__add_spare(ck_changer *self, size_t server) {
    const caskit_client *client = self->call.client;
    ck_key key = caskit__side_key(client, CK_SPARE_KEY);
    caskit_bytes value =
        caskit__buffer_bytes(&caskit__record_poll_find(&self->records, server)->value);
    value.size -=
        CK_MIN(value.size, (size_t)(key.size - servers_of(client)->views.record_key.size));
    return caskit__changer_send(self, server,
                                &(ck_request){.command = {.verb = CK_ADD,
                                                          .key = &key,
                                                          .value = value,
                                                          .ttl_ms = CK_MARK_TTL_MS,
                                                          .plain_ttl = true}});
}

caskit_status caskit__delete_spare(ck_changer *self, size_t server) {
    ck_key key = caskit__side_key(self->call.client, CK_SPARE_KEY);
    return caskit__changer_send(self, server,
                                &(ck_request){.command = {.verb = CK_DELETE, .key = &key}});
}
