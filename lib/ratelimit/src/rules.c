#include "rules.h"

#include <caskit-private/checks.h>

uint64_t caskit__longest_window_ms(const limit_rules *rules, caskit_ratelimit_rule_kind kind) {
    uint64_t longest_ms = 0;
    for (size_t i = 0; i < rules->count; i++) {
        if (rules->at[i].kind == kind) {
            longest_ms = CK_MAX(longest_ms, rules->at[i].window_ms);
        }
    }
    return longest_ms;
}

size_t caskit__first_enforced(const limit_rules *rules) {
    size_t index = 0;
    while (index < rules->count && rules->at[index].shadow) {
        index++;
    }
    return index;
}
