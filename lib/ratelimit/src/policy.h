#ifndef CASKIT_RATELIMIT_POLICY_H
#define CASKIT_RATELIMIT_POLICY_H

#include "rules.h"

struct caskit_ratelimit_policy {
    limit_rules rules;
    char labels[CASKIT_RATELIMIT_MAX_RULES][CASKIT_RATELIMIT_MAX_LABEL_SIZE + 1];
    uint64_t label_hashes[CASKIT_RATELIMIT_MAX_RULES]; /* To find each rule's metrics. */
};

#endif
