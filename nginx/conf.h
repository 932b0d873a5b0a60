/* The configuration of an http, server or location block. */
#ifndef NGX_HTTP_CASKIT_CONF_H
#define NGX_HTTP_CASKIT_CONF_H

#include "backend.h"
#include "limit_line.h"

typedef struct {
    ngx_http_caskit_settings_t settings;
    ngx_array_t *lines;    /* Of ngx_http_caskit_line_t. NULL if nothing is limited. */
    ngx_uint_t on_failure; /* A caskit_ratelimit_failure_mode. */
    ngx_uint_t status_code;
    ngx_uint_t log_level;
    ngx_uint_t header_styles; /* Of caskit_ratelimit_header_style; 0 for Retry-After alone. */
    ngx_flag_t dry_run;

    ngx_http_caskit_backend_t *backend;
    caskit_ratelimit **limiters; /* One for each line. */
} ngx_http_caskit_conf_t;

#endif
