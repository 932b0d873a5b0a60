/* What a stored value tells of its subject, to a reader who knows nothing of its plan. Pure. */
#ifndef CASKIT_RATELIMIT_SUMMARY_H
#define CASKIT_RATELIMIT_SUMMARY_H

#include <caskit/ratelimit_list.h>

/* `usage->subject` borrows from `stored`, and is empty unless the key has a hash in its place. */
caskit_status caskit__limit_summarize(caskit_ratelimit_usage *usage, caskit_bytes stored,
                                      int64_t now_ms, caskit_error *error);

#endif
