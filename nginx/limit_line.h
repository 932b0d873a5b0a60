/* One `caskit_limit` line: reading it, and what it asks of a request. */
#ifndef NGX_HTTP_CASKIT_LIMIT_LINE_H
#define NGX_HTTP_CASKIT_LIMIT_LINE_H

#include "directive.h"

#include <ngx_http.h>

#include <caskit/ratelimit.h>

typedef struct {
    ngx_http_caskit_origin_t origin;
    ngx_str_t name; /* Ends in a NUL. */
    ngx_http_complex_value_t key;
    ngx_http_complex_value_t rules;
    ngx_http_complex_value_t cost;
    caskit_ratelimit_policy *policy;      /* NULL if the rules have variables. */
    struct ngx_http_caskit_plan_s *plans; /* Otherwise, the first rules that this worker met. */
} ngx_http_caskit_line_t;

/* Adds the line to the ngx_array_t * at the command's offset. "off" makes that array empty. */
char *ngx_http_caskit_add_line(ngx_conf_t *cf, ngx_command_t *command, void *conf);

/* Fills all of `part` but its limiter, from the request's pool. Gives NGX_DECLINED if the line does
 * not limit this request, and NGX_ERROR with the cause in `error`. */
ngx_int_t ngx_http_caskit_evaluate_line(ngx_http_request_t *r, ngx_http_caskit_line_t *line,
                                        caskit_ratelimit_part *part, caskit_error *error);

#endif
