/* A backend is a client with its limiters and, in each worker, its loop. Blocks of the
 * configuration that have the same settings share one, and so share connections. */
#ifndef NGX_HTTP_CASKIT_BACKEND_H
#define NGX_HTTP_CASKIT_BACKEND_H

#include "client_settings.h"
#include "event_loop.h"
#include "failure_log.h"
#include "host_names.h"

#include <caskit/ratelimit.h>

typedef struct ngx_http_caskit_backend_s {
    struct ngx_http_caskit_backend_s *next;
    ngx_http_caskit_settings_t settings;
    caskit_client *client;
    ngx_http_caskit_hosts_t hosts;
    struct ngx_http_caskit_limiter_s *limiters;
    ngx_http_caskit_loop_t loop;
    /* A log for each kind of fault, so that a frequent one cannot hide another. */
    ngx_http_caskit_failure_log_t server_failures;
    ngx_http_caskit_failure_log_t mismatches;
    ngx_http_caskit_failure_log_t bad_values;
    ngx_http_caskit_failure_log_t slot_failures;
} ngx_http_caskit_backend_t;

/* These two run while blocks are merged, and give NULL after an error. */

/* Finds the backend in the list, or adds it. */
ngx_http_caskit_backend_t *ngx_http_caskit_backend_for(ngx_conf_t *cf,
                                                       ngx_http_caskit_backend_t **list,
                                                       const ngx_http_caskit_settings_t *settings);
caskit_ratelimit *ngx_http_caskit_backend_limiter(ngx_conf_t *cf,
                                                  const ngx_http_caskit_backend_t *list,
                                                  ngx_http_caskit_backend_t *backend,
                                                  const char *name, ngx_uint_t on_failure,
                                                  const ngx_http_caskit_origin_t *origin);

/* In a worker. */
ngx_int_t ngx_http_caskit_backend_start(ngx_http_caskit_backend_t *backend, ngx_log_t *log);
void ngx_http_caskit_backend_stop(ngx_http_caskit_backend_t *backend);

#endif
