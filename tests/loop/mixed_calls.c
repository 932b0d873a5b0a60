#include "mixed_calls.h"

#include <stdio.h>

structures structures_open(const char *key_namespace, uint64_t limit) {
    caskit_error *error = &fixture.error;
    caskit_client *client =
        test_client(&CASKIT_CLIENT_OPTIONS(.key_namespace = key_namespace), NULL);
    structures self = {.client = client, .limit = limit};
    assert_ok(caskit_ratelimit_open(&self.limiter, client, "api", NULL, error));
    assert_ok(caskit_ratelimit_policy_new(&self.policy, error));
    assert_ok(caskit_ratelimit_policy_add(self.policy, "hour", limit, 3600000, error));
    assert_ok(caskit_bloom_create(&self.filter, client, CASKIT_STR("seen"),
                                  &CASKIT_BLOOM_SETTINGS(.capacity = 10000, .error_rate = 1e-6),
                                  NULL, error));
    assert_ok(caskit_shardcounter_open(&self.counters, client, "likes", NULL, error));
    assert_ok(caskit_cart_open(&self.carts, client, "shop", NULL, error));
    assert_ok(caskit_lock_open(&self.locks, client, "jobs",
                               &CASKIT_LOCK_OPTIONS(.guard = CASKIT_LOCK_GUARD_OFF), error));
    /* Small blocks, so that most calls need a server. */
    assert_ok(caskit_idgen_open(&self.ids, client, "orders",
                                &CASKIT_IDGEN_OPTIONS(.max_skew_ms = 5, .max_block = 2), error));
    return self;
}

void structures_close(structures *self) {
    caskit_ratelimit_close(self->limiter);
    caskit_ratelimit_policy_free(self->policy);
    caskit_bloom_close(self->filter);
    assert_ok(caskit_shardcounter_close(self->counters, &fixture.error));
    caskit_cart_close(self->carts);
    caskit_lock_close(self->locks);
    caskit_idgen_close(self->ids);
}

mixed_call mixed_call_of(call_kind kind, size_t name) {
    mixed_call self = {.kind = kind,
                       .request = CASKIT_LOCK_REQUEST(.lease_ms = 600000),
                       .decision = CASKIT_RATELIMIT_DECISION(),
                       .cart = CASKIT_CART_RESULT()};
    snprintf(self.name, sizeof self.name, "%zu", name);
    return self;
}

static caskit_status run(mixed_call *self, const structures *on, caskit_error *error) {
    caskit_bytes name = caskit_str(self->name);
    switch (self->kind) {
    case HIT:
        return caskit_ratelimit_hit(on->limiter, on->policy, name, 1, &self->decision, error);
    case BLOOM_ADD:
        return caskit_bloom_add(on->filter, name, &self->seen, error);
    case COUNTER_ADD:
        return caskit_shardcounter_add(on->counters, name, 1, error);
    case CART_ADD:
        return caskit_cart_add(on->carts, name, CASKIT_STR("tea"), 1, 450, NULL, &self->cart,
                               error);
    case ACQUIRE:
        return caskit_lock_acquire(on->locks, name, &self->request, &self->lease, error);
    default:
        return caskit_idgen_next(on->ids, &self->id, error);
    }
}

void mixed_call_run(mixed_call *self, const structures *on) {
    assert_ok(run(self, on, &fixture.error));
}

static caskit_status start(mixed_call *self, const structures *on, caskit_loop *loop,
                           caskit_error *error) {
    caskit_call **call = &self->call;
    caskit_bytes name = caskit_str(self->name);
    switch (self->kind) {
    case HIT:
        return caskit_ratelimit_hit_start(call, loop, on->limiter, on->policy, name, 1,
                                          &self->decision, error);
    case BLOOM_ADD:
        return caskit_bloom_add_start(call, loop, on->filter, name, &self->seen, error);
    case COUNTER_ADD:
        return caskit_shardcounter_add_start(call, loop, on->counters, name, 1, error);
    case CART_ADD:
        return caskit_cart_add_start(call, loop, on->carts, name, CASKIT_STR("tea"), 1, 450, NULL,
                                     &self->cart, error);
    case ACQUIRE:
        return caskit_lock_acquire_start(call, loop, on->locks, name, &self->request, &self->lease,
                                         error);
    default:
        return caskit_idgen_next_start(call, loop, on->ids, &self->id, error);
    }
}

void mixed_call_start(mixed_call *self, const structures *on, caskit_loop *loop) {
    assert_ok(start(self, on, loop, &fixture.error));
    caskit_call_set_context(self->call, self);
}

uint64_t mixed_call_answer(const mixed_call *self) {
    const uint64_t answers[KIND_COUNT] = {
        [HIT] = self->decision.remaining * 2 + self->decision.allowed,
        [BLOOM_ADD] = self->seen,
        [CART_ADD] = self->cart.total_quantity,
        [ACQUIRE] = self->lease != NULL,
        [NEXT_ID] = self->id != 0,
    };
    return answers[self->kind];
}

uint64_t mixed_call_stored(const mixed_call *self, const structures *on) {
    caskit_error *error = &fixture.error;
    caskit_bytes name = caskit_str(self->name);
    mixed_call found = mixed_call_of(self->kind, 0);
    caskit_shardcounter_total count = CASKIT_SHARDCOUNTER_TOTAL();
    caskit_lock_info lock = CASKIT_LOCK_INFO();
    caskit_status status;
    switch (self->kind) {
    case HIT:
        /* A cost that is refused, so that `remaining` is without it. */
        assert_ok(caskit_ratelimit_peek(on->limiter, on->policy, name, on->limit + 1,
                                        &found.decision, error));
        return on->limit - found.decision.remaining;
    case BLOOM_ADD:
        assert_ok(caskit_bloom_check(on->filter, name, &found.seen, error));
        return found.seen != CASKIT_BLOOM_ABSENT;
    case COUNTER_ADD:
        status = caskit_shardcounter_get(on->counters, name, &count, error);
        assert_ok(status == CASKIT_NOT_FOUND ? CASKIT_OK : status);
        return (uint64_t)count.total;
    case CART_ADD:
        status = caskit_cart_read(on->carts, name, &found.cart, error);
        assert_ok(status == CASKIT_NOT_FOUND ? CASKIT_OK : status);
        caskit_cart_lines_free(found.cart.lines);
        return found.cart.total_quantity;
    case ACQUIRE:
        assert_ok(caskit_lock_inspect(on->locks, name, &lock, error));
        return lock.state == CASKIT_LOCK_HELD;
    default:
        return 0;
    }
}
