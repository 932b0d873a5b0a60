/* The X-RateLimit fields. Each holds one number, so a response that has them from a back end too
 * must keep only one set: that of the tighter limit. */
#ifndef NGX_HTTP_CASKIT_X_FIELDS_H
#define NGX_HTTP_CASKIT_X_FIELDS_H

#include "verdict.h"

/* Call this when the response has all its other fields. Unless ours are wanted, they only take the
 * place of a back end's looser ones. */
ngx_int_t ngx_http_caskit_merge_x_fields(ngx_http_request_t *r,
                                         const ngx_http_caskit_verdict_t *verdict);

#endif
