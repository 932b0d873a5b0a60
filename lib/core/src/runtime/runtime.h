/*
 * The part of a client that the lowest layers need. Each higher layer's part begins with the one
 * below it, so all parts have the client's own address, and no layer sees the fields above it.
 */
#ifndef CASKIT_RUNTIME_RUNTIME_H
#define CASKIT_RUNTIME_RUNTIME_H

#include "system/system.h"

#include <caskit-private/key.h>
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

typedef struct ck_runtime {
    caskit_client_options options; /* With the defaults filled in, and without the strings. */
    ck_key root_key;
    ck_system system;
    ck_fork_watch forks;
} ck_runtime;

static inline ck_runtime *runtime_of(const caskit_client *client) {
    return (ck_runtime *)client;
}

/* The system's monotonic clock, which no hook of the program's replaces. */
static inline int64_t client_now_us(const caskit_client *client) {
    return system_now_us(&runtime_of(client)->system);
}

static inline int64_t client_timeout_us(const caskit_client *client) {
    return (int64_t)runtime_of(client)->options.timeout_ms * 1000;
}

/* No attempt starts in this last part of the time-out, where it could only end in doubt. */
static inline int64_t client_reserve_us(const caskit_client *client) {
    return client_timeout_us(client) / 8;
}

/* Fails if there is neither a hook for random bits nor a system that gives any. */
caskit_status caskit__random_check(const caskit_client *client, caskit_error *error);

caskit_status caskit__fork_watch_begin(ck_fork_watch *watch, caskit_error *error);
void caskit__fork_watch_end(ck_fork_watch *watch);

#endif
