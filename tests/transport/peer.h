/* Stand-ins for memcached on loopback: each connection is served by a function in a process. */
#ifndef TESTS_PEER_H
#define TESTS_PEER_H

#include <harness/harness.h>

typedef struct peer {
    pid_t pid;
    char address[32];
} peer;

/* The connection is closed when the function returns. */
typedef void (*peer_fn)(int fd, const void *context);

void peer_start(peer *self, peer_fn serve, const void *context);
void peer_stop(peer *self);

bool peer_send(int fd, const void *bytes, size_t size);
/* Sends the bytes over and over, until the client hangs up or 5 s have passed. */
void peer_flood(int fd, const void *bytes, size_t size);

/* What some proxies have passed on. Keep it in shared_memory. */
typedef struct proxy_log {
    _Atomic size_t lines;
    _Atomic size_t longest_line; /* With its CRLF. */
    _Atomic size_t connections;
    _Atomic size_t hold_until_lines; /* No reply passes before `lines` is this high. */
} proxy_log;

typedef struct proxy_plan {
    const server *target;
    proxy_log *log;
    /* The proxy's own answer to `stats`. With "" it hangs up, and with NULL it asks the server. */
    const char *stats;
} proxy_plan;

/* A peer_fn for a proxy_plan. */
void serve_as_proxy(int fd, const void *plan);

#endif
