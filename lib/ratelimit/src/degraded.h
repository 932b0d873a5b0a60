/* The answer to a hit that memcached could not judge. Pure. */
#ifndef CASKIT_RATELIMIT_DEGRADED_H
#define CASKIT_RATELIMIT_DEGRADED_H

#include "policy.h"

#include <stdbool.h>

/* `fails_open` is the caller's choice, which counts only where the rules leave one. */
caskit_ratelimit_decision caskit__degraded_decision(const limit_rules *rules, uint64_t cost,
                                                    caskit_status cause, bool fails_open);

#endif
