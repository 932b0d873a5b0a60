#include "sync/room.h"

enum {
    /* memcached gives memory to each size of item a page at a time, and a counter has several. */
    SPARE_PAGES = 4,
    /* One part in this many stays free. On a server that is filled to the brim, the next write of
     * anyone would evict. */
    RESERVED_PART = 4,
    /* No item of a new counter is larger, but for a long name. */
    ITEM_SIZE = 512,
};

/* Only whole pages count. Free space in a page serves one size of item, so a server evicts long
 * before its `bytes` reach the limit. */
static caskit_status measure(ck_call *call, size_t server, uint64_t *bytes) {
    ck_server_report report;
    caskit_status status =
        caskit__server_stats(call, server, CK_STATS_PLAIN | CK_STATS_SLABS, &report);
    uint64_t usable = report.memory_limit - report.memory_limit / RESERVED_PART +
                      report.pooled_pages * CK_SLAB_PAGE_SIZE;
    *bytes =
        ck_less(ck_less(usable, report.memory_taken), (uint64_t)SPARE_PAGES * CK_SLAB_PAGE_SIZE);
    return status;
}

static caskit_status take_for_key(server_room *room, const ck_key *key, uint64_t size,
                                  caskit_error *error) {
    caskit_client *client = room->counters->client;
    size_t server = caskit__server_of(client, key);
    if (!room->is_known[server]) {
        /* After a failure, the rest of the batch does not wait for this server again. */
        room->is_known[server] = true;
        ck_call call;
        caskit__call_begin(&call, client);
        CK_TRY(caskit__call_end(&call, measure(&call, server, &room->bytes[server]), error));
    }
    if (room->bytes[server] < size) {
        return CASKIT_SERVER_FULL;
    }
    room->bytes[server] -= size;
    return CASKIT_OK;
}

caskit_status caskit__room_take(server_room *room, caskit_bytes name, caskit_error *error) {
    ck_key key;
    counter_key(&key, room->counters, name);
    /* A base grows as it is seeded, and may leave its first place empty. */
    CK_TRY(take_for_key(room, &key, 2 * (ITEM_SIZE + name.size), error));
    caskit__key_add_number(&key, 0);
    return take_for_key(room, &key, ITEM_SIZE, error);
}
