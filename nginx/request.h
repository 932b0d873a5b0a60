/* A request's one call to its limits. */
#ifndef NGX_HTTP_CASKIT_REQUEST_H
#define NGX_HTTP_CASKIT_REQUEST_H

#include "conf.h"
#include "verdict.h"

/* The handler of the pre-access phase. `conf` is that of the request's location. */
ngx_int_t ngx_http_caskit_limit_request(ngx_http_request_t *r, const ngx_http_caskit_conf_t *conf);

/* NULL until the request, or one of its subrequests, has been judged. */
const ngx_http_caskit_verdict_t *ngx_http_caskit_verdict_of(const ngx_http_request_t *r);

/* Adds the filter that gives each response its X-RateLimit fields. */
void ngx_http_caskit_add_header_filter(void);

#endif
