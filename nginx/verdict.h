/* What becomes of a request after its call: the status, the response's fields and the error log. */
#ifndef NGX_HTTP_CASKIT_VERDICT_H
#define NGX_HTTP_CASKIT_VERDICT_H

#include "conf.h"

typedef struct {
    const ngx_http_caskit_conf_t *conf; /* Of the location whose limits are checked. */
    caskit_ratelimit_decision decision; /* `degraded` is set after any failure. */
    const ngx_str_t *name;  /* Of the line with the tightest limit; NULL if there is none. */
    const char *outcome;    /* For $caskit_limit_status. */
    ngx_int_t phase_result; /* NGX_DECLINED to go on, or an HTTP status. */
    const ngx_str_t *part_names[CASKIT_RATELIMIT_MAX_PARTS]; /* Of the lines that applied. */
    const caskit_ratelimit_policy *policy; /* That the response tells of; NULL for none. */
} ngx_http_caskit_verdict_t;

/* A copy of both texts as a response's field. It has no hash if memory has run out. */
ngx_table_elt_t ngx_http_caskit_make_field(ngx_pool_t *pool, const char *name, const char *value);

/* Completes a verdict that has its decision and name. `part` is the one that decided, and `error`
 * has the cause of a degraded decision. */
void ngx_http_caskit_judge_decision(ngx_http_request_t *r, ngx_http_caskit_verdict_t *verdict,
                                    const caskit_ratelimit_part *part, const caskit_error *error);

/* The same when there is no decision. That never lets a request pass, but in a dry run. */
void ngx_http_caskit_judge_failure(ngx_http_request_t *r, ngx_http_caskit_verdict_t *verdict,
                                   caskit_status status, const char *cause);

#endif
