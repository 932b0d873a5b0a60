/* Counts a limiter's decisions in its client's metrics. */
#ifndef CASKIT_RATELIMIT_METRICS_H
#define CASKIT_RATELIMIT_METRICS_H

#include <caskit/ratelimit.h>

#include <caskit-private/metrics.h>

#include <stdbool.h>

/* The counts of the limiter of this name, which the client owns. NULL when out of memory. */
ck_metric *caskit__limit_metrics(caskit_client *client, const char *name);

/* `call_allowed` differs from the decision when another part of the same call has refused. */
void caskit__limit_count(const caskit_ratelimit *limiter, const caskit_ratelimit_policy *policy,
                         const caskit_ratelimit_decision *decision, bool call_allowed);

#endif
