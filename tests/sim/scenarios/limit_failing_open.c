/* Limiters that fail open, on servers that come and go but lose nothing. */
#include "limit_story.h"

#include <caskit-private/checks.h>

#include <inttypes.h>

enum {
    TABLE_SIZE = 16,
    ROUNDS = 6,
    REMEMBERED_CALLS = 32,
};

typedef struct admission {
    int64_t began_us, ended_us;
} admission;

typedef struct outage {
    uint64_t limit, window_ms, spray;
    caskit_ratelimit_policy *policy;
    caskit_ratelimit *limiters[MAX_CLIENTS];
    size_t clients;
    admission flood[4 * MAX_HITS];
    size_t flood_count;
    uint64_t one_offs, innocent_calls;
} outage;

static bool is_allowed(outage *all, size_t client, caskit_bytes subject) {
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    sim_ok(caskit_ratelimit_hit(all->limiters[client], all->policy, subject, 1, &decision, NULL));
    sim_trace("allowed %u, degraded %u", decision.allowed, decision.degraded);
    return decision.allowed;
}

static void flood_and_spray(void *context, size_t client) {
    outage *all = context;
    for (size_t round = 0; round < ROUNDS; round++) {
        for (uint64_t i = 0; i <= all->limit; i++) {
            int64_t began_us = sim_now_us();
            if (is_allowed(all, client, CASKIT_STR("flooder"))) {
                all->flood[all->flood_count++] = (admission){began_us, sim_now_us()};
            }
        }
        for (uint64_t i = 0; i < all->spray; i++) {
            uint64_t name = all->one_offs++;
            sim_check(is_allowed(all, client, (caskit_bytes){&name, sizeof name}),
                      "a first hit was refused");
        }
        sim_sleep_us((int64_t)sim_random(0, 1500000));
    }
}

/* The processes together make exactly as many hits as the limit allows. */
static void keep_to_the_limit(void *context, size_t client) {
    outage *all = context;
    while (all->innocent_calls++ < all->limit) {
        sim_check(is_allowed(all, client, CASKIT_STR("innocent")),
                  "a subject within its limit was refused");
        sim_sleep_us((int64_t)sim_random(0, 2000000));
    }
}

static void flap(void *context, size_t index) {
    (void)context, (void)index;
    for (size_t round = 0; round < ROUNDS; round++) {
        uint64_t silent_us = sim_random(10000, 2000000);
        sim_pause_servers((int64_t)silent_us);
        sim_sleep_us((int64_t)(silent_us + sim_random(0, 2000000)));
    }
}

static void check_bound(const outage *all) {
    const admission *end = all->flood + all->flood_count;
    for (const admission *first = all->flood; first < end; first++) {
        int64_t end_us = first->began_us + (int64_t)all->window_ms * 1000 - blur_us();
        uint64_t admitted = 0;
        for (const admission *each = all->flood; each < end; each++) {
            admitted += each->began_us >= first->began_us && each->ended_us < end_us;
        }
        sim_check(admitted <= (all->clients + 1) * all->limit,
                  "%zu processes admitted %" PRIu64 " against a limit of %" PRIu64, all->clients,
                  admitted, all->limit);
    }
}

static void weather(uint64_t spray) {
    outage *all = sim_alloc(sizeof *all);
    all->limit = sim_random(3, 6);
    all->window_ms = sim_one_in(2) ? 3600000 : sim_random(2000, 8000);
    all->spray = spray;
    all->clients = sim_random(1, spray ? 2 : 3);
    sim_ok(caskit_ratelimit_policy_new(&all->policy, NULL));
    sim_ok(caskit_ratelimit_policy_add(all->policy, "r", all->limit, all->window_ms, NULL));
    caskit_ratelimit_options options =
        CASKIT_RATELIMIT_OPTIONS(.on_failure = CASKIT_RATELIMIT_ALLOW,
                                 .local_subjects = TABLE_SIZE);
    for (size_t i = 0; i < all->clients; i++) {
        caskit_client *client = sim_client(&CASKIT_CLIENT_OPTIONS(.timeout_ms = 100));
        sim_ok(caskit_ratelimit_open(&all->limiters[i], client, "api", &options, NULL));
        for (uint64_t threads = spray ? 1 : sim_random(1, 2); threads > 0; threads--) {
            sim_spawn(client, flood_and_spray, all, i);
            sim_spawn(client, keep_to_the_limit, all, i);
        }
    }
    sim_spawn(sim_client(NULL), flap, NULL, 0);
    sim_run();
    check_bound(all);
    for (size_t i = 0; i < all->clients; i++) {
        caskit_ratelimit_close(all->limiters[i]);
    }
    caskit_ratelimit_policy_free(all->policy);
}

SIM_SCENARIO(failing_open_bounds_a_flood_and_passes_the_innocent,
             .faults = SIM_ALL & ~(SIM_DATA_LOSS | SIM_CRASH), .max_skew_ms = MAX_SKEW_MS,
             .percent_of_seeds = 50) {
    weather(0);
}

SIM_SCENARIO(failing_open_bounds_a_flood_amid_a_spray, .faults = SIM_NETWORK | SIM_FULL,
             .percent_of_seeds = 20) {
    weather(2 * (uint64_t)TABLE_SIZE);
}

typedef struct billing {
    caskit_ratelimit_policy *policy;
    caskit_ratelimit *limiter;
    uint64_t billed;
} billing;

/* A slot's lease is an hour, so only a release or a settlement frees it in time. */
static void reserve_and_end(billing *all) {
    for (size_t round = 0; round < REMEMBERED_CALLS; round++) {
        caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
        char ticket[CASKIT_RATELIMIT_TICKET_SIZE];
        /* A release leaves the estimate only if that arrived, so it is kept out of the bill. */
        bool releases = sim_one_in(2);
        caskit_bytes subject = releases ? CASKIT_STR("released") : CASKIT_STR("settled");
        sim_ok(caskit_ratelimit_reserve(all->limiter, all->policy, subject, 400, ticket, &decision,
                                        NULL));
        sim_check(decision.allowed, "a subject within its limit was refused");
        sim_sleep_us((int64_t)sim_random(0, sim_one_in(8) ? 5000000 : 1000));
        uint64_t cost = releases ? 0 : sim_random(0, 800);
        while ((releases ? caskit_ratelimit_release(all->limiter, subject, ticket, NULL)
                         : caskit_ratelimit_settle(all->limiter, subject, ticket, cost, NULL)) !=
               CASKIT_OK) {
            sim_sleep_us(200000);
        }
        all->billed += cost;
    }
}

static caskit_ratelimit_decision ask_the_server(const billing *all, caskit_bytes subject) {
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    do {
        sim_sleep_us(200000);
        sim_ok(caskit_ratelimit_peek(all->limiter, all->policy, subject, 1, &decision, NULL));
    } while (decision.degraded);
    return decision;
}

static void bill_and_check(void *context, size_t index) {
    billing *all = context;
    (void)index;
    reserve_and_end(all);
    /* By then each late request has landed. */
    sim_sleep_us(20000000);
    caskit_ratelimit_decision settled = ask_the_server(all, CASKIT_STR("settled"));
    sim_check(100000 - settled.rule_remaining[0] == all->billed,
              "%" PRIu64 " were used, and %" PRIu64 " billed", all->billed,
              100000 - settled.rule_remaining[0]);
    sim_check(settled.rule_remaining[1] == 50, "a settled call has kept its slot");
    sim_check(ask_the_server(all, CASKIT_STR("released")).rule_remaining[1] == 50,
              "a released call has kept its slot");
}

SIM_SCENARIO(failing_open_settles_exactly_whether_or_not_the_hit_arrived,
             .faults = SIM_NETWORK | SIM_FULL) {
    billing *all = sim_alloc(sizeof *all);
    sim_ok(caskit_ratelimit_policy_parse(&all->policy, "100000/1h,50 concurrent lease 1h", NULL));
    caskit_client *client = sim_client(&CASKIT_CLIENT_OPTIONS(.timeout_ms = 100));
    sim_ok(caskit_ratelimit_open(&all->limiter, client, "api",
                                 &CASKIT_RATELIMIT_OPTIONS(.on_failure = CASKIT_RATELIMIT_ALLOW),
                                 NULL));
    sim_spawn(client, bill_and_check, all, 0);
    sim_spawn(sim_client(NULL), flap, NULL, 0);
    sim_run();
    caskit_ratelimit_close(all->limiter);
    caskit_ratelimit_policy_free(all->policy);
}
