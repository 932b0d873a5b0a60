/*
 * The calls of ratelimit.h in the form that does not block. Each takes the place for the call and a
 * loop, and then the arguments of its blocking form. loop.h says how to go on.
 */
#ifndef CASKIT_RATELIMIT_ASYNC_H
#define CASKIT_RATELIMIT_ASYNC_H

#include <caskit/loop.h>
#include <caskit/ratelimit.h>

#ifdef __cplusplus
extern "C" {
#endif

CASKIT_API caskit_status caskit_ratelimit_hit_start(caskit_call **call, caskit_loop *loop,
                                                    caskit_ratelimit *limiter,
                                                    const caskit_ratelimit_policy *policy,
                                                    caskit_bytes subject, uint64_t cost,
                                                    caskit_ratelimit_decision *decision,
                                                    caskit_error *error);
CASKIT_API caskit_status caskit_ratelimit_hit_named_start(
    caskit_call **call, caskit_loop *loop, caskit_ratelimit *limiter,
    const caskit_ratelimit_policy *policy, caskit_bytes subject, uint64_t cost,
    caskit_bytes admission, caskit_ratelimit_decision *decision, caskit_error *error);
CASKIT_API caskit_status caskit_ratelimit_hit_all_start(caskit_call **call, caskit_loop *loop,
                                                        const caskit_ratelimit_part *parts,
                                                        size_t count,
                                                        caskit_ratelimit_decision *decision,
                                                        caskit_error *error);
CASKIT_API caskit_status caskit_ratelimit_peek_start(caskit_call **call, caskit_loop *loop,
                                                     caskit_ratelimit *limiter,
                                                     const caskit_ratelimit_policy *policy,
                                                     caskit_bytes subject, uint64_t cost,
                                                     caskit_ratelimit_decision *decision,
                                                     caskit_error *error);
CASKIT_API caskit_status caskit_ratelimit_refund_start(caskit_call **call, caskit_loop *loop,
                                                       caskit_ratelimit *limiter,
                                                       caskit_bytes subject, caskit_bytes admission,
                                                       uint64_t *refunded, caskit_error *error);
CASKIT_API caskit_status caskit_ratelimit_reset_start(caskit_call **call, caskit_loop *loop,
                                                      caskit_ratelimit *limiter,
                                                      caskit_bytes subject, caskit_error *error);

#ifdef __cplusplus
}
#endif

#endif
