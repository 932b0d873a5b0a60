/* A limiter on the fixture's servers, with a policy and a clock that the test steers. */
#ifndef TESTS_LIMITER_CASE_H
#define TESTS_LIMITER_CASE_H

#include <caskit/ratelimit.h>

#include <harness/harness.h>

typedef struct limiter_case {
    test_clock clock;
    caskit_client *client;
    caskit_ratelimit *limiter;
    caskit_ratelimit_policy *policy;
} limiter_case;

#define SUBJECT_KEY "ck::limit:api:user"

/* `options` may be NULL. */
void limiter_open(limiter_case *self, const char *rules, const caskit_ratelimit_options *options);
/* The same on a given client, whose clock is its own affair. */
void limiter_open_on(limiter_case *self, caskit_client *client, const char *rules,
                     const caskit_ratelimit_options *options);
void limiter_set_policy(limiter_case *self, const char *rules);
void limiter_close(limiter_case *self);

/* For the subject "user". */
caskit_ratelimit_decision limiter_hit(limiter_case *self, uint64_t cost);
caskit_ratelimit_decision limiter_peek(limiter_case *self, uint64_t cost);
size_t limiter_count_allowed(limiter_case *self, size_t calls);

#endif
