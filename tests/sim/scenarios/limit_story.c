/* Each hit takes effect at some moment of its call, which is all that is assumed. */
#include "limit_story.h"

#include <caskit-private/checks.h>

#include <inttypes.h>

enum {
    MAX_LOSSES = 1000
};

/* A reset takes effect at some moment of its call, too. */
typedef struct loss {
    int64_t began_us, ended_us;
} loss;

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
    loss losses[MAX_LOSSES];
    size_t loss_count;
} story;

static loss *begin_loss(story *all) {
    sim_check(all->loss_count < MAX_LOSSES, "the plan is too large");
    all->losses[all->loss_count] = (loss){sim_now_us(), INT64_MAX};
    return &all->losses[all->loss_count++];
}

static void watch(void *context, const sim_change *seen) {
    story *all = context;
    if (seen->lost) {
        begin_loss(all)->ended_us = sim_now_us();
    }
    if (all->plan.watch) {
        all->plan.watch(all->plan.watcher, seen);
    }
}

static void reset(story *all, caskit_ratelimit *limiter) {
    loss *made = begin_loss(all);
    caskit_status status = caskit_ratelimit_reset(limiter, CASKIT_STR("s"), NULL);
    made->ended_us = sim_now_us();
    sim_trace("reset: %s", caskit_status_name(status));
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
    bool answered = status == CASKIT_OK && !decision.degraded;
    /* A record whose outcome is open may land, and count, at any later time. */
    made->ended_us = answered ? sim_now_us() : INT64_MAX;
    made->admitted = answered && decision.allowed;
    made->refused = answered && !decision.allowed;
    made->met_loss = all->loss_count > losses;
    sim_trace("hit %zu of cost %" PRIu64 ": %s, allowed %u, degraded %u", id, made->cost,
              caskit_status_name(status), decision.allowed, decision.degraded);

    bool contended = decision.degraded == CASKIT_CONTENTION;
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
        if (all->plan.resets && client == 0 && i < 6 && sim_one_in(2)) {
            reset(all, all->limiters[client]);
        } else {
            make_hit(all, all->limiters[client], all->plan.unit_costs ? 1 : cost);
        }
        sim_sleep_us((int64_t)sim_random(0, all->plan.most_rest_us));
    }
}

int64_t blur_us(void) {
    return (sim_enabled(SIM_CLOCKS) ? MAX_SKEW_MS * 1000 : 0) + 1000;
}

static void check_span_from(const story *all, const hit *first) {
    int64_t end_us = first->began_us + (int64_t)all->plan.window_ms * 1000 - blur_us();
    /* A subject that is lost starts afresh, while permits reserved before that are still good. */
    int64_t start_us = first->began_us - (int64_t)all->plan.options.reserve_ms * 1000;
    for (size_t i = 0; i < all->loss_count; i++) {
        end_us =
            all->losses[i].ended_us >= start_us ? CK_MIN(end_us, all->losses[i].began_us) : end_us;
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

void play(plan chosen) {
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

plan usual_plan(void) {
    plan usual = {.clients = sim_random(1, 3),
                  .threads = sim_random(1, 2),
                  .calls = 10,
                  .limit = sim_random(2, 8),
                  .window_ms = sim_random(20, 200)};
    usual.most_rest_us = usual.window_ms * 1000 * usual.clients * usual.threads / usual.limit;
    return usual;
}

plan plan_with_permits(void) {
    return (plan){.clients = 2,
                  .threads = sim_random(1, 2),
                  .calls = 20,
                  .limit = sim_random(20, 50),
                  .window_ms = 60,
                  .most_rest_us = 12000,
                  .floods = true,
                  .options = {.reserve_permits = 8, .reserve_ms = sim_random(10, 50)}};
}
