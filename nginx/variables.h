/* The $caskit_limit_… variables. */
#ifndef NGX_HTTP_CASKIT_VARIABLES_H
#define NGX_HTTP_CASKIT_VARIABLES_H

#include <ngx_config.h>
#include <ngx_core.h>

ngx_int_t ngx_http_caskit_add_variables(ngx_conf_t *cf);

#endif
