/* The inside of a client, which core's files share. */
#ifndef CASKIT_SRC_CLIENT_H
#define CASKIT_SRC_CLIENT_H

#include "exchange/latency.h"
#include "servers/known_servers.h"
#include "servers/view.h"
#include "store/endpoints.h"
#include "store/transports.h"

#include <caskit-private/process_local.h>

/*
 * Shows a fork without a system call, by two signs that cover each other's gaps: a page that the
 * kernel wipes in a child, and a `pthread_atfork` handler, which a bare `clone` does not run.
 */
typedef struct ck_fork_watch {
    _Atomic uint64_t *wiped;
    _Atomic uint64_t last_serial;
    bool needs_pid; /* One of the signs is missing here, so the process ID takes its place. */
} ck_fork_watch;

/* The calls that share connections and writes: a client's blocking calls, or one loop's tasks. */
typedef struct ck_scope {
    ck_transport transport;
    size_t max_connection_sets;
    /* Only a task loop has this: it resolves names ahead, and does all I/O. */
    struct ck_address_book *addresses;
    /* Tells the program's event loop what to watch; NULL if there is none to tell. */
    void (*on_socket)(void *context, int fd, short events);
    void *socket_context;
    ck_process_local sessions;
    ck_process_local queues;
    ck_process_local turnstiles;
} ck_scope;

struct caskit_client {
    caskit_client_options options; /* With the defaults filled in, and without the strings. */
    ck_key root_key;
    ck_system system;
    ck_views views;
    ck_pipelined *pipelined;
    ck_scope blocking;
    ck_fork_watch forks;

    _Atomic uint64_t last_connection_id;
    _Atomic uint64_t calls, round_trips, conflicts, retries, errors;
    ck_latency latency;
    _Atomic(struct ck_metric *) metric_families;

    ck_known_servers servers;
};

static inline ck_server *client_server(const caskit_client *client, size_t index) {
    return atomic_load_explicit(&client->servers.at[index], memory_order_acquire);
}

static inline const ck_view *client_view(const caskit_client *client) {
    return atomic_load_explicit(&client->views.current, memory_order_acquire);
}

#define CK_TALLY(client, count) atomic_fetch_add_explicit(&(client)->count, 1, memory_order_relaxed)

static inline int64_t client_timeout_us(const caskit_client *client) {
    return (int64_t)client->options.timeout_ms * 1000;
}

/* No attempt starts in this last part of the time-out, where it could only end in doubt. */
static inline int64_t client_reserve_us(const caskit_client *client) {
    return client_timeout_us(client) / 8;
}

caskit_status caskit__key_root(ck_key *key, caskit_bytes key_namespace, caskit_error *error);

/* Fails if there is neither a hook for random bits nor a system that gives any. */
caskit_status caskit__random_check(const caskit_client *client, caskit_error *error);

caskit_status caskit__fork_watch_begin(ck_fork_watch *watch, caskit_error *error);
void caskit__fork_watch_end(ck_fork_watch *watch);

#endif
