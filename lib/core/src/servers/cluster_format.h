/* The stored forms of a cluster's record and of a placeholder: docs/formats/cluster.md. Pure. */
#ifndef CASKIT_SERVERS_CLUSTER_FORMAT_H
#define CASKIT_SERVERS_CLUSTER_FORMAT_H

#include "servers/cluster_rules.h"

#include <caskit-private/buffer.h>

/* A placeholder reserves a key that has no value, so that one can be stored there by `cas`. It
 * reads as missing. */
#define CK_PLACEHOLDER_FLAGS UINT32_C(0x636b6d76)
enum {
    CK_PLACEHOLDER_TTL_MS = 30000
};
caskit_bytes caskit__placeholder(void);
bool caskit__is_placeholder(uint32_t flags, caskit_bytes value);

typedef struct ck_cluster_record {
    ck_layout layout; /* Each `server` is a place in `names`. */
    caskit_bytes names[CK_MAX_LISTED];
    caskit_bytes self; /* The name of the server that holds it. */
    uint64_t changer;  /* Drawn by whoever has taken the record over for a change; 0 for nobody. */
} ck_cluster_record;

/* The record borrows from `stored`. */
bool caskit__cluster_record_decode(ck_cluster_record *record, caskit_bytes stored);
void caskit__cluster_record_encode(ck_buffer *out, const ck_cluster_record *record);

#endif
