/* Makes a server the bottleneck, which on one machine it never is: its clients tire first. */
#ifndef BENCH_NARROW_LINK_H
#define BENCH_NARROW_LINK_H

#include <support/server.h>

/* A process that relays loopback TCP to the server, and pauses 100 µs after each request. */
pid_t narrow_link_start(const server *target, uint16_t *port);

#endif
