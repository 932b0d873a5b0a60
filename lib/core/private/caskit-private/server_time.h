/* The servers' wall clocks, as a second opinion on this host's. */
#ifndef CASKIT_PRIVATE_SERVER_TIME_H
#define CASKIT_PRIVATE_SERVER_TIME_H

#include <caskit-private/commands.h>

/* One round trip. `*time_ms` is since 1970 and up to 2 s behind, or 0 if the server does not tell
 * its time, as a proxy does not. memcached reads the wall clock only when it starts, so its time is
 * further behind after its host was suspended. */
CASKIT_API caskit_status caskit__server_time_ms(ck_call *call, size_t server, int64_t *time_ms);

/* For how long this host has been suspended since it booted. */
CASKIT_API int64_t caskit__host_suspended_ms(const caskit_client *client);

/* Whether the program has put a wall clock of its own in place of the host's. */
CASKIT_API bool caskit__wall_clock_is_hooked(const caskit_client *client);

#endif
