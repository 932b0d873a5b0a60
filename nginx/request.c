#include "request.h"

#include "slot.h"
#include "x_fields.h"

#include <caskit/ratelimit_async.h>

enum {
    SECOND_TRY_MS = 20
};

typedef struct limit_check {
    ngx_http_caskit_waiter_t waiter;
    const struct limit_check *earlier; /* Of the location that redirected the request here. */
    ngx_http_request_t *request;       /* The request or subrequest that met a limit first. */
    caskit_call *call;                 /* NULL unless it is in flight. */
    ngx_event_t second_try;            /* A timer. It has no handler until it is needed. */
    ngx_flag_t holds_request;
    ngx_http_caskit_verdict_t verdict;
    size_t part_count;
    caskit_ratelimit_part *parts;
} limit_check;

/* A client that hangs up does not end its request while it waits here, so that its call is not cut
 * short between two limits. nginx itself may end it, as at `worker_shutdown_timeout`. */
static void end_check(void *data) {
    limit_check *check = data;
    if (check->second_try.timer_set) {
        ngx_del_timer(&check->second_try);
    }
    if (check->call) {
        caskit_call_cancel(check->call, NULL);
        ngx_http_caskit_loop_wake(&check->verdict.conf->backend->loop);
    }
}

static ngx_flag_t is_judged(const limit_check *check) {
    return check->verdict.outcome != NULL;
}

/* The latest check. An internal redirect wipes the modules' contexts. The pool stays, and
 * subrequests share it. */
static limit_check *check_of(const ngx_http_request_t *r) {
    const ngx_pool_cleanup_t *cleanup = r->pool->cleanup;
    while (cleanup && cleanup->handler != end_check) {
        cleanup = cleanup->next;
    }
    return cleanup ? cleanup->data : NULL;
}

/* A refusal, as in a dry run, tells more than a failure, and that more than an admission. */
static ngx_flag_t tells_more(const caskit_ratelimit_decision *one,
                             const caskit_ratelimit_decision *other) {
    return other->allowed &&
           (!one->allowed ||
            (!other->degraded && (one->degraded || one->remaining < other->remaining)));
}

const ngx_http_caskit_verdict_t *ngx_http_caskit_verdict_of(const ngx_http_request_t *r) {
    const ngx_http_caskit_verdict_t *chosen = NULL;
    for (const limit_check *check = check_of(r); check; check = check->earlier) {
        if (is_judged(check) &&
            (!chosen || tells_more(&check->verdict.decision, &chosen->decision))) {
            chosen = &check->verdict;
        }
    }
    return chosen;
}

static ngx_http_output_header_filter_pt next_header_filter;

static ngx_int_t filter_header(ngx_http_request_t *r) {
    for (const limit_check *check = check_of(r); check && check->request == r;
         check = check->earlier) {
        if (ngx_http_caskit_merge_x_fields(r, &check->verdict) != NGX_OK) {
            return NGX_ERROR;
        }
    }
    return next_header_filter(r);
}

void ngx_http_caskit_add_header_filter(void) {
    next_header_filter = ngx_http_top_header_filter;
    ngx_http_top_header_filter = filter_header;
}

/* Whatever kept memcached from deciding, the limiters' `on_failure` answers, so that no fault lets
 * a flood pass. Only a bad value or a lack of memory leaves no decision. */
static void judge(limit_check *check, caskit_status status, caskit_error *error) {
    ngx_http_caskit_verdict_t *verdict = &check->verdict;
    caskit_ratelimit_decision *decision = &verdict->decision;
    if (status != CASKIT_OK && status != CASKIT_INVALID_ARGUMENT) {
        caskit_error cause = *error;
        status = caskit_ratelimit_hit_locally(check->parts, check->part_count, decision, error);
        if (status == CASKIT_OK) {
            decision->degraded = cause.status;
            *error = cause;
        }
    }
    if (status == CASKIT_OK) {
        verdict->name = verdict->part_names[decision->part];
        ngx_http_caskit_judge_decision(check->request, verdict, &check->parts[decision->part],
                                       error);
    } else {
        ngx_http_caskit_judge_failure(check->request, verdict, status, error->message);
    }
}

static void judge_and_resume(limit_check *check, caskit_status status, caskit_error *error) {
    ngx_http_request_t *r = check->request;
    ngx_connection_t *connection = r->connection;
    ngx_http_set_log_request(connection->log, r);
    judge(check, status, error);
    ngx_http_core_run_phases(r);
    ngx_http_run_posted_requests(connection);
}

static caskit_status start_call(limit_check *check, caskit_error *error) {
    ngx_http_caskit_loop_t *loop = &check->verdict.conf->backend->loop;
    caskit_status status =
        caskit_ratelimit_hit_all_start(&check->call, loop->calls, check->parts, check->part_count,
                                       &check->verdict.decision, error);
    if (status == CASKIT_OK) {
        caskit_call_set_context(check->call, &check->waiter);
        ngx_http_caskit_loop_wake(loop);
    }
    return status;
}

static void try_again(ngx_event_t *event) {
    limit_check *check = (limit_check *)((char *)event - offsetof(limit_check, second_try));
    caskit_error error;
    caskit_status status = start_call(check, &error);
    if (status != CASKIT_OK) {
        judge_and_resume(check, status, &error);
    }
}

/* A slot is freed just after its response, so the client's next request can overtake the release.
 * That client is within its limit, and a second try tells it from one that is not. */
static ngx_flag_t may_have_overtaken_release(const limit_check *check) {
    const caskit_ratelimit_decision *decision = &check->verdict.decision;
    if (decision->allowed || decision->degraded || decision->blocked) {
        return 0;
    }
    caskit_ratelimit_rule rule = CASKIT_RATELIMIT_RULE();
    caskit_ratelimit_policy_rule(check->parts[decision->part].policy, decision->tightest_rule,
                                 &rule, NULL);
    return rule.kind == CASKIT_RATELIMIT_CONCURRENT && rule.limit > 0;
}

static void on_call_done(ngx_http_caskit_waiter_t *waiter) {
    limit_check *check = (limit_check *)waiter;
    caskit_error error;
    caskit_status status = caskit_call_finish(check->call, &error);
    check->call = NULL;
    if (status == CASKIT_OK && !check->second_try.handler && may_have_overtaken_release(check)) {
        ngx_connection_t *connection = check->request->connection;
        check->second_try =
            (ngx_event_t){.handler = try_again, .data = connection, .log = connection->log};
        ngx_add_timer(&check->second_try, SECOND_TRY_MS);
    } else {
        judge_and_resume(check, status, &error);
    }
}

static ngx_flag_t has_counted(const limit_check *check, const ngx_str_t *name) {
    for (; check; check = check->earlier) {
        for (size_t i = 0; i < check->part_count; i++) {
            if (ngx_strcmp(check->verdict.part_names[i]->data, name->data) == 0) {
                return 1;
            }
        }
    }
    return 0;
}

static caskit_status collect_parts(limit_check *check, caskit_error *error) {
    const ngx_http_caskit_conf_t *conf = check->verdict.conf;
    ngx_http_caskit_line_t *lines = conf->lines->elts;
    for (ngx_uint_t i = 0; i < conf->lines->nelts; i++) {
        if (has_counted(check->earlier, &lines[i].name)) {
            continue;
        }
        caskit_ratelimit_part *part = &check->parts[check->part_count];
        ngx_int_t result = ngx_http_caskit_evaluate_line(check->request, &lines[i], part, error);
        if (result == NGX_ERROR) {
            check->verdict.name = &lines[i].name;
            return CASKIT_INVALID_ARGUMENT;
        }
        if (result == NGX_OK) {
            part->limiter = conf->limiters[i];
            check->verdict.part_names[check->part_count++] = &lines[i].name;
        }
    }
    return CASKIT_OK;
}

/* NGX_DECLINED if no line applies. A later location may then still limit the request. */
static ngx_int_t begin_check(limit_check *check) {
    ngx_http_request_t *r = check->request;
    ngx_http_caskit_backend_t *backend = check->verdict.conf->backend;
    caskit_error error;
    caskit_status status = collect_parts(check, &error);
    if (status == CASKIT_OK && check->part_count == 0) {
        return NGX_DECLINED;
    }
    for (size_t i = 0; i < check->part_count; i++) {
        if (ngx_http_caskit_hold_slot(r->pool, backend, &check->parts[i],
                                      &check->verdict.decision) != NGX_OK) {
            return NGX_HTTP_INTERNAL_SERVER_ERROR;
        }
    }
    /* After the cleanups of policies and slots, so that it runs before them. */
    if (ngx_http_caskit_release_with(r->pool, end_check, check) != NGX_OK) {
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    }
    if (status == CASKIT_OK) {
        status = start_call(check, &error);
    }
    if (status != CASKIT_OK) {
        judge(check, status, &error);
        return check->verdict.phase_result;
    }
    check->holds_request = 1;
    return NGX_AGAIN;
}

/* nginx runs the handler again at any write event. */
static ngx_int_t continue_check(limit_check *check) {
    if (!is_judged(check)) {
        return NGX_AGAIN;
    }
    check->holds_request = 0;
    return check->verdict.phase_result;
}

/* A location that a request is redirected to may have limits of its own. An error page is part of
 * the answer, and so is a subrequest. */
static ngx_flag_t may_check_again(const limit_check *earlier, const ngx_http_request_t *r) {
    return r == earlier->request && !r->err_status && earlier->verdict.phase_result == NGX_DECLINED;
}

ngx_int_t ngx_http_caskit_limit_request(ngx_http_request_t *r, const ngx_http_caskit_conf_t *conf) {
    if (!conf->lines) {
        return NGX_DECLINED;
    }
    limit_check *latest = check_of(r);
    if (latest && latest->request == r && latest->holds_request) {
        return continue_check(latest);
    }
    if (latest && !may_check_again(latest, r)) {
        return NGX_DECLINED;
    }
    limit_check *check = ngx_palloc(r->pool, sizeof *check);
    caskit_ratelimit_part *parts = ngx_palloc(r->pool, conf->lines->nelts * sizeof *parts);
    if (!check || !parts) {
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    }
    *check = (limit_check){.waiter.on_done = on_call_done,
                           .earlier = latest,
                           .request = r,
                           .verdict.conf = conf,
                           .verdict.decision = CASKIT_RATELIMIT_DECISION(),
                           .parts = parts};
    return begin_check(check);
}
