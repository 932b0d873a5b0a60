/* The limiter, without the journal. */
#include "limit_story.h"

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

LIMIT_SCENARIO(ratelimit_reserves_permits) {
    play(plan_with_permits());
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
