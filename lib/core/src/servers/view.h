/*
 * A view is a layout with its rings. Views never change and last as long as their client, so any
 * thread may hold one, and equal layouts are mostly one view. The current view only says where to
 * try: whether an answer counts is decided by that server's own record.
 */
#ifndef CASKIT_SERVERS_VIEW_H
#define CASKIT_SERVERS_VIEW_H

#include "servers/cluster_rules.h"
#include "servers/servers.h"
#include "store/ring.h"

#include <caskit-private/buffer.h>

#include <stdatomic.h>

#define CK_CAUSE_BAD_RECORD "its record of the cluster is damaged, or of a newer format"

typedef struct ck_placement {
    size_t count;
    uint16_t servers[CASKIT_MAX_SERVERS];
    ck_ring *ring; /* NULL for a single server. */
    bool owns_ring;
} ck_placement;

typedef struct ck_view {
    struct ck_view *older;
    size_t number;
    ck_layout layout;
    ck_placement now[1];
    ck_placement next[1];
} ck_view;

static inline const ck_view *client_view(const caskit_client *client) {
    return atomic_load_explicit(&servers_of(client)->views.current, memory_order_acquire);
}

/* What is stored beside a cluster's record. These keys belong to a server, and never move. */
typedef enum ck_side_key {
    CK_LAST_RECORD_KEY,
    CK_SPARE_KEY,
    CK_OLD_VALUES_KEY,
    CK_LIST_CLAIM_KEY,
    CK_LIST_HISTORY_KEY,
} ck_side_key;
ck_key caskit__side_key(const caskit_client *client, ck_side_key which);

caskit_status caskit__views_begin(caskit_client *client, const ck_layout *plain,
                                  caskit_error *error);
void caskit__views_free(ck_views *views);

caskit_status caskit__view_of(caskit_client *client, const ck_layout *layout, const ck_view **view,
                              caskit_error *error);

/* Makes it the current one if it is the client's first of a cluster, or a newer one of the same. */
void caskit__view_offer(caskit_client *client, const ck_view *view);

size_t caskit__view_owner(const ck_view *view, const ck_key *key);
size_t caskit__view_next_owner(const ck_view *view, const ck_key *key);
ck_standing caskit__view_standing(const ck_view *view, size_t server, const ck_key *key);

/* A stored record, in the terms of one client. */
typedef struct ck_known_record {
    const ck_view *view;
    size_t self;
    uint64_t changer;
} ck_known_record;

caskit_status caskit__view_decode(caskit_client *client, caskit_bytes stored,
                                  ck_known_record *record, caskit_error *error);
void caskit__view_encode(const caskit_client *client, ck_buffer *out,
                         const ck_known_record *record);

#endif
