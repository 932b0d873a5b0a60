#ifndef CASKIT_RATELIMIT_POLICY_H
#define CASKIT_RATELIMIT_POLICY_H

#include "calendar.h"

struct caskit_ratelimit_policy {
    limit_rules rules;
    char labels[CASKIT_RATELIMIT_MAX_RULES][CASKIT_RATELIMIT_MAX_LABEL_SIZE + 1];
    uint64_t label_hashes[CASKIT_RATELIMIT_MAX_RULES]; /* To find each rule's metrics. */
    limit_calendar *calendars[CASKIT_RATELIMIT_MAX_RULES];
};

/* The rules for a hit at this time, which only calendar rules look at. */
void caskit__policy_rules_at(const caskit_ratelimit_policy *policy, int64_t now_ms,
                             limit_rules *rules);

#endif
