/* Time and chance, through the client's hooks. Modules use no other source of either. */
#ifndef CASKIT_PRIVATE_CLOCK_H
#define CASKIT_PRIVATE_CLOCK_H

#include <caskit/client.h>

/* Never before 1970. */
CASKIT_API int64_t caskit__wall_us(const caskit_client *client);
CASKIT_API int64_t caskit__wall_ms(const caskit_client *client);
/* Up to 10 ms behind, and several times cheaper to read. */
CASKIT_API int64_t caskit__coarse_wall_us(const caskit_client *client);
CASKIT_API int64_t caskit__monotonic_us(const caskit_client *client);
CASKIT_API void caskit__sleep_us(const caskit_client *client, int64_t duration_us);

/* 64 random bits, never all zero. */
CASKIT_API uint64_t caskit__random(const caskit_client *client);

/* A random pause of up to first_us * 2^attempt, and at most `most_us`. */
CASKIT_API int64_t caskit__backoff_us(const caskit_client *client, uint64_t attempt,
                                      int64_t first_us, int64_t most_us);

#endif
