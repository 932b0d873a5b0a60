/*
 * For HTTP servers: the subject for a client's address, and a limiter's decision as header fields.
 * No I/O and no state.
 *
 * Times are rounded up to whole seconds, so a client that obeys them is never early, and
 * Retry-After is never 0. A label cannot leave its quotes. A degraded decision has no field for
 * what remains, and a cost that can never pass has no Retry-After. A limit of 0 and a concurrency
 * rule have no time of reset, and a calendar month has no window. Shadow rules are in no field, so
 * a policy of shadow rules alone gives none.
 */
#ifndef CASKIT_RATELIMIT_HEADERS_H
#define CASKIT_RATELIMIT_HEADERS_H

#include <caskit/ratelimit.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Room for the subject of any address, with its NUL. */
#define CASKIT_RATELIMIT_ADDRESS_SUBJECT_SIZE 48

/* Writes the subject by which to limit a client's address. An IPv6 client can choose among all the
 * addresses of its /64, so the subject is that network, as in "2001:db8::/64". An IPv4 address is
 * its own subject, also inside ::ffff:0:0/96 or 64:ff9b::/96, and so is ::1. A port, brackets and
 * an interface are ignored. Text that is no address gives CASKIT_INVALID_ARGUMENT. */
CASKIT_API caskit_status caskit_ratelimit_address_subject(char *subject, caskit_bytes address,
                                                          caskit_error *error);

/* IP networks, such as those of your proxies. Any number of threads may read them. */
typedef struct caskit_ratelimit_networks caskit_ratelimit_networks;

/* Reads a list such as "10.0.0.0/8, 2001:db8::/32, 192.0.2.7". It may be empty. */
CASKIT_API caskit_status caskit_ratelimit_networks_parse(caskit_ratelimit_networks **networks,
                                                         const char *text, caskit_error *error);
CASKIT_API void caskit_ratelimit_networks_free(caskit_ratelimit_networks *networks);

/* 1 if one of them holds the address. 0 for NULL networks, and for text that is no address. */
CASKIT_API uint32_t caskit_ratelimit_networks_contain(const caskit_ratelimit_networks *networks,
                                                      caskit_bytes address);

/*
 * Picks the client's address from a connection's `peer` and its X-Forwarded-For, whose lines you
 * join by commas. Each proxy appends its own peer to that header, and the rest is the client's
 * invention. So this goes back from `peer`, by one entry for each trusted proxy: the nearest
 * `proxy_count` whatever their addresses, and any in `proxies`, which may be NULL.
 *
 * If the header ends early, or a proxy wrote something like "unknown", the answer is the last
 * address on the way, or else `peer`. It lies within the arguments.
 */
CASKIT_API caskit_bytes caskit_ratelimit_client_address(caskit_bytes peer,
                                                        caskit_bytes forwarded_for,
                                                        uint64_t proxy_count,
                                                        const caskit_ratelimit_networks *proxies);

/* Combine these with `|`. Either brings Retry-After on a refusal. */
typedef enum caskit_ratelimit_header_style {
    /* RateLimit-Policy and RateLimit, of draft-ietf-httpapi-ratelimit-headers. RateLimit has its
     * two numbers twice: as `r` and `t` for draft 10, and as `a` and `w` for draft 12. */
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
