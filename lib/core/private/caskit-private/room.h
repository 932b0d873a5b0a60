/* Whether a server has room for new items without evicting caskit's own. */
#ifndef CASKIT_PRIVATE_ROOM_H
#define CASKIT_PRIVATE_ROOM_H

#include <caskit-private/commands.h>
#include <caskit-private/server_report.h>

typedef struct ck_new_items {
    size_t server;
    uint64_t count;
    uint64_t size; /* Of the key and the whole value. */
    /* NULL, or a key under which nothing is of use any more. Those items may be evicted. */
    const ck_key *unused;
} ck_new_items;

/* CASKIT_SERVER_FULL if the items cannot all be stored unless some of caskit's are evicted.
 * `report` has the server's CK_STATS_OF_SLABS; one that does not tell is taken on trust. */
CASKIT_API caskit_status caskit__require_room(ck_call *call, const ck_new_items *items,
                                              const ck_server_report *report);

/* Whether the key is caskit's, in any namespace, and would not be put back. For core alone. */
bool caskit__must_not_evict(const caskit_client *client, const ck_key *key);

#endif
