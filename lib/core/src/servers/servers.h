/* The part of a client that knows its servers, and which of them has each key. */
#ifndef CASKIT_SERVERS_SERVERS_H
#define CASKIT_SERVERS_SERVERS_H

#include "runtime/runtime.h"
#include "servers/known_servers.h"

#include <caskit-private/servers.h>

/* The views of view.h that the client has. */
typedef struct ck_views {
    _Atomic(const struct ck_view *) current;
    _Atomic(struct ck_view *) latest_made;
    const struct ck_view *plain; /* The client's own list. */
    ck_key record_key;
    /* When a call last finished asking for the record, by the system's clock; 0 before the first.
     */
    _Atomic int64_t surveyed_at_us;
    _Atomic int64_t polled_at_us; /* When a waiting call last began to. */
    /* The last moment at which the client surely had missed no change, by the system's clocks. */
    _Atomic int64_t proved_at_us;
    _Atomic int64_t proved_wall_us;
    /* The view that the servers' claims last agreed with, and when, by the system's clock. */
    _Atomic(const struct ck_view *) checked;
    _Atomic int64_t checked_at_us;
    _Atomic int64_t agreed_at_us;      /* When the last check began that had its answers. */
    _Atomic int64_t checking_until_us; /* A call is checking them, until then at most. */
    _Atomic uint64_t list_changed_at_ms;
} ck_views;

typedef struct ck_servers {
    ck_runtime runtime;
    ck_views views;
    _Atomic uint64_t last_connection_id;
    ck_known_servers known;
} ck_servers;

static inline ck_servers *servers_of(const caskit_client *client) {
    return (ck_servers *)client;
}

static inline ck_server *client_server(const caskit_client *client, size_t index) {
    return atomic_load_explicit(&servers_of(client)->known.at[index], memory_order_acquire);
}

#endif
