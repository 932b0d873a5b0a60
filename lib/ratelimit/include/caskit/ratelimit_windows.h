/*
 * Counting windows: the fixed window and the sliding window counter, as Python's `limits` defines
 * them. They are for a storage of such a library. Anything else should use caskit/ratelimit.h,
 * since a span of one window can here hold up to twice the limit.
 *
 * Promises. Each add counts once, and racing adds get their answers as if they had taken turns. A
 * fixed window begins with its first add. Sliding windows end at multiples of their length.
 *
 * Eviction and restart. A window that memcached has lost starts afresh.
 *
 * Threads and fork. A handle serves any number of threads, and both sides of a fork.
 *
 * Round trips. One, and no conflict, from any number of processes. The first add to a key takes
 * two. Adds of one process to one key share them.
 */
#ifndef CASKIT_RATELIMIT_WINDOWS_H
#define CASKIT_RATELIMIT_WINDOWS_H

#include <caskit/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/* No amount or limit may be further from 0, and a count stops there. */
#define CASKIT_RATELIMIT_MAX_COUNT (INT64_C(1) << 61)

typedef struct caskit_ratelimit_windows caskit_ratelimit_windows;

/* A key has one window of each kind, and they share nothing. */
typedef enum caskit_ratelimit_window_kind {
    CASKIT_RATELIMIT_FIXED_WINDOW = 0,
    CASKIT_RATELIMIT_SLIDING_WINDOW = 1,
} caskit_ratelimit_window_kind;

typedef struct caskit_ratelimit_window {
    size_t struct_size;
    int64_t count;
    int64_t previous;   /* The count of the sliding window before this one. */
    int64_t ends_at_ms; /* Since 1970. A fixed window that has not begun ends now. */
    int64_t now_ms;     /* The wall clock, read after the window. */
} caskit_ratelimit_window;
#define CASKIT_RATELIMIT_WINDOW() CASKIT_STRUCT(caskit_ratelimit_window, )

/* Makes no round trip. All handles in a namespace share their windows. */
CASKIT_API caskit_status caskit_ratelimit_windows_open(caskit_ratelimit_windows **windows,
                                                       caskit_client *client, caskit_error *error);
CASKIT_API void caskit_ratelimit_windows_close(caskit_ratelimit_windows *windows);

/* Adds to the fixed window, and gives its count just after this add. With `elastic` 1, the window
 * then ends a whole length from now. */
CASKIT_API caskit_status caskit_ratelimit_fixed_add(caskit_ratelimit_windows *windows,
                                                    caskit_bytes key, uint64_t length_ms,
                                                    int64_t amount, uint32_t elastic,
                                                    int64_t *count, caskit_error *error);

/* Adds to the sliding window unless that would pass `limit`. The previous window counts by the
 * part of it that lies within a length from now. */
CASKIT_API caskit_status caskit_ratelimit_sliding_add(caskit_ratelimit_windows *windows,
                                                      caskit_bytes key, uint64_t length_ms,
                                                      int64_t amount, int64_t limit,
                                                      uint32_t *added, caskit_error *error);

/* `kind` is a caskit_ratelimit_window_kind. Only a sliding window needs `length_ms`. */
CASKIT_API caskit_status caskit_ratelimit_window_read(caskit_ratelimit_windows *windows,
                                                      uint32_t kind, caskit_bytes key,
                                                      uint64_t length_ms,
                                                      caskit_ratelimit_window *window,
                                                      caskit_error *error);

/* Forgets the counts. It takes two round trips if there are any. */
CASKIT_API caskit_status caskit_ratelimit_window_clear(caskit_ratelimit_windows *windows,
                                                       uint32_t kind, caskit_bytes key,
                                                       caskit_error *error);

#ifdef __cplusplus
}
#endif

#endif
