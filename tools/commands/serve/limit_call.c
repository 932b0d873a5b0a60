#include "limit_call.h"

#include "call_answer.h"

#include <stdlib.h>
#include <string.h>

/* What a subject with no limit gets for a ticket. Nothing is to be done with it. */
#define FREE_TICKET "unlimited"

const serve_limit *find_limit(const service *owner, http_request *request, caskit_bytes name) {
    const name_entry *found = name_table_find(&owner->config->limits, name);
    if (!found) {
        http_fail(request, 404, "there is no limit '%.*s'", (int)name.size,
                  (const char *)name.data);
    }
    return found ? found->value : NULL;
}

/* Replaces a borrowed text with a copy, which ends in NUL. */
static bool keep(http_request *request, caskit_bytes *text) {
    if (!text->data) {
        return true;
    }
    char *copy = malloc(text->size + 1);
    if (copy) {
        memcpy(copy, text->data, text->size);
        copy[text->size] = '\0';
    }
    text->data = copy;
    return copy || http_fail(request, 503, "out of memory");
}

limit_call *limit_call_new(service *owner, http_request *request, const call_order *order,
                           size_t subject_count) {
    if (subject_count == 0 || subject_count > CASKIT_RATELIMIT_MAX_PARTS) {
        http_fail(request, 400, "a hit takes from 1 to %d limits", CASKIT_RATELIMIT_MAX_PARTS);
        return NULL;
    }
    limit_call *self = malloc(sizeof *self + subject_count * sizeof self->parts[0]);
    if (!self) {
        http_fail(request, 503, "out of memory");
        return NULL;
    }
    *self = (limit_call){.owner = owner,
                         .request = request,
                         .config = config_hold(owner->config),
                         .order = *order,
                         .decision = CASKIT_RATELIMIT_DECISION()};
    if (!keep(request, &self->order.receipt)) {
        limit_call_free(self);
        return NULL;
    }
    return self;
}

void limit_call_free(limit_call *self) {
    for (size_t i = 0; i < self->count; i++) {
        free((void *)self->parts[i].subject.data);
        free(self->parts[i].ticket);
    }
    free((void *)self->order.receipt.data);
    config_release(self->config);
    free(self);
}

bool limit_call_add(limit_call *self, const call_subject *given) {
    const serve_limit *limit = given->limit;
    const caskit_ratelimit_policy *policy =
        limit_policy_for(limit, given->subject, given->plan, given->address);
    const call_order *order = &self->order;
    bool gets_ticket = given->wants_ticket || (order->verb == CALL_HIT && limit->has_slots);
    const char **ticket = &self->tickets[self->subject_count++];
    if (gets_ticket && order->receipt.data) {
        return http_fail(self->request, 400,
                         "a hit that gets a ticket takes no 'id'; settle it at 0 to refund it");
    }
    if (order->verb == CALL_BLOCK && !policy && limit->policy) {
        return http_fail(self->request, 400,
                         "this subject has no limit, so a block would not stop it; first take it "
                         "out of 'subjects' or 'allow'");
    }
    bool has_free_ticket = order->verb >= CALL_SETTLE && order->receipt.data &&
                           strcmp(order->receipt.data, FREE_TICKET) == 0;
    if (has_free_ticket || (!policy && needs_policy(order->verb))) {
        *ticket = gets_ticket ? FREE_TICKET : NULL;
        return true;
    }
    self->limits[self->count] = limit;
    caskit_ratelimit_part *part = &self->parts[self->count++];
    *part = CASKIT_RATELIMIT_PART(.limiter = limit->limiter, .policy = policy,
                                  .subject = given->subject, .cost = given->cost);
    *ticket = part->ticket = gets_ticket ? calloc(1, CASKIT_RATELIMIT_TICKET_SIZE) : NULL;
    return keep(self->request, &part->subject) &&
           (!gets_ticket || part->ticket || http_fail(self->request, 503, "out of memory"));
}

static caskit_status hit(limit_call *self, caskit_error *error) {
    const call_order *order = &self->order;
    const caskit_ratelimit_part *one = &self->parts[0];
    caskit_ratelimit_decision *decision = &self->decision;
    if (self->count > 1) {
        return caskit_ratelimit_hit_all(self->parts, self->count, decision, error);
    }
    if (order->duration_ms > 0) {
        return caskit_ratelimit_wait(one->limiter, one->policy, one->subject, one->cost,
                                     order->duration_ms, one->ticket, decision, error);
    }
    if (one->ticket) {
        return caskit_ratelimit_reserve(one->limiter, one->policy, one->subject, one->cost,
                                        one->ticket, decision, error);
    }
    return order->receipt.data
               ? caskit_ratelimit_hit_named(one->limiter, one->policy, one->subject, one->cost,
                                            order->receipt, decision, error)
               : caskit_ratelimit_hit(one->limiter, one->policy, one->subject, one->cost, decision,
                                      error);
}

/* This runs on the loop, so none of its calls blocks. */
static caskit_status run(void *context, caskit_error *error) {
    limit_call *self = context;
    const call_order *order = &self->order;
    const caskit_ratelimit_part *one = &self->parts[0];
    caskit_ratelimit *limiter = one->limiter;
    caskit_ratelimit_decision *decision = &self->decision;
    switch (order->verb) {
    case CALL_PEEK:
        return caskit_ratelimit_peek(limiter, one->policy, one->subject, one->cost, decision,
                                     error);
    case CALL_BOOK:
        return caskit_ratelimit_book(limiter, one->policy, one->subject, one->cost,
                                     order->duration_ms, one->ticket, decision, error);
    case CALL_CHARGE:
        return caskit_ratelimit_charge(limiter, one->policy, one->subject, one->cost, decision,
                                       error);
    case CALL_REFUND:
        return caskit_ratelimit_refund(limiter, one->subject, order->receipt, &self->refunded,
                                       error);
    case CALL_RESET:
        return caskit_ratelimit_forget(limiter, one->subject, &self->forgotten, error);
    case CALL_BLOCK:
        return caskit_ratelimit_block(limiter, one->subject, order->duration_ms, error);
    case CALL_SETTLE:
        return caskit_ratelimit_settle(limiter, one->subject, order->receipt.data, one->cost,
                                       error);
    case CALL_RELEASE:
        return caskit_ratelimit_release(limiter, one->subject, order->receipt.data, error);
    case CALL_RENEW:
        return caskit_ratelimit_renew(limiter, one->subject, order->receipt.data, error);
    default:
        return hit(self, error);
    }
}

static void answer_and_free(limit_call *self, caskit_status status, const caskit_error *error) {
    call_answer(self, status, error);
    limit_call_free(self);
}

void limit_call_start(limit_call *self) {
    caskit_error error;
    self->decision.allowed = self->count == 0;
    caskit_status status =
        self->count > 0 ? caskit_call_start(&self->call, self->owner->loop, run, self, &error)
                        : CASKIT_OK;
    if (self->call) {
        caskit_call_set_context(self->call, self);
        LIST_INSERT_HEAD(&self->owner->calls, self, place);
    } else {
        answer_and_free(self, status, &error);
    }
}

static void end(limit_call *self, caskit_status (*end_call)(caskit_call *, caskit_error *)) {
    caskit_error error;
    LIST_REMOVE(self, place);
    answer_and_free(self, end_call(self->call, &error), &error);
}

void limit_calls_finish(service *owner) {
    for (caskit_call *call; (call = caskit_loop_take_done(owner->loop));) {
        end(caskit_call_context(call), caskit_call_finish);
    }
}

void limit_calls_cancel(service *owner) {
    for (limit_call *each = LIST_FIRST(&owner->calls), *next; each; each = next) {
        next = LIST_NEXT(each, place);
        end(each, caskit_call_cancel);
    }
}
