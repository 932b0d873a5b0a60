/*
 * Who uses a limiter most, and who is refused, for a reader who knows neither subjects nor plans.
 *
 * Promises. Each subject is judged by the policy of its latest hit. Nothing is written. Memory
 * depends on `top` alone: a long list of keys goes to a temporary file. Subjects are read one batch
 * after another, so the list is no snapshot. A server with no key dump, such as a hosted one or a
 * proxy, gives CASKIT_MISMATCH and says so.
 *
 * Eviction and restart. A subject that memcached has lost is not listed.
 *
 * Threads and fork. As for the handle.
 *
 * Round trips. Each server lists all its keys, of every application, and then one round trip reads
 * 100 subjects. So this is for an operator or a dashboard, and not for each request.
 */
#ifndef CASKIT_RATELIMIT_LIST_H
#define CASKIT_RATELIMIT_LIST_H

#include <caskit/ratelimit.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CASKIT_RATELIMIT_MAX_LISTED 100000

typedef struct caskit_ratelimit_list_options {
    size_t struct_size;
    uint64_t top;          /* How many subjects to give at most. Default 20. */
    uint64_t only_refused; /* 1 leaves out those whose next hit of cost 1 would pass. */
} caskit_ratelimit_list_options;
#define CASKIT_RATELIMIT_LIST_OPTIONS(...) CASKIT_STRUCT(caskit_ratelimit_list_options, __VA_ARGS__)

typedef struct caskit_ratelimit_usage {
    size_t struct_size;
    caskit_bytes subject;
    /* Under the fullest rule of its policy. A value that names no policy has 0 for `limit`, and all
     * that still counts in `used`. */
    uint64_t used;
    uint64_t limit;
    uint64_t window_ms;
    uint64_t retry_after_ms; /* 0 unless a hit of cost 1 is refused now. */
    uint32_t blocked;        /* 1 if a ban or a block refuses it. */
    /* 1 if `subject` is not the whole name: it is the first 1,024 bytes of a longer one, or '#' and
     * the name's SHA-256 where the value does not have the name. */
    uint32_t partial;
} caskit_ratelimit_usage;

typedef struct caskit_ratelimit_totals {
    size_t struct_size;
    uint64_t subjects; /* All that have used something or are refused, listed or not. */
    uint64_t refused;
    uint64_t unreadable; /* Values that are foreign, damaged or of a newer format. */
} caskit_ratelimit_totals;
#define CASKIT_RATELIMIT_TOTALS() CASKIT_STRUCT(caskit_ratelimit_totals, )

/* `usage` is lent until it returns. */
typedef void (*caskit_ratelimit_usage_fn)(void *context, const caskit_ratelimit_usage *usage);

/* Reads all subjects, and then calls `on_usage` for the heaviest first. After a failure it has
 * called it for none. `options` and `totals` may be NULL. */
CASKIT_API caskit_status caskit_ratelimit_list(caskit_ratelimit *limiter,
                                               const caskit_ratelimit_list_options *options,
                                               caskit_ratelimit_usage_fn on_usage, void *context,
                                               caskit_ratelimit_totals *totals,
                                               caskit_error *error);

#ifdef __cplusplus
}
#endif

#endif
