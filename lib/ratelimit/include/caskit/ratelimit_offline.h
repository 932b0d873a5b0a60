/*
 * The limiter's rules on recorded hits, with no memcached: to try a policy on a log.
 *
 * Promises. Each hit gets the decision that caskit_ratelimit_hit would give at that time, from the
 * same code. Only `incarnation` and `after_loss` are always 0.
 *
 * Eviction and restart. None. It keeps each subject's history until it is freed.
 *
 * Threads and fork. A handle is for one thread at a time.
 *
 * Round trips. None. It is quickest if the hits of each subject come together.
 */
#ifndef CASKIT_RATELIMIT_OFFLINE_H
#define CASKIT_RATELIMIT_OFFLINE_H

#include <caskit/ratelimit.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct caskit_ratelimit_offline caskit_ratelimit_offline;

/* The policy must outlast the handle. One with a concurrency rule is CASKIT_INVALID_ARGUMENT, since
 * a hit does not tell when its call ended. */
CASKIT_API caskit_status caskit_ratelimit_offline_new(caskit_ratelimit_offline **offline,
                                                      const caskit_ratelimit_policy *policy,
                                                      caskit_error *error);
CASKIT_API void caskit_ratelimit_offline_free(caskit_ratelimit_offline *offline);

/* The caller numbers its subjects from 0 up, and memory grows with the highest number. `time_ms`
 * counts from 1970, and is not before that of the subject's last hit. */
CASKIT_API caskit_status caskit_ratelimit_offline_hit(caskit_ratelimit_offline *offline,
                                                      uint32_t subject, uint64_t cost,
                                                      int64_t time_ms,
                                                      caskit_ratelimit_decision *decision,
                                                      caskit_error *error);

#ifdef __cplusplus
}
#endif

#endif
