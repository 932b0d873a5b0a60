/*
 * Turns a TTL into what memcached is sent, so that a pause of the server cannot shorten it. Pure.
 *
 * memcached updates its clock once a second. After a pause it serves waiting requests on the old
 * clock, which then jumps: a TTL of 3 s, stamped after a pause of 7 s, is over at once. A date on
 * the server's own clock is safe from that, provided that the reading behind it was not stale.
 *
 * The thread that accepts connections also updates the clock, so the clock is right when a
 * connection opens. A reading is therefore taken on a new connection, and dated from the
 * connection's opening. Until then the connection's age bounds any pause, and is added to a plain
 * TTL.
 */
#ifndef CASKIT_SERVERS_SERVER_CLOCK_H
#define CASKIT_SERVERS_SERVER_CLOCK_H

#include <caskit/base.h>

#include <stdbool.h>

/* This host's two clocks. Their difference changes if the host was frozen. */
typedef struct ck_moment {
    int64_t monotonic_us;
    int64_t wall_us;
} ck_moment;

typedef struct ck_server_clock {
    ck_moment opened;
    /* How long the connection took to get its first answer. Until then, the longest that it may. */
    int64_t set_up_us;
    int64_t server_s; /* The reading; 0 for none. */
} ck_server_clock;

/* Whether it has a reading that still holds. */
bool caskit__server_clock_known(const ck_server_clock *clock, ck_moment now);
/* Whether the connection is so new that it is not worth replacing for want of a reading. */
bool caskit__server_clock_young(const ck_server_clock *clock, ck_moment now);

/* A date if the clock is known, and else a longer TTL. */
uint32_t caskit__server_clock_exptime(const ck_server_clock *clock, ck_moment now, uint32_t ttl_ms);

#endif
