/* Hits on many subjects at once, which a loop sends in batches, and some on subjects that are new.
 */
#include "limit_story.h"

#include <inttypes.h>

enum {
    SUBJECTS = 12,
    THREADS = 16,
    CALLS = 4,
    LIMIT = 6,
    WINDOW_MS = 3600000,
};

typedef struct gateway {
    caskit_ratelimit_policy *policy;
    caskit_ratelimit *limiters[2];
    uint64_t admitted[SUBJECTS];
    uint64_t failed[SUBJECTS];
    bool refused[SUBJECTS];
} gateway;

static caskit_bytes subject_of(size_t number) {
    return (caskit_bytes){&"abcdefghijkl"[number], 1};
}

static void send_hits(void *context, size_t client) {
    gateway *all = context;
    for (size_t i = 1; i <= CALLS; i++) {
        size_t subject = sim_random(0, SUBJECTS * i / CALLS - 1);
        caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
        caskit_status status = caskit_ratelimit_hit(all->limiters[client], all->policy,
                                                    subject_of(subject), 1, &decision, NULL);
        bool has_failed = status != CASKIT_OK || decision.degraded;
        sim_check(!has_failed || sim_struck(SIM_ALL) > 0, "a hit failed with no fault");
        all->failed[subject] += has_failed;
        all->refused[subject] |= !has_failed && !decision.allowed;
        all->admitted[subject] += !has_failed && decision.allowed;
    }
}

SIM_SCENARIO(journal_counts_each_of_many_subjects,
             .faults = SIM_NETWORK | SIM_REORDER | SIM_PAUSE) {
    gateway *all = sim_alloc(sizeof *all);
    sim_ok(caskit_ratelimit_policy_new(&all->policy, NULL));
    sim_ok(caskit_ratelimit_policy_add(all->policy, "r", LIMIT, WINDOW_MS, NULL));
    for (size_t i = 0; i < 2; i++) {
        caskit_client *client = sim_client(NULL);
        sim_ok(caskit_ratelimit_open(&all->limiters[i], client, "api", NULL, NULL));
        for (size_t thread = 0; thread < THREADS; thread++) {
            sim_spawn(client, send_hits, all, i);
        }
    }
    sim_run();
    caskit_ratelimit *checker;
    sim_ok(caskit_ratelimit_open(&checker, sim_client(NULL), "api", NULL, NULL));
    for (size_t i = 0; i < SUBJECTS; i++) {
        caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
        sim_ok(caskit_ratelimit_peek(checker, all->policy, subject_of(i), 1, &decision, NULL));
        uint64_t spent = LIMIT - decision.remaining;
        sim_check(spent >= all->admitted[i] && spent <= all->admitted[i] + all->failed[i],
                  "subject %zu has spent %" PRIu64 " for %" PRIu64 " admissions", i, spent,
                  all->admitted[i]);
        sim_check(spent == LIMIT || !all->refused[i], "subject %zu was refused below its limit", i);
    }
    caskit_ratelimit_close(checker);
    caskit_ratelimit_close(all->limiters[0]);
    caskit_ratelimit_close(all->limiters[1]);
    caskit_ratelimit_policy_free(all->policy);
}
