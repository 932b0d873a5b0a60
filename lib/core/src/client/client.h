/* The inside of a client, which core's files share. */
#ifndef CASKIT_SRC_CLIENT_H
#define CASKIT_SRC_CLIENT_H

#include "client/server_list.h"

#include <caskit-private/process_local.h>
#include <caskit-private/store.h>

/*
 * Shows a fork without a system call, by two signs that cover each other's gaps: a page that the
 * kernel wipes in a child, and a `pthread_atfork` handler, which a bare `clone` does not run.
 */
typedef struct ck_fork_watch {
    _Atomic uint64_t *wiped;
    _Atomic uint64_t last_serial;
    bool needs_pid; /* One of the signs is missing here, so the process ID takes its place. */
} ck_fork_watch;

struct caskit_client {
    caskit_client_options options; /* With the defaults filled in, and without the strings. */
    ck_key root_key;
    const ck_store_ops *ops;
    void *store;

    ck_fork_watch forks;
    ck_process_local pool;
    ck_process_local queues;

    _Atomic uint64_t last_link_id;
    _Atomic int64_t down_until_us[CASKIT_MAX_SERVERS]; /* 0 while a server is up. */
    _Atomic uint64_t calls, round_trips, conflicts, retries, errors;

    ck_server_list servers;
};

#define CK_TALLY(client, count) atomic_fetch_add_explicit(&(client)->count, 1, memory_order_relaxed)

static inline int64_t client_timeout_us(const caskit_client *client) {
    return (int64_t)client->options.timeout_ms * 1000;
}

caskit_status caskit__key_root(ck_key *key, caskit_bytes key_namespace, caskit_error *error);

/* Fills the hooks that the caller left NULL. */
caskit_status caskit__hooks_complete(caskit_client_options *options, caskit_error *error);

caskit_status caskit__fork_watch_begin(ck_fork_watch *watch, caskit_error *error);
void caskit__fork_watch_end(ck_fork_watch *watch);

/* Gives the client the store on libmemcached. */
caskit_status caskit__memcached_attach(caskit_client *client, caskit_error *error);

#endif
