/* Lists the keys that a server has in the client's namespace. */
#ifndef CASKIT_CLUSTER_KEY_DUMP_H
#define CASKIT_CLUSTER_KEY_DUMP_H

#include "cluster/change/dump_line.h"

#include <caskit-private/call.h>

/* Set the fields up to `context`, and zero the rest. */
typedef struct ck_key_dump {
    size_t server;
    const ck_key *witness; /* A key that the server has. A list without it is not believed. */
    /* It must not wait: the whole server stands still until its list has been read. */
    void (*on_key)(void *context, const ck_dumped_key *dumped);
    void *context;

    uint64_t server_s; /* The server's clock, which was at least this at `read_at_us`. */
    int64_t read_at_us;
    uint64_t memory_limit;
    uint64_t item_count; /* Of all applications. */
} ck_key_dump;

/* The cluster's own keys are left out. CASKIT_CONTENTION if the witness is missing. */
caskit_status caskit__dump_keys(ck_call *call, ck_key_dump *dump);

#endif
