#include "verdict.h"

#include <caskit/ratelimit_headers.h>

enum {
    MAX_LOGGED_KEY_SIZE = 200
};

typedef struct {
    ngx_http_request_t *request;
    ngx_http_caskit_verdict_t *verdict;
    const caskit_ratelimit_policy *policy;
} response;

ngx_table_elt_t ngx_http_caskit_make_field(ngx_pool_t *pool, const char *name, const char *value) {
    size_t name_size = ngx_strlen(name);
    size_t value_size = ngx_strlen(value);
    u_char *text = ngx_pnalloc(pool, name_size + value_size + 2);
    if (!text) {
        return (ngx_table_elt_t){0};
    }
    ngx_memcpy(ngx_cpymem(text, name, name_size + 1), value, value_size + 1);
    return (ngx_table_elt_t){
        .hash = 1, .key = {name_size, text}, .value = {value_size, text + name_size + 1}};
}

/* The fields stay with the response through error pages and other internal redirects. A response
 * that has no memory for one goes without it. */
static void add_field(void *context, const char *name, const char *value) {
    const response *to = context;
    ngx_http_request_t *r = to->request;
    /* A policy that enforces nothing gives no field, and so never gets here. */
    to->verdict->policy = to->policy;
    if (to->verdict->conf->header_styles & CASKIT_RATELIMIT_HEADERS_IETF ||
        ngx_strcmp(name, "Retry-After") == 0) {
        ngx_table_elt_t *added = ngx_list_push(&r->headers_out.headers);
        if (added) {
            *added = ngx_http_caskit_make_field(r->pool, name, value);
        }
    }
}

static void conclude(ngx_http_caskit_verdict_t *verdict, ngx_int_t refusal) {
    const caskit_ratelimit_decision *decision = &verdict->decision;
    ngx_flag_t passes = decision->allowed || verdict->conf->dry_run;
    verdict->phase_result = passes ? NGX_DECLINED : refusal;
    if (decision->degraded) {
        verdict->outcome = passes ? "PASSED_ON_FAILURE" : "REJECTED_ON_FAILURE";
    } else if (decision->allowed) {
        verdict->outcome = "PASSED";
    } else {
        verdict->outcome = passes ? "REJECTED_DRY_RUN" : "REJECTED";
    }
}

static void log_failure(ngx_http_request_t *r, const ngx_http_caskit_verdict_t *verdict,
                        ngx_flag_t is_local, const char *cause) {
    ngx_http_caskit_backend_t *backend = verdict->conf->backend;
    uint32_t status = verdict->decision.degraded;
    ngx_http_caskit_failure_log_t *failures =
        status == CASKIT_INVALID_ARGUMENT ? &backend->bad_values
        : status == CASKIT_MISMATCH       ? &backend->mismatches
                                          : &backend->server_failures;
    const char *outcome =
        verdict->phase_result == NGX_DECLINED ? "passing the request" : "rejecting the request";
    ngx_http_caskit_log_failure(failures, r->connection->log,
                                is_local ? "judging locally" : outcome, cause);
}

static void log_refusal(ngx_http_request_t *r, const ngx_http_caskit_verdict_t *verdict,
                        caskit_bytes key) {
    const ngx_http_caskit_conf_t *conf = verdict->conf;
    if (r->connection->log->log_level < conf->log_level) {
        return;
    }
    u_char text[MAX_LOGGED_KEY_SIZE * (sizeof "\\xHH" - 1)];
    ngx_str_t shown = {ngx_min(key.size, (size_t)MAX_LOGGED_KEY_SIZE), (u_char *)key.data};
    u_char *end = ngx_http_caskit_escape(text, text + sizeof text, shown, "\"\\");
    ngx_log_error(conf->log_level, r->connection->log, 0,
                  "limiting requests%s by caskit_limit \"%V\", key \"%*s\"%s%s%s",
                  conf->dry_run ? ", dry run," : "", verdict->name, (size_t)(end - text), text,
                  shown.len < key.size ? "..." : "", verdict->decision.blocked ? ", blocked" : "",
                  verdict->decision.degraded ? ", judged locally" : "");
}

void ngx_http_caskit_judge_decision(ngx_http_request_t *r, ngx_http_caskit_verdict_t *verdict,
                                    const caskit_ratelimit_part *part, const caskit_error *error) {
    const ngx_http_caskit_conf_t *conf = verdict->conf;
    const caskit_ratelimit_decision *decision = &verdict->decision;
    ngx_flag_t fails_closed = decision->degraded && conf->on_failure == CASKIT_RATELIMIT_REFUSE;
    conclude(verdict, fails_closed ? NGX_HTTP_SERVICE_UNAVAILABLE : (ngx_int_t)conf->status_code);
    if (decision->degraded) {
        log_failure(r, verdict, !fails_closed, error->message);
    }
    if (!decision->allowed && !fails_closed) {
        log_refusal(r, verdict, part->subject);
    }
    if (!conf->dry_run) {
        caskit_ratelimit_headers(part->policy, decision, CASKIT_RATELIMIT_HEADERS_IETF, add_field,
                                 &(response){r, verdict, part->policy}, NULL);
    }
}

void ngx_http_caskit_judge_failure(ngx_http_request_t *r, ngx_http_caskit_verdict_t *verdict,
                                   caskit_status status, const char *cause) {
    ngx_flag_t is_bad_value = status == CASKIT_INVALID_ARGUMENT;
    verdict->decision.degraded = status;
    if (!is_bad_value && !verdict->conf->dry_run) {
        verdict->decision.retry_after_ms = 1000;
        add_field(&(response){r, verdict, NULL}, "Retry-After", "1");
    }
    conclude(verdict, is_bad_value ? NGX_HTTP_INTERNAL_SERVER_ERROR : NGX_HTTP_SERVICE_UNAVAILABLE);
    log_failure(r, verdict, 0, cause);
}
