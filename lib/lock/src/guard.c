#include "guard.h"

#include "holding.h"

#include <caskit-private/checks.h>
#include <caskit-private/clock.h>
#include <caskit-private/task.h>

#include <inttypes.h>

enum {
    /* A later answer can be better, as after a request that failed. */
    ASK_AGAIN_US = 1000000,
};

ck_loss_query caskit__guard_query(const lock_guard *guard, const caskit_client *client) {
    lock_holding longest = {.state = CASKIT_LOCK_HELD, .lease_ms = guard->span_ms};
    return (ck_loss_query){.server = caskit__server_of(client, guard->key),
                           .span_ms = guard->span_ms,
                           .least_size = guard->key->size + (uint64_t)LEAST_PADDED_SIZE,
                           .most_size = guard->key->size + (uint64_t)MOST_PADDED_SIZE,
                           .longest_ttl_ms = caskit__holding_ttl_ms(&longest)};
}

void caskit__guard_consult(lock_guard *guard, ck_call *call, uint64_t incarnation,
                           ck_server_moment stored_by, const ck_intact *answer) {
    int64_t now_us = caskit__monotonic_us(call->client);
    if (incarnation != guard->incarnation) {
        guard->incarnation = incarnation;
        guard->believes_at_us = caskit__holding_over_at_us(guard->span_ms, now_us);
        guard->first_read_at = (ck_server_moment){0};
    } else if (now_us - guard->asked_at_us < ASK_AGAIN_US || now_us >= guard->believes_at_us) {
        return;
    }
    ck_intact intact;
    if (answer) {
        intact = *answer;
    } else {
        ck_loss_query query = caskit__guard_query(guard, call->client);
        intact = caskit__intact(call, &query);
        now_us = caskit__monotonic_us(call->client);
    }
    guard->asked_at_us = now_us;
    guard->cause = intact.cause;
    if (guard->first_read_at.started_s != intact.read_at.started_s) {
        guard->first_read_at = intact.read_at;
    }
    uint64_t lasted_ms = CK_MIN(caskit__ms_since(stored_by, intact.read_at), intact.placed_for_ms);
    uint64_t proven_ms = CK_MAX(intact.for_ms, lasted_ms);
    guard->knows_nothing = proven_ms == 0;
    int64_t believes_at_us = proven_ms >= guard->span_ms
                                 ? now_us
                                 : caskit__holding_over_at_us(guard->span_ms - proven_ms, now_us);
    guard->believes_at_us = CK_MIN(guard->believes_at_us, believes_at_us);
}

bool caskit__guard_believes(const lock_guard *guard, uint64_t incarnation, int64_t now_us) {
    return incarnation == guard->incarnation && now_us >= guard->believes_at_us;
}

bool caskit__guard_doubts_rival(lock_guard *guard, ck_call *call, uint64_t lease_ms) {
    ck_loss_query query = caskit__guard_query(guard, call->client);
    query.span_ms = lease_ms;
    ck_intact intact = caskit__intact_lately(call, &query);
    guard->cause = intact.cause;
    return intact.for_ms < lease_ms;
}

static void describe(const lock_guard *guard, const caskit_client *client, const char *opening,
                     int64_t left_us, caskit_error *error) {
    caskit__describe(error, CASKIT_UNAVAILABLE,
                     "%s %" PRId64 " s: %s %s, so it may have forgotten a holder. For tests, or a "
                     "lock that only saves work, turn the guard off with CASKIT_LOCK_GUARD=off, "
                     "--no-guard, guard=False or, in C, CASKIT_LOCK_GUARD_OFF",
                     opening, CK_MAX((left_us / 10000 + 99) / 100, 1),
                     caskit_client_server_name(client, caskit__server_of(client, guard->key)),
                     caskit__loss_words(guard->cause));
}

caskit_status caskit__guard_refuse(const lock_guard *guard, ck_call *call, int64_t left_us) {
    /* A later call goes by the server's coarse clock, and not by its own. */
    describe(guard, call->client, "the lock is not safe to take for another",
             left_us + (guard->knows_nothing ? CK_SERVER_CLOCK_LAG_MS * 1000 : 0), &call->error);
    return CASKIT_UNAVAILABLE;
}

typedef struct announcement {
    const caskit_lock_request *request;
    uint64_t wait_ms;
    caskit_error text;
} announcement;

static void tell_caller(void *argument) {
    const announcement *self = argument;
    self->request->on_guard_wait(self->request->context, self->wait_ms, self->text.message);
}

void caskit__guard_announce(const lock_guard *guard, const caskit_client *client, int64_t left_us,
                            const caskit_lock_request *request) {
    announcement self = {.request = request, .wait_ms = (uint64_t)(left_us + 999) / 1000};
    describe(guard, client, "the lock has to wait", left_us, &self.text);
    caskit__call_back(tell_caller, &self);
}
