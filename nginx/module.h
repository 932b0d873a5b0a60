/*
 * ngx_http_caskit_module: rate limits that hold across all hosts. docs/nginx.md is its manual.
 *
 *   module.c            the table of directives, inheritance, and a worker's start and end
 *   client_settings.c   the directives for memcached       limit_line.c   `caskit_limit`
 *   backend.c           a client, shared by like blocks    host_names.c   its servers' addresses
 *   event_loop.c        caskit's calls on nginx's events
 *   request.c           a request's calls                  verdict.c      its status and fields
 *   variables.c         what a log can show                x_fields.c     one set of X-RateLimit
 */
#ifndef NGX_HTTP_CASKIT_MODULE_H
#define NGX_HTTP_CASKIT_MODULE_H

#include "backend.h"
#include "limit_line.h"

/* The configuration of an http, server or location block. */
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

extern ngx_module_t ngx_http_caskit_module;

#endif
