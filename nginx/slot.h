/* A request's slot under a concurrency rule. It is renewed while the request lasts, and freed
 * after it, so it has memory of its own. */
#ifndef NGX_HTTP_CASKIT_SLOT_H
#define NGX_HTTP_CASKIT_SLOT_H

#include "backend.h"

/* Call this before the hit. If the part has a concurrency rule, it gets a place for its ticket, and
 * any slot that the hit takes is held until `pool` is destroyed. `decision` must last as long. */
ngx_int_t ngx_http_caskit_hold_slot(ngx_pool_t *pool, ngx_http_caskit_backend_t *backend,
                                    caskit_ratelimit_part *part,
                                    const caskit_ratelimit_decision *decision);

#endif
