#include "slot.h"

enum {
    RENEWALS_PER_LEASE = 3, /* So that one of them may fail. */
    FIRST_RETRY_MS = 500,
};

typedef struct {
    ngx_http_caskit_waiter_t waiter;
    ngx_http_caskit_backend_t *backend;
    caskit_ratelimit *limiter;
    ngx_msec_t lease_ms;
    ngx_event_t next_call;                     /* A timer, or waiting for room in the loop. */
    caskit_call *call;                         /* NULL unless it is in flight. */
    const caskit_ratelimit_decision *decision; /* NULL once the request has ended. */
    caskit_status degraded;                    /* From then on, what the decision had. */
    ngx_msec_t retry_ms;
    char ticket[CASKIT_RATELIMIT_TICKET_SIZE]; /* Empty unless the hit was admitted. */
    size_t subject_size;
    u_char subject[];
} held_slot;

static caskit_status renew_or_release(void *context, caskit_error *error) {
    const held_slot *slot = context;
    caskit_bytes subject = {slot->subject, slot->subject_size};
    return slot->decision ? caskit_ratelimit_renew(slot->limiter, subject, slot->ticket, error)
                          : caskit_ratelimit_release(slot->limiter, subject, slot->ticket, error);
}

static void renew_later(held_slot *slot) {
    ngx_add_timer(&slot->next_call, slot->lease_ms / RENEWALS_PER_LEASE + 1);
}

static void start_call(ngx_event_t *event) {
    held_slot *slot = (held_slot *)((char *)event - offsetof(held_slot, next_call));
    ngx_http_caskit_loop_t *loop = &slot->backend->loop;
    if (!slot->ticket[0]) {
        renew_later(slot);
    } else if (caskit_call_start(&slot->call, loop->calls, renew_or_release, slot, NULL)) {
        ngx_http_caskit_loop_await_room(loop, event);
    } else {
        caskit_call_set_context(slot->call, &slot->waiter);
        ngx_http_caskit_loop_wake(loop);
    }
}

/* A hit that was never sent has no slot in memcached. If both the hit and its release are in doubt,
 * the server is slow, and more requests would make it slower. */
static ngx_flag_t is_worth_retrying(const held_slot *slot, caskit_status failure) {
    return slot->retry_ms < slot->lease_ms &&
           (!slot->degraded ||
            (slot->degraded == CASKIT_OUTCOME_UNKNOWN && failure != CASKIT_OUTCOME_UNKNOWN));
}

static void on_call_done(ngx_http_caskit_waiter_t *waiter) {
    held_slot *slot = (held_slot *)waiter;
    caskit_error error;
    caskit_status status = caskit_call_finish(slot->call, &error);
    slot->call = NULL;
    if (status != CASKIT_OK) {
        ngx_http_caskit_log_failure(
            &slot->backend->slot_failures, slot->next_call.log,
            slot->decision ? "a slot was not renewed" : "a slot was not freed", error.message);
    }
    if (slot->decision) {
        renew_later(slot);
    } else if (status != CASKIT_OK && is_worth_retrying(slot, status)) {
        ngx_add_timer(&slot->next_call, slot->retry_ms);
        slot->retry_ms *= 2;
    } else {
        ngx_free(slot);
    }
}

static void on_request_end(void *data) {
    held_slot *slot = data;
    if (slot->next_call.timer_set) {
        ngx_del_timer(&slot->next_call);
    }
    if (slot->next_call.posted) {
        ngx_delete_posted_event(&slot->next_call);
    }
    if (slot->call) {
        caskit_call_cancel(slot->call, NULL);
    }
    slot->degraded = (caskit_status)slot->decision->degraded;
    slot->decision = NULL;
    if (slot->ticket[0]) {
        start_call(&slot->next_call);
    } else {
        ngx_free(slot);
    }
}

/* 0 if the policy has no concurrency rule. */
static ngx_msec_t shortest_lease_ms(const caskit_ratelimit_policy *policy) {
    uint64_t shortest = 0;
    for (size_t i = 0; i < caskit_ratelimit_policy_rule_count(policy); i++) {
        caskit_ratelimit_rule rule = CASKIT_RATELIMIT_RULE();
        caskit_ratelimit_policy_rule(policy, i, &rule, NULL);
        if (rule.kind == CASKIT_RATELIMIT_CONCURRENT && (!shortest || rule.window_ms < shortest)) {
            shortest = rule.window_ms;
        }
    }
    return (ngx_msec_t)ngx_min(shortest, NGX_MAX_INT32_VALUE);
}

ngx_int_t ngx_http_caskit_hold_slot(ngx_pool_t *pool, ngx_http_caskit_backend_t *backend,
                                    caskit_ratelimit_part *part,
                                    const caskit_ratelimit_decision *decision) {
    ngx_msec_t lease_ms = shortest_lease_ms(part->policy);
    if (lease_ms == 0) {
        return NGX_OK;
    }
    held_slot *slot = ngx_alloc(sizeof *slot + part->subject.size, pool->log);
    if (!slot) {
        return NGX_ERROR;
    }
    /* A worker that is shutting down stays for a call, but not for a retry. */
    const ngx_event_t *progress = &backend->loop.progress;
    *slot = (held_slot){
        .waiter.on_done = on_call_done,
        .backend = backend,
        .limiter = part->limiter,
        .lease_ms = lease_ms,
        .next_call = {.handler = start_call,
                      .data = progress->data,
                      .log = progress->log,
                      .cancelable = 1},
        .decision = decision,
        .retry_ms = FIRST_RETRY_MS,
        .subject_size = part->subject.size,
    };
    ngx_memcpy(slot->subject, part->subject.data, part->subject.size);
    part->ticket = slot->ticket;
    renew_later(slot);
    return ngx_http_caskit_release_with(pool, on_request_end, slot);
}
