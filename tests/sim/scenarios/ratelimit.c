/* The limiter. Each hit takes effect at some moment of its call, which is all that is assumed. */
#include <sim/sim.h>

#include <caskit/ratelimit.h>

#include <caskit-private/checks.h>

#include <inttypes.h>

enum {
    MAX_HITS = 400,
    MAX_CLIENTS = 8,
    MAX_SKEW_MS = 10,
    MAX_LOSSES = 1000,
};

typedef struct plan {
    size_t clients, threads, calls;
    uint64_t limit, window_ms, most_rest_us, max_attempts;
    bool refunds, floods;
    caskit_ratelimit_options options;
} plan;

typedef struct hit {
    int64_t began_us, ended_us;
    uint64_t cost;
    bool admitted, refused; /* Neither, if the outcome is open. */
    bool met_loss; /* So it may have been admitted into the lost history, whatever it was told. */
    bool may_be_refunded;
    int64_t refunded_at_us; /* 0 unless it certainly was. */
} hit;

typedef struct story {
    plan plan;
    caskit_ratelimit_policy *policy;
    caskit_ratelimit *limiters[MAX_CLIENTS];
    hit hits[MAX_HITS];
    size_t hit_count;
    int64_t losses_us[MAX_LOSSES];
    size_t loss_count;
} story;

static void watch(void *context, const sim_change *seen) {
    story *all = context;
    if (seen->lost) {
        sim_check(all->loss_count < MAX_LOSSES, "the plan is too large");
        all->losses_us[all->loss_count++] = sim_now_us();
    }
}

static void refund_twice(caskit_ratelimit *limiter, hit *made, caskit_bytes name) {
    made->may_be_refunded = true;
    for (int round = 0; round < 2; round++) {
        uint64_t refunded = 0;
        caskit_ratelimit_refund(limiter, CASKIT_STR("s"), name, &refunded, NULL);
        sim_check(refunded <= made->cost, "a refund gave back more than was spent");
        sim_check(refunded == 0 || made->refunded_at_us == 0, "an admission was refunded twice");
        made->refunded_at_us = refunded == made->cost ? sim_now_us() : made->refunded_at_us;
    }
}

static void make_hit(story *all, caskit_ratelimit *limiter, uint64_t cost) {
    size_t id = all->hit_count++;
    sim_check(id < MAX_HITS, "the plan is too large");
    hit *made = &all->hits[id];
    *made = (hit){.began_us = sim_now_us(), .ended_us = INT64_MAX, .cost = cost};
    size_t losses = all->loss_count;
    caskit_bytes name = {&id, sizeof id};
    bool named = all->plan.refunds && sim_one_in(2);
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    caskit_bytes subject = CASKIT_STR("s");
    caskit_status status =
        named ? caskit_ratelimit_hit_named(limiter, all->policy, subject, made->cost, name,
                                           &decision, NULL)
              : caskit_ratelimit_hit(limiter, all->policy, subject, made->cost, &decision, NULL);
    made->ended_us = sim_now_us();
    bool answered = status == CASKIT_OK && !decision.degraded;
    made->admitted = answered && decision.allowed;
    made->refused = answered && !decision.allowed;
    made->met_loss = all->loss_count > losses;
    sim_trace("hit %zu of cost %" PRIu64 ": %s, allowed %u, degraded %u", id, made->cost,
              caskit_status_name(status), decision.allowed, decision.degraded);

    bool contended = decision.degraded == CASKIT_CONTENTION;
    sim_check(!contended || !decision.allowed, "contention admitted a hit");
    sim_check(answered || contended || sim_struck(SIM_ALL & ~SIM_CLOCKS) > 0,
              "a hit failed with no fault");
    if (named && made->admitted && sim_one_in(2)) {
        refund_twice(limiter, made, name);
    }
}

static void send_traffic(void *context, size_t client) {
    story *all = context;
    bool floods = all->plan.floods && client == 0;
    sim_sleep_us(floods ? (int64_t)sim_random(0, all->plan.window_ms * 1000) : 0);
    for (size_t i = 0; i < all->plan.calls; i++) {
        uint64_t cost = floods ? sim_random(1, all->plan.limit / 3) : 1U + sim_one_in(4);
        make_hit(all, all->limiters[client], cost);
        sim_sleep_us((int64_t)sim_random(0, all->plan.most_rest_us));
    }
}

/* Skew, and the rounding of times to milliseconds. */
static int64_t blur_us(void) {
    return (sim_enabled(SIM_CLOCKS) ? MAX_SKEW_MS * 1000 : 0) + 1000;
}

static void check_span_from(const story *all, const hit *first) {
    int64_t end_us = first->began_us + (int64_t)all->plan.window_ms * 1000 - blur_us();
    /* A subject that is lost starts afresh, while permits reserved before that are still good. */
    int64_t start_us = first->began_us - (int64_t)all->plan.options.reserve_ms * 1000;
    for (size_t i = 0; i < all->loss_count; i++) {
        end_us = all->losses_us[i] >= start_us ? CK_MIN(end_us, all->losses_us[i]) : end_us;
    }
    uint64_t spent = 0;
    for (const hit *made = first; made < all->hits + all->hit_count; made++) {
        spent +=
            made->admitted && !made->may_be_refunded && made->ended_us < end_us ? made->cost : 0;
    }
    sim_check(spent <= all->plan.limit, "%" PRIu64 " were admitted in the window from hit %td",
              spent, first - all->hits);
}

static void check_refusal(const story *all, const hit *refusal) {
    int64_t start_us = refusal->began_us - (int64_t)all->plan.window_ms * 1000 - blur_us();
    int64_t asked_us = refusal->began_us - (int64_t)all->plan.options.remember_refusal_ms * 1000;
    uint64_t spent = refusal->cost;
    for (const hit *made = all->hits; made < all->hits + all->hit_count; made++) {
        /* A slow clock may move an entry back past its receipt, and the refund then takes less. */
        bool given_back = made->refunded_at_us != 0 && made->refunded_at_us < asked_us &&
                          !sim_enabled(SIM_CLOCKS);
        if ((!made->refused || made->met_loss) && !given_back && made->ended_us >= start_us &&
            made->began_us <= refusal->ended_us) {
            spent += made->cost;
        }
    }
    sim_check(spent > all->plan.limit, "hit %td was refused with room left", refusal - all->hits);
}

static void play(plan chosen) {
    story *all = sim_alloc(sizeof *all);
    chosen.options.struct_size = sizeof chosen.options;
    all->plan = chosen;
    sim_watch(watch, all);
    sim_ok(caskit_ratelimit_policy_new(&all->policy, NULL));
    sim_ok(caskit_ratelimit_policy_add(all->policy, "r", chosen.limit, chosen.window_ms, NULL));
    for (size_t i = 0; i < chosen.clients; i++) {
        caskit_client *client =
            sim_client(&CASKIT_CLIENT_OPTIONS(.max_attempts = chosen.max_attempts));
        sim_ok(caskit_ratelimit_open(&all->limiters[i], client, "api", &chosen.options, NULL));
        for (size_t thread = 0; thread < chosen.threads; thread++) {
            sim_spawn(client, send_traffic, all, i);
        }
    }
    sim_run();
    for (const hit *made = all->hits; made < all->hits + all->hit_count; made++) {
        check_span_from(all, made);
        if (made->refused && chosen.options.reserve_permits == 0) {
            check_refusal(all, made);
        }
    }
    for (size_t i = 0; i < chosen.clients; i++) {
        caskit_ratelimit_close(all->limiters[i]);
    }
    caskit_ratelimit_policy_free(all->policy);
}

/* Traffic of about twice the limit, over a few windows. */
static plan usual_plan(void) {
    plan usual = {.clients = sim_random(1, 3),
                  .threads = sim_random(1, 2),
                  .calls = 10,
                  .limit = sim_random(2, 8),
                  .window_ms = sim_random(20, 200)};
    usual.most_rest_us = usual.window_ms * 1000 * usual.clients * usual.threads / usual.limit;
    return usual;
}

#define LIMIT_SCENARIO(name) SIM_SCENARIO(name, .faults = SIM_ALL, .max_skew_ms = MAX_SKEW_MS)

LIMIT_SCENARIO(ratelimit_is_exact) {
    plan chosen = usual_plan();
    chosen.most_rest_us /= sim_one_in(2) ? 1 : 50;
    play(chosen);
}

LIMIT_SCENARIO(ratelimit_refunds_once) {
    plan chosen = usual_plan();
    chosen.refunds = true;
    play(chosen);
}

LIMIT_SCENARIO(ratelimit_remembers_refusals) {
    plan chosen = usual_plan();
    chosen.most_rest_us /= 2;
    chosen.options.remember_refusal_ms = sim_random(5, 300);
    play(chosen);
}

/* Permits are reserved while there is room and used a while later, and then a flood comes. */
LIMIT_SCENARIO(ratelimit_reserves_permits) {
    play((plan){.clients = 2,
                .threads = sim_random(1, 2),
                .calls = 20,
                .limit = sim_random(20, 50),
                .window_ms = 60,
                .most_rest_us = 12000,
                .floods = true,
                .options = {.reserve_permits = 8, .reserve_ms = sim_random(10, 50)}});
}

LIMIT_SCENARIO(ratelimit_contention_never_admits) {
    play((plan){.clients = 5,
                .threads = 1,
                .calls = 6,
                .limit = sim_random(5, 25),
                .window_ms = 1000,
                .max_attempts = sim_random(1, 2),
                .options.on_failure = CASKIT_RATELIMIT_ALLOW});
}
