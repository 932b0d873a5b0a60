/* Each `_start` keeps its arguments, with which a task then makes the blocking call. */
#include <caskit/ratelimit_async.h>

#include "limiter.h"

#include <caskit-private/start.h>

/* The arguments of all calls. Each sets its own. */
typedef struct given {
    caskit_ratelimit *limiter;
    const caskit_ratelimit_policy *policy;
    caskit_bytes subject;
    uint64_t cost;
    caskit_ratelimit_decision *decision;
    caskit_bytes admission;
    const caskit_ratelimit_part *parts;
    size_t count;
    uint64_t *refunded;
} given;

static caskit_status start(caskit_call **call, caskit_loop *loop, const caskit_client *client,
                           ck_run_fn run, const given *it, caskit_error *error) {
    return caskit__start(call, loop, (ck_start){client, run, it, sizeof *it}, error);
}

static caskit_status run_hit(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_ratelimit_hit(it->limiter, it->policy, it->subject, it->cost, it->decision,
                                error);
}

caskit_status caskit_ratelimit_hit_start(caskit_call **call, caskit_loop *loop,
                                         caskit_ratelimit *limiter,
                                         const caskit_ratelimit_policy *policy,
                                         caskit_bytes subject, uint64_t cost,
                                         caskit_ratelimit_decision *decision, caskit_error *error) {
    given it = {.limiter = limiter,
                .policy = policy,
                .subject = subject,
                .cost = cost,
                .decision = decision};
    return start(call, loop, limiter ? limiter->client : NULL, run_hit, &it, error);
}

static caskit_status run_hit_named(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_ratelimit_hit_named(it->limiter, it->policy, it->subject, it->cost, it->admission,
                                      it->decision, error);
}

caskit_status
caskit_ratelimit_hit_named_start(caskit_call **call, caskit_loop *loop, caskit_ratelimit *limiter,
                                 const caskit_ratelimit_policy *policy, caskit_bytes subject,
                                 uint64_t cost, caskit_bytes admission,
                                 caskit_ratelimit_decision *decision, caskit_error *error) {
    given it = {.limiter = limiter,
                .policy = policy,
                .subject = subject,
                .cost = cost,
                .admission = admission,
                .decision = decision};
    return start(call, loop, limiter ? limiter->client : NULL, run_hit_named, &it, error);
}

static caskit_status run_hit_all(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_ratelimit_hit_all(it->parts, it->count, it->decision, error);
}

caskit_status caskit_ratelimit_hit_all_start(caskit_call **call, caskit_loop *loop,
                                             const caskit_ratelimit_part *parts, size_t count,
                                             caskit_ratelimit_decision *decision,
                                             caskit_error *error) {
    given it = {.parts = parts, .count = count, .decision = decision};
    return start(call, loop, parts && count > 0 && parts->limiter ? parts->limiter->client : NULL,
                 run_hit_all, &it, error);
}

static caskit_status run_peek(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_ratelimit_peek(it->limiter, it->policy, it->subject, it->cost, it->decision,
                                 error);
}

caskit_status caskit_ratelimit_peek_start(caskit_call **call, caskit_loop *loop,
                                          caskit_ratelimit *limiter,
                                          const caskit_ratelimit_policy *policy,
                                          caskit_bytes subject, uint64_t cost,
                                          caskit_ratelimit_decision *decision,
                                          caskit_error *error) {
    given it = {.limiter = limiter,
                .policy = policy,
                .subject = subject,
                .cost = cost,
                .decision = decision};
    return start(call, loop, limiter ? limiter->client : NULL, run_peek, &it, error);
}

static caskit_status run_refund(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_ratelimit_refund(it->limiter, it->subject, it->admission, it->refunded, error);
}

caskit_status caskit_ratelimit_refund_start(caskit_call **call, caskit_loop *loop,
                                            caskit_ratelimit *limiter, caskit_bytes subject,
                                            caskit_bytes admission, uint64_t *refunded,
                                            caskit_error *error) {
    given it = {
        .limiter = limiter, .subject = subject, .admission = admission, .refunded = refunded};
    return start(call, loop, limiter ? limiter->client : NULL, run_refund, &it, error);
}

static caskit_status run_reset(const void *arguments, caskit_error *error) {
    const given *it = arguments;
    return caskit_ratelimit_reset(it->limiter, it->subject, error);
}

caskit_status caskit_ratelimit_reset_start(caskit_call **call, caskit_loop *loop,
                                           caskit_ratelimit *limiter, caskit_bytes subject,
                                           caskit_error *error) {
    given it = {.limiter = limiter, .subject = subject};
    return start(call, loop, limiter ? limiter->client : NULL, run_reset, &it, error);
}
