#include <caskit/ratelimit_async.h>

#include "limiter.h"

#include <caskit-private/start.h>

CK_START(caskit_ratelimit_hit, CK_CLIENT_OF(first), caskit_ratelimit *,
         const caskit_ratelimit_policy *, caskit_bytes, uint64_t, caskit_ratelimit_decision *);
CK_START(caskit_ratelimit_hit_named, CK_CLIENT_OF(first), caskit_ratelimit *,
         const caskit_ratelimit_policy *, caskit_bytes, uint64_t, caskit_bytes,
         caskit_ratelimit_decision *);
CK_START(caskit_ratelimit_hit_all, first &&second > 0 ? CK_CLIENT_OF(first->limiter) : NULL,
         const caskit_ratelimit_part *, size_t, caskit_ratelimit_decision *);
CK_START(caskit_ratelimit_peek, CK_CLIENT_OF(first), caskit_ratelimit *,
         const caskit_ratelimit_policy *, caskit_bytes, uint64_t, caskit_ratelimit_decision *);
CK_START(caskit_ratelimit_refund, CK_CLIENT_OF(first), caskit_ratelimit *, caskit_bytes,
         caskit_bytes, uint64_t *);
CK_START(caskit_ratelimit_reset, CK_CLIENT_OF(first), caskit_ratelimit *, caskit_bytes);
