/* The part of a client that knows its servers, and which of them has each key. */
#ifndef CASKIT_SERVERS_SERVERS_H
#define CASKIT_SERVERS_SERVERS_H

#include "runtime/runtime.h"
#include "servers/known_servers.h"
#include "servers/view.h"

#include <caskit-private/servers.h>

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

static inline const ck_view *client_view(const caskit_client *client) {
    return atomic_load_explicit(&servers_of(client)->views.current, memory_order_acquire);
}

#endif
