#include "call_answer.h"

#include "cli/cli.h"
#include "cli/clock.h"
#include "cli/escape.h"

#include <inttypes.h>
#include <string.h>

enum {
    LOG_EVERY_MS = 10000
};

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

void call_answer(limit_call *self, caskit_status status, const caskit_error *error) {
    if (status != CASKIT_OK) {
        answer_failure(self, status, error->message);
    } else if (needs_policy(self->order.verb)) {
        answer_decision(self, error->message);
    } else {
        answer_change(self);
    }
}
