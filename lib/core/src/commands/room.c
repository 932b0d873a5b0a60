#include "commands/slabs.h"
#include "servers/servers.h"

#include <caskit-private/checks.h>
#include <caskit-private/room.h>

#include <inttypes.h>

/* A cluster puts a lost record back. */
bool caskit__must_not_evict(const caskit_client *client, const ck_key *key) {
    static const ck_key every_namespace = {2, "ck"};
    return caskit__key_lies_under(key, &every_namespace) &&
           !caskit__key_lies_under(key, &servers_of(client)->views.record_key);
}

typedef struct class_count {
    const caskit_client *client;
    const ck_key *unused;
    ck_slabs slabs;
    size_t class;
    uint64_t ours;
} class_count;

static void count_ours(void *context, const ck_dumped_key *dumped) {
    class_count *self = context;
    self->ours += caskit__slabs_place(&self->slabs, dumped->size).class == self->class &&
                  caskit__must_not_evict(self->client, &dumped->key) &&
                  !(self->unused && caskit__key_lies_under(&dumped->key, self->unused));
}

/* Items that cannot fit are let through if none of caskit's is at stake. Their evictions make
 * memcached move memory to their class, so that a later try can succeed. */
caskit_status caskit__require_room(ck_call *call, const ck_new_items *items,
                                   const ck_server_report *report) {
    if (items->count == 0 || report->memory_limit == 0 || !report->evicts) {
        return CASKIT_OK;
    }
    class_count self = {.client = call->client, .unused = items->unused, .slabs.server = *report};
    caskit__slabs_complete(&self.slabs);
    self.class = caskit__slabs_add_new(&self.slabs, items->count, items->size);
    uint64_t shortage = caskit__slabs_shortage(&self.slabs, self.class);
    uint64_t used = self.slabs.server.classes[self.class].used_chunks;
    if (shortage == 0 || used == 0) {
        return CASKIT_OK;
    }
    ck_key_dump dump = {.server = items->server,
                        .most_keys = CK_MOST_LISTED_KEYS,
                        .on_key = count_ours,
                        .context = &self};
    caskit_status status = caskit__dump_keys(call, &dump);
    CK_TRY(dump.is_unsupported ? CASKIT_OK : status);
    /* With no list of keys, any item of the class may be caskit's. */
    if ((self.ours == 0 && !dump.is_unsupported) || shortage + self.ours <= used) {
        return CASKIT_OK;
    }
    return CK_FAIL(&call->error, CASKIT_SERVER_FULL,
                   "%s lacks room for %" PRIu64 " of %" PRIu64 " new items, which %s evict "
                   "caskit's own",
                   caskit_client_server_name(call->client, items->server), shortage, items->count,
                   dump.is_unsupported ? "could" : "would");
}
