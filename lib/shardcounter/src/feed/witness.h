/*
 * A syncer learns that a server has lost its values from the feed keys on it. A server that holds
 * none of those gets a witness: a key with random bytes, which are drawn anew when it is missing.
 */
#ifndef CASKIT_SHARDCOUNTER_FEED_WITNESS_H
#define CASKIT_SHARDCOUNTER_FEED_WITNESS_H

#include "feed/append.h"

typedef struct witness_list {
    ck_members chosen_for;
    struct witness *at;
    size_t count;
    ck_request_list reads; /* For the caller to send. Empty if no server needs a witness. */
} witness_list;

/* False when out of memory. */
bool caskit__witnesses_choose(witness_list *list, const caskit_client *client,
                              const feed_keys *keys);

/* A client learns of its cluster, and of a change to it, in the course of a read. */
bool caskit__witnesses_are_outdated(const witness_list *list, const caskit_client *client);

/* After the reads: replaces those that are missing. The digest changes when any witness does, and
 * is 0 for none. A failure leaves it alone. */
caskit_status caskit__witnesses_take(witness_list *list, ck_call *call, uint64_t *digest);

void caskit__witnesses_free(witness_list *list);

#endif
