#include "shortcuts.h"

#include <caskit-private/checks.h>
#include <caskit-private/hash.h>

#include <string.h>

static limit_shortcut *lock_place(limit_shortcuts *shortcuts, const ck_key *key) {
    size_t index = caskit__hash(caskit__key_bytes(key)).low % SHORTCUT_COUNT;
    pthread_mutex_lock(&shortcuts->local.mutex);
    return &shortcuts->places[index];
}

static bool matches(const limit_shortcut *place, const limit_query *query) {
    return caskit__key_equal(&place->key, query->key) &&
           memcmp(&place->rules, query->rules, size_of_rules(query->rules)) == 0;
}

static uint64_t age_ms(const limit_shortcut *place, const limit_query *query) {
    return (uint64_t)CK_MAX(query->now_us - place->asked_at_us, 0) / 1000;
}

static bool take_permits(limit_shortcut *place, const limit_query *query,
                         caskit_ratelimit_decision *decision) {
    if (place->permits < query->cost || query->now_us >= place->permits_until_us) {
        return false;
    }
    place->permits -= query->cost;
    *decision = place->decision;
    uint64_t used = place->granted - place->permits;
    decision->remaining -= CK_MIN(used, decision->remaining);
    for (size_t i = 0; i < place->rules.count; i++) {
        /* No more is reserved than the enforced rules have left, so only a shadow rule runs out. */
        decision->shadow_refusals |= (uint64_t)(used > decision->rule_remaining[i]) << i;
        decision->rule_remaining[i] -= CK_MIN(used, decision->rule_remaining[i]);
    }
    return true;
}

/* The wait is repeated as it was: the server judged at an unknown moment after `asked_at_us`. */
static bool repeat_refusal(const limit_shortcut *place, const limit_query *query,
                           caskit_ratelimit_decision *decision) {
    uint64_t lasts_ms = CK_MIN(query->options->remember_refusal_ms, place->decision.retry_after_ms);
    if (place->refused_cost != query->cost || age_ms(place, query) + 1 >= lasts_ms) {
        return false;
    }
    *decision = place->decision;
    return true;
}

/* Doubles while permits run out early, so that few are wasted on a subject that is not hot. */
static uint64_t permits_to_ask_for(const limit_shortcut *place, const limit_query *query) {
    uint64_t used = place->granted - place->permits;
    uint64_t periods = age_ms(place, query) / query->options->reserve_ms;
    uint64_t wanted = periods == 0 ? 2 * used + query->cost : periods == 1 ? used : 0;
    return CK_MIN(wanted, query->options->reserve_permits);
}

bool caskit__shortcuts_answer(limit_shortcuts *shortcuts, const limit_query *query,
                              caskit_ratelimit_decision *decision, uint64_t *wanted) {
    limit_shortcut *place = lock_place(shortcuts, query->key);
    bool known = matches(place, query);
    bool answered =
        known && (take_permits(place, query, decision) || repeat_refusal(place, query, decision));
    *wanted = 0;
    if (known && !answered) {
        *wanted = permits_to_ask_for(place, query);
        /* Other threads that miss meanwhile must not each ask for as many. */
        place->granted = place->permits = 0;
    }
    pthread_mutex_unlock(&shortcuts->local.mutex);
    return answered;
}

void caskit__shortcuts_learn(limit_shortcuts *shortcuts, const limit_query *query,
                             const caskit_ratelimit_decision *decision, uint64_t granted) {
    limit_shortcut *place = lock_place(shortcuts, query->key);
    int64_t until_us = query->now_us + (int64_t)query->options->reserve_ms * 1000;
    /* Permits that another thread brought back meanwhile are kept, to the earlier end. */
    bool adds = matches(place, query) && place->permits > 0;
    if (adds && decision->allowed) {
        place->granted += granted;
        place->permits += granted;
        place->permits_until_us = CK_MIN(place->permits_until_us, until_us);
    } else if (!adds) {
        *place = (limit_shortcut){
            .key = *query->key,
            .rules = *query->rules,
            .decision = *decision,
            .asked_at_us = query->now_us,
            .refused_cost = decision->allowed ? 0 : query->cost,
            .granted = granted,
            .permits = granted,
            .permits_until_us = until_us,
        };
    }
    pthread_mutex_unlock(&shortcuts->local.mutex);
}

void caskit__shortcuts_forget(limit_shortcuts *shortcuts, const ck_key *key) {
    limit_shortcut *place = lock_place(shortcuts, key);
    if (caskit__key_equal(&place->key, key)) {
        *place = (limit_shortcut){0};
    }
    pthread_mutex_unlock(&shortcuts->local.mutex);
}
