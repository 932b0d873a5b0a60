/* Answers that need no round trip: reserved permits and remembered refusals. No I/O. */
#ifndef CASKIT_RATELIMIT_SHORTCUTS_H
#define CASKIT_RATELIMIT_SHORTCUTS_H

#include "policy.h"

#include <caskit-private/key.h>
#include <caskit-private/process_local.h>

enum {
    SHORTCUT_COUNT = 1024
};

/* The server's last answer for one subject under one set of rules. */
typedef struct limit_shortcut {
    ck_key key;
    limit_rules rules;
    caskit_ratelimit_decision decision;
    int64_t asked_at_us;
    uint64_t refused_cost; /* 0 unless the answer was a refusal. */
    uint64_t granted;
    uint64_t permits; /* What is left of `granted`. */
    int64_t permits_until_us;
} limit_shortcut;

/* A subject has one place, and takes it from whichever had it. */
typedef struct limit_shortcuts {
    ck_process_state local;
    limit_shortcut places[SHORTCUT_COUNT];
} limit_shortcuts;

typedef struct limit_query {
    const caskit_ratelimit_options *options;
    const ck_key *key;
    const limit_rules *rules;
    uint64_t cost;
    int64_t now_us; /* Monotonic, and read before any request is sent. */
} limit_query;

/* Answers if it can. If not, `wanted` gets the number of permits worth reserving. */
bool caskit__shortcuts_answer(limit_shortcuts *shortcuts, const limit_query *query,
                              caskit_ratelimit_decision *decision, uint64_t *wanted);

void caskit__shortcuts_learn(limit_shortcuts *shortcuts, const limit_query *query,
                             const caskit_ratelimit_decision *decision, uint64_t granted);

void caskit__shortcuts_forget(limit_shortcuts *shortcuts, const ck_key *key);

#endif
