/* Hits on a user and on everyone in one call. */
#include "limit_story.h"

#include <caskit-private/checks.h>

#include <inttypes.h>

enum {
    USERS = 3,
    EVERYONE = USERS,
};

static const char *const subjects[] = {"a", "b", "c", "everyone"};

typedef struct admitted_call {
    int64_t began_us, ended_us;
    size_t user;
} admitted_call;

typedef struct site {
    uint64_t user_limit, site_limit, window_ms, most_rest_us, calls_each;
    caskit_ratelimit_policy *for_user, *for_site;
    caskit_ratelimit *limiters[MAX_CLIENTS];
    admitted_call calls[MAX_HITS];
    size_t call_count;
    size_t failures;
    int64_t first_loss_us;
} site;

static void watch(void *context, const sim_change *seen) {
    site *all = context;
    all->first_loss_us = seen->lost ? CK_MIN(all->first_loss_us, sim_now_us()) : all->first_loss_us;
}

static void send_requests(void *context, size_t client) {
    site *all = context;
    for (uint64_t i = 0; i < all->calls_each; i++) {
        admitted_call call = {sim_now_us(), .user = sim_random(0, USERS - 1)};
        caskit_ratelimit *limiter = all->limiters[client];
        caskit_ratelimit_part parts[] = {
            CASKIT_RATELIMIT_PART(.limiter = limiter, .policy = all->for_user,
                                  .subject = CASKIT_STR(subjects[call.user])),
            CASKIT_RATELIMIT_PART(.limiter = limiter, .policy = all->for_site,
                                  .subject = CASKIT_STR(subjects[EVERYONE])),
        };
        caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
        caskit_status status = caskit_ratelimit_hit_all(parts, CK_COUNT(parts), &decision, NULL);
        call.ended_us = sim_now_us();
        sim_trace("user %zu: %s, allowed %u", call.user, caskit_status_name(status),
                  decision.allowed);
        all->failures += status != CASKIT_OK;
        if (decision.allowed) {
            all->calls[all->call_count++] = call;
        }
        sim_sleep_us((int64_t)sim_random(0, all->most_rest_us));
    }
}

static uint64_t admitted_within(const site *all, size_t subject, int64_t start_us, int64_t end_us) {
    uint64_t count = 0;
    for (const admitted_call *call = all->calls; call < all->calls + all->call_count; call++) {
        count += (subject == EVERYONE || call->user == subject) && call->began_us >= start_us &&
                 call->ended_us < end_us;
    }
    return count;
}

static void check_spans(const site *all) {
    for (const admitted_call *first = all->calls; first < all->calls + all->call_count; first++) {
        int64_t end_us = CK_MIN(first->began_us + (int64_t)all->window_ms * 1000 - blur_us(),
                                all->first_loss_us);
        sim_check(admitted_within(all, first->user, first->began_us, end_us) <= all->user_limit,
                  "a user's limit was passed");
        sim_check(admitted_within(all, EVERYONE, first->began_us, end_us) <= all->site_limit,
                  "the limit for everyone was passed");
    }
}

static void check_nothing_else_was_spent(const site *all) {
    for (size_t subject = 0; subject <= EVERYONE; subject++) {
        caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
        sim_ok(caskit_ratelimit_peek(all->limiters[0],
                                     subject == EVERYONE ? all->for_site : all->for_user,
                                     CASKIT_STR(subjects[subject]), 1, &decision, NULL));
        uint64_t spent =
            (subject == EVERYONE ? all->site_limit : all->user_limit) - decision.remaining;
        sim_check(spent == admitted_within(all, subject, 0, INT64_MAX),
                  "refused calls have left %s with %" PRIu64 " spent", subjects[subject], spent);
    }
}

static caskit_ratelimit_policy *policy_of(uint64_t limit, uint64_t window_ms) {
    caskit_ratelimit_policy *policy;
    sim_ok(caskit_ratelimit_policy_new(&policy, NULL));
    sim_ok(caskit_ratelimit_policy_add(policy, "r", limit, window_ms, NULL));
    return policy;
}

static void serve(uint64_t window_ms, uint64_t most_rest_us, uint64_t calls_each,
                  void (*check)(const site *all)) {
    site *all = sim_alloc(sizeof *all);
    *all = (site){sim_random(1, 3), sim_random(2, 8), window_ms,
                  most_rest_us,     calls_each,       .first_loss_us = INT64_MAX};
    all->for_user = policy_of(all->user_limit, window_ms);
    all->for_site = policy_of(all->site_limit, window_ms);
    sim_watch(watch, all);
    size_t clients = sim_random(1, 3);
    for (size_t i = 0; i < clients; i++) {
        caskit_client *client = sim_client(NULL);
        sim_ok(caskit_ratelimit_open(&all->limiters[i], client, "api", NULL, NULL));
        for (uint64_t threads = sim_random(1, 2); threads > 0; threads--) {
            sim_spawn(client, send_requests, all, i);
        }
    }
    sim_run();
    sim_check(all->failures == 0 || sim_struck(SIM_ALL & ~SIM_CLOCKS) > 0,
              "a call failed with no fault");
    check(all);
    for (size_t i = 0; i < clients; i++) {
        caskit_ratelimit_close(all->limiters[i]);
    }
    caskit_ratelimit_policy_free(all->for_user);
    caskit_ratelimit_policy_free(all->for_site);
}

LIMIT_SCENARIO(parts_pass_no_limit) {
    uint64_t window_ms = sim_random(20, 200);
    serve(window_ms, window_ms * 500, 12, check_spans);
}

/* Give-backs come late by part of a window, and traffic takes up any room at once. */
SIM_SCENARIO(parts_are_given_back_late, .faults = SIM_LATE_REQUEST | SIM_PAUSE) {
    serve(20, 4000, 40, check_spans);
}

SIM_SCENARIO(parts_of_a_refused_call_spend_nothing, .faults = 0) {
    serve(3600000, sim_random(0, 5000), 12, check_nothing_else_was_spent);
}
