#include "limit_call.h"

#include "cli/cli.h"
#include "cli/clock.h"
#include "cli/escape.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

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

    /* Subjects that have no limit are left out. */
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
    if (!keep(request, &self->order.id)) {
        limit_call_free(self);
        return NULL;
    }
    return self;
}

void limit_call_free(limit_call *self) {
    for (size_t i = 0; i < self->count; i++) {
        free((void *)self->parts[i].subject.data);
    }
    free((void *)self->order.id.data);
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
    if (!policy && needs_policy(self->order.verb)) {
        return true;
    }
    self->limits[self->count] = limit;
    caskit_ratelimit_part *part = &self->parts[self->count++];
    *part = CASKIT_RATELIMIT_PART(.limiter = limit->limiter, .policy = policy,
                                  .subject = given->subject, .cost = given->cost);
    return keep(self->request, &part->subject);
}

/* This runs on the loop, so none of its calls blocks. */
static caskit_status run(void *context, caskit_error *error) {
    limit_call *self = context;
    const call_order *order = &self->order;
    const caskit_ratelimit_part *one = &self->parts[0];
    caskit_ratelimit_decision *decision = &self->decision;
    switch (order->verb) {
    case CALL_PEEK:
        return caskit_ratelimit_peek(one->limiter, one->policy, one->subject, one->cost, decision,
                                     error);
    case CALL_REFUND:
        return caskit_ratelimit_refund(one->limiter, one->subject, order->id, &self->refunded,
                                       error);
    case CALL_RESET:
        return caskit_ratelimit_forget(one->limiter, one->subject, &self->forgotten, error);
    default:
        break;
    }
    if (self->count > 1) {
        return caskit_ratelimit_hit_all(self->parts, self->count, decision, error);
    }
    return order->id.data ? caskit_ratelimit_hit_named(one->limiter, one->policy, one->subject,
                                                       one->cost, order->id, decision, error)
                          : caskit_ratelimit_hit(one->limiter, one->policy, one->subject, one->cost,
                                                 decision, error);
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
    bool is_callers_fault = status == CASKIT_INVALID_ARGUMENT;
    if (!is_callers_fault) {
        log_failure(self->owner, cause);
    }
    FILE *out = http_output(self->request);
    fputs("{\"error\":", out);
    escape_json(out, caskit_str(self->order.is_forwarded && !is_callers_fault
                                    ? "the rate limiter is unavailable"
                                    : cause));
    fprintf(out, ",\"status\":\"%s\"}\n", caskit_status_name(status));
    http_answer(self->request,
                is_callers_fault              ? 400
                : status == CASKIT_STATE_LOST ? 409
                                              : 503,
                HTTP_JSON);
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
    } else {
        fprintf(out, "{\"forgotten\":%s}\n", truth(self->forgotten));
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
