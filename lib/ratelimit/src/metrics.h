/* Counts a limiter's decisions in its client's metrics. */
#ifndef CASKIT_RATELIMIT_METRICS_H
#define CASKIT_RATELIMIT_METRICS_H

#include <caskit/ratelimit.h>

#include <stdbool.h>

/* Gives the handle the counts of this name. False when out of memory. */
bool caskit__limit_find_metrics(caskit_ratelimit *limiter, const char *name);

/* `call_allowed` differs from the decision when another part of the same call has refused. */
void caskit__limit_count(const caskit_ratelimit *limiter, const caskit_ratelimit_policy *policy,
                         const caskit_ratelimit_decision *decision, bool call_allowed);

#endif
