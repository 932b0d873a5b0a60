/* What a stored value tells of its subject, to a reader who knows nothing of its plan. Pure. */
#ifndef CASKIT_RATELIMIT_SUMMARY_H
#define CASKIT_RATELIMIT_SUMMARY_H

#include <caskit/base.h>

#include <stdbool.h>

typedef struct limit_summary {
    /* Up to 1,024 bytes of the subject, borrowed from the value. Empty unless the key has a hash in
     * its place. */
    caskit_bytes name;
    /* Under the fullest rule of the last hit's policy. If the value names none, `limit` is 0 and
     * `used` is all that still counts. */
    uint64_t used;
    uint64_t limit;
    uint64_t window_ms;
    uint64_t retry_after_ms; /* For a hit of cost 1 under that policy; 0 if it would pass. */
    bool blocked;
} limit_summary;

caskit_status caskit__limit_summarize(limit_summary *summary, caskit_bytes stored, int64_t now_ms,
                                      caskit_error *error);

#endif
