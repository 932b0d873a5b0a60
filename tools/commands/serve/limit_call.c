#include "limit_call.h"

#include "cli/cli.h"
#include "cli/clock.h"
#include "cli/escape.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* What a subject with no limit gets for a ticket. Nothing is to be done with it. */
#define FREE_TICKET "unlimited"

enum {
    LOG_EVERY_MS = 10000
};

struct limit_call {
    LIST_ENTRY(limit_call) place;
    service *owner;
    http_request *request;
    serve_config *config; /* Held, since the policies are its own. */
    call_order order;
    caskit_call *call;

    caskit_ratelimit_decision decision;
    uint64_t refunded;
    uint32_t forgotten;

    /* For each subject, in the request's order. */
    size_t subject_count;
    const char *tickets[CASKIT_RATELIMIT_MAX_PARTS]; /* NULL where none is due. */

    /* Subjects that have no limit are left out of these. */
    size_t count;
    const serve_limit *limits[CASKIT_RATELIMIT_MAX_PARTS];
    caskit_ratelimit_part parts[];
};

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

static bool needs_policy(call_verb verb) {
    return verb < CALL_REFUND;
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
    if (needs_policy(order->verb)
            ? !policy
            : order->verb >= CALL_SETTLE && strcmp(order->receipt.data, FREE_TICKET) == 0) {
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

static void log_failure(service *owner, const char *cause) {
    int64_t now_ms = monotonic_ms();
    owner->unlogged_failures++;
    if (now_ms >= owner->quiet_until_ms) {
        cli_warn("%s (failures since the last such line: %" PRIu64 ")", cause,
                 owner->unlogged_failures);
        owner->quiet_until_ms = now_ms + LOG_EVERY_MS;
        owner->unlogged_failures = 0;
    }
}

static void answer_failure(limit_call *self, caskit_status status, const char *cause) {
    bool is_too_late = status == CASKIT_STATE_LOST || status == CASKIT_NOT_FOUND;
    unsigned code = status == CASKIT_INVALID_ARGUMENT ? 400 : is_too_late ? 409 : 503;
    if (code == 503) {
        log_failure(self->owner, cause);
    }
    FILE *out = http_output(self->request);
    fputs("{\"error\":", out);
    escape_json(out, caskit_str(self->order.is_forwarded && code == 503
                                    ? "the rate limiter is unavailable"
                                    : cause));
    fprintf(out, ",\"status\":\"%s\"}\n", caskit_status_name(status));
    http_answer(self->request, code, HTTP_JSON);
}

static void put_number(FILE *out, const char *name, uint64_t number, bool is_known) {
    if (is_known) {
        fprintf(out, ",\"%s\":%" PRIu64, name, number);
    } else {
        fprintf(out, ",\"%s\":null", name);
    }
}

static const char *truth(bool value) {
    return value ? "true" : "false";
}

/* A ticket has only letters, digits, '-' and '_'. */
static void put_tickets(const limit_call *self, FILE *out) {
    bool has_any = false;
    for (size_t i = 0; i < self->subject_count; i++) {
        has_any |= self->tickets[i] != NULL;
    }
    if (has_any && !self->order.has_parts) {
        fprintf(out, ",\"ticket\":\"%s\"", self->tickets[0]);
    } else if (has_any) {
        for (size_t i = 0; i < self->subject_count; i++) {
            fputs(i == 0 ? ",\"tickets\":[" : ",", out);
            fprintf(out, self->tickets[i] ? "\"%s\"" : "%s",
                    self->tickets[i] ? self->tickets[i] : "null");
        }
        fputc(']', out);
    }
}

static void put_decision(const limit_call *self, FILE *out) {
    const caskit_ratelimit_decision *decision = &self->decision;
    bool is_counted = self->count > 0 && !decision->degraded;
    fprintf(out, "{\"allowed\":%s", truth(decision->allowed));
    put_number(out, "remaining", decision->remaining, is_counted);
    put_number(out, "retry_after_ms", decision->retry_after_ms,
               decision->retry_after_ms != CASKIT_RATELIMIT_NEVER);
    fprintf(out, ",\"degraded\":%s", truth(decision->degraded));
    caskit_ratelimit_rule rule = CASKIT_RATELIMIT_RULE();
    if (is_counted &&
        caskit_ratelimit_policy_rule(self->parts[decision->part].policy, decision->tightest_rule,
                                     &rule, NULL) == CASKIT_OK) {
        fputs(",\"rule\":", out);
        escape_json(out, caskit_str(rule.label));
    }
    fputs(decision->blocked ? ",\"blocked\":true" : "", out);
    fputs(decision->after_loss && !self->order.is_forwarded ? ",\"after_loss\":true" : "", out);
    if (self->order.verb == CALL_BOOK) {
        put_number(out, "wait_ms", decision->wait_ms, decision->allowed);
    }
    if (decision->allowed) {
        put_tickets(self, out);
    }
    fputs("}\n", out);
}

static void add_retry_after(void *request, const char *name, const char *value) {
    if (strcmp(name, "Retry-After") == 0) {
        http_add_header(request, name, value);
    }
}

static void answer_decision(limit_call *self, const char *degraded_by) {
    const caskit_ratelimit_decision *decision = &self->decision;
    if (decision->degraded) {
        log_failure(self->owner, degraded_by);
    }
    if (self->count > 0) {
        /* With no style, a refusal still says how long to wait. */
        uint32_t styles = self->limits[decision->part]->header_styles;
        caskit_ratelimit_headers(self->parts[decision->part].policy, decision,
                                 styles ? styles : CASKIT_RATELIMIT_HEADERS_X,
                                 styles ? http_add_header : add_retry_after, self->request, NULL);
    }
    bool has_body = !self->order.is_forwarded || !decision->allowed;
    if (has_body) {
        put_decision(self, http_output(self->request));
    }
    bool fails_closed =
        decision->degraded && self->limits[decision->part]->on_failure == CASKIT_RATELIMIT_REFUSE;
    unsigned status = decision->allowed ? 200 : fails_closed ? 503 : self->order.refusal_status;
    http_answer(self->request, status, has_body ? HTTP_JSON : NULL);
}

static void answer_change(limit_call *self) {
    FILE *out = http_output(self->request);
    if (self->order.verb == CALL_REFUND) {
        fprintf(out, "{\"refunded\":%" PRIu64 "}\n", self->refunded);
    } else if (self->order.verb == CALL_RESET) {
        fprintf(out, "{\"forgotten\":%s}\n", truth(self->forgotten));
    } else {
        fputs("{}\n", out);
    }
    http_answer(self->request, 200, HTTP_JSON);
}

static void answer_and_free(limit_call *self, caskit_status status, const caskit_error *error) {
    if (status != CASKIT_OK) {
        answer_failure(self, status, error->message);
    } else if (needs_policy(self->order.verb)) {
        answer_decision(self, error->message);
    } else {
        answer_change(self);
    }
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
