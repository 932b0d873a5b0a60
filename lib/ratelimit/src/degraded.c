#include "degraded.h"

enum {
    DEGRADED_RETRY_MS = 1000
};

caskit_ratelimit_decision caskit__degraded_decision(const limit_rules *rules, uint64_t cost,
                                                    caskit_status cause, bool fails_open) {
    caskit_ratelimit_decision decision = {.degraded = cause};
    size_t first = caskit__first_enforced(rules);
    if (first < rules->count) {
        decision.tightest_rule = first;
        decision.retry_after_ms = fails_open ? 0 : DEGRADED_RETRY_MS;
    }
    for (size_t i = first; i < rules->count; i++) {
        if (!rules->at[i].shadow && cost > rules->at[i].limit) {
            decision.tightest_rule = i;
            decision.retry_after_ms = CASKIT_RATELIMIT_NEVER;
            break;
        }
    }
    decision.allowed = decision.retry_after_ms == 0;
    return decision;
}
