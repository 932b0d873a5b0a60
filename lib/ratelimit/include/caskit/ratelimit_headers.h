/*
 * A limiter's decision as HTTP header fields. No I/O and no state.
 *
 * Times are rounded up to whole seconds, so a client that obeys them is never early, and
 * Retry-After is never 0. A label cannot leave its quotes. A degraded decision has no field for
 * what remains, and a cost that can never pass has no Retry-After. A limit of 0 has no time of
 * reset. Shadow rules are in no field, so a policy of shadow rules alone gives none.
 */
#ifndef CASKIT_RATELIMIT_HEADERS_H
#define CASKIT_RATELIMIT_HEADERS_H

#include <caskit/ratelimit.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Combine these with `|`. Either brings Retry-After on a refusal. */
typedef enum caskit_ratelimit_header_style {
    /* RateLimit-Policy and RateLimit, of draft-ietf-httpapi-ratelimit-headers-10. */
    CASKIT_RATELIMIT_HEADERS_IETF = 1,
    /* X-RateLimit-Limit, -Remaining, and -Reset in seconds from now. */
    CASKIT_RATELIMIT_HEADERS_X = 2,
} caskit_ratelimit_header_style;

/* `name` and `value` are lent until it returns. */
typedef void (*caskit_ratelimit_header_fn)(void *context, const char *name, const char *value);

/* Calls `emit` for each field. `policy` is the one that `decision` was made by. */
CASKIT_API caskit_status caskit_ratelimit_headers(const caskit_ratelimit_policy *policy,
                                                  const caskit_ratelimit_decision *decision,
                                                  uint32_t styles, caskit_ratelimit_header_fn emit,
                                                  void *context, caskit_error *error);

#ifdef __cplusplus
}
#endif

#endif
