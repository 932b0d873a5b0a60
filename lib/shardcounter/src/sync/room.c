#include "sync/room.h"

enum {
    SLAB_PAGE_SIZE = 1024 * 1024,
    /* memcached gives memory to each size of item a page at a time, and a counter has several. */
    SPARE_PAGES = 4,
    /* One part in this many stays free. On a server that is filled to the brim, the next write of
     * anyone would evict. */
    RESERVED_PART = 4,
    /* No item of a new counter is larger, but for a long name. */
    ITEM_SIZE = 512,
};

typedef struct memory_stats {
    uint64_t limit;
    uint64_t allocated;    /* UINT64_MAX if the server does not tell. */
    uint64_t pooled_pages; /* Allocated, but not yet given to any size. */
} memory_stats;

/* Only whole pages count. Free space in a page serves one size of item, so a server evicts long
 * before its `bytes` reach the limit. */
static uint64_t room_in(const memory_stats *stats) {
    uint64_t usable =
        stats->limit - stats->limit / RESERVED_PART + stats->pooled_pages * SLAB_PAGE_SIZE;
    uint64_t used = stats->allocated + (uint64_t)SPARE_PAGES * SLAB_PAGE_SIZE;
    return stats->allocated != UINT64_MAX && usable > used ? usable - used : 0;
}

static caskit_status measure(ck_call *call, size_t server, uint64_t *bytes) {
    memory_stats stats = {.allocated = UINT64_MAX};
    ck_number *numbers =
        CK_NUMBERS({"limit_maxbytes", &stats.limit}, {"total_malloced", &stats.allocated},
                   {"slab_global_page_pool", &stats.pooled_pages});
    caskit_status status = caskit__server_stats(call, server, NULL, caskit__take_numbers, numbers);
    if (status == CASKIT_OK) {
        status = caskit__server_stats(call, server, "slabs", caskit__take_numbers, numbers);
    }
    *bytes = room_in(&stats);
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
