#include "limiter_case.h"

void limiter_open(limiter_case *self, const char *rules, const caskit_ratelimit_options *options) {
    self->clock = TEST_CLOCK();
    limiter_open_on(self, test_client(NULL, &self->clock), rules, options);
}

void limiter_open_on(limiter_case *self, caskit_client *client, const char *rules,
                     const caskit_ratelimit_options *options) {
    self->client = client;
    self->policy = NULL;
    assert_ok(caskit_ratelimit_open(&self->limiter, client, "api", options, &fixture.error));
    limiter_set_policy(self, rules);
}

void limiter_set_policy(limiter_case *self, const char *rules) {
    caskit_ratelimit_policy_free(self->policy);
    assert_ok(caskit_ratelimit_policy_parse(&self->policy, rules, &fixture.error));
}

void limiter_close(limiter_case *self) {
    caskit_ratelimit_close(self->limiter);
    caskit_ratelimit_policy_free(self->policy);
}

caskit_ratelimit_decision limiter_hit(limiter_case *self, uint64_t cost) {
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    assert_ok(caskit_ratelimit_hit(self->limiter, self->policy, CASKIT_STR("user"), cost, &decision,
                                   &fixture.error));
    return decision;
}

caskit_ratelimit_decision limiter_peek(limiter_case *self, uint64_t cost) {
    caskit_ratelimit_decision decision = CASKIT_RATELIMIT_DECISION();
    assert_ok(caskit_ratelimit_peek(self->limiter, self->policy, CASKIT_STR("user"), cost,
                                    &decision, &fixture.error));
    return decision;
}

size_t limiter_count_allowed(limiter_case *self, size_t calls) {
    size_t allowed = 0;
    for (size_t i = 0; i < calls; i++) {
        allowed += limiter_hit(self, 1).allowed;
    }
    return allowed;
}
