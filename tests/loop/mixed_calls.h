/* One call on each of the six structures, in both forms, with its answer as a number. */
#ifndef TESTS_MIXED_CALLS_H
#define TESTS_MIXED_CALLS_H

#include <harness/harness.h>

#include <caskit/bloom_async.h>
#include <caskit/cart_async.h>
#include <caskit/idgen_async.h>
#include <caskit/lock_async.h>
#include <caskit/ratelimit_async.h>
#include <caskit/shardcounter_async.h>

typedef enum call_kind {
    HIT,
    BLOOM_ADD,
    COUNTER_ADD,
    CART_ADD,
    ACQUIRE,
    NEXT_ID,
    KIND_COUNT
} call_kind;

typedef struct structures {
    caskit_client *client;
    caskit_ratelimit *limiter;
    caskit_ratelimit_policy *policy;
    uint64_t limit;
    caskit_bloom *filter;
    caskit_shardcounter *counters;
    caskit_cart *carts;
    caskit_lock *locks;
    caskit_idgen *ids;
} structures;

typedef struct mixed_call {
    call_kind kind;
    char name[8];
    caskit_lock_request request;
    caskit_call *call; /* NULL unless it is in flight. */
    caskit_status status;

    caskit_bloom_answer seen;
    caskit_ratelimit_decision decision;
    caskit_cart_result cart;
    caskit_lock_lease *lease;
    uint64_t id;
} mixed_call;

structures structures_open(const char *key_namespace, uint64_t limit);
void structures_close(structures *self);

mixed_call mixed_call_of(call_kind kind, size_t name);
void mixed_call_run(mixed_call *self, const structures *on);
void mixed_call_start(mixed_call *self, const structures *on, caskit_loop *loop);

/* What the call has answered. IDs differ from run to run, so theirs is only whether there is one.
 */
uint64_t mixed_call_answer(const mixed_call *self);

/* How many such calls have left their mark under the name. A filter or a lock can tell 0 or 1. */
uint64_t mixed_call_stored(const mixed_call *self, const structures *on);

#endif
