/* What the module's directives have in common: NAME=VALUE parameters, and errors with a line. */
#ifndef NGX_HTTP_CASKIT_DIRECTIVE_H
#define NGX_HTTP_CASKIT_DIRECTIVE_H

#include <ngx_config.h>
#include <ngx_core.h>

/* Where a directive stands, for a fault that shows only once all directives are read. */
typedef struct {
    const char *file; /* NULL if the directive was not given. */
    ngx_uint_t line;
} ngx_http_caskit_origin_t;

typedef struct {
    const char *name;
    ngx_flag_t required;
    ngx_str_t value; /* Ends in a NUL. `data` is NULL if the parameter was not given. */
} ngx_http_caskit_parameter_t;

/* Reads the current directive into `parameters`, which end with a NULL name. No message quotes a
 * value, since it may be a password. */
ngx_int_t ngx_http_caskit_read_parameters(ngx_conf_t *cf, ngx_http_caskit_parameter_t *parameters);

/* A copy that lasts while the configuration is read. NULL when out of memory. */
char *ngx_http_caskit_copy_text(ngx_conf_t *cf, const ngx_str_t *text);

ngx_int_t ngx_http_caskit_note_origin(ngx_conf_t *cf, ngx_http_caskit_origin_t *origin);
void ngx_http_caskit_conf_error(ngx_conf_t *cf, const ngx_http_caskit_origin_t *origin,
                                const char *cause);

/* Calls `release` when the pool is destroyed, or at once if that cannot be arranged. */
ngx_int_t ngx_http_caskit_release_with(ngx_pool_t *pool, ngx_pool_cleanup_pt release, void *data);

#endif
