/* The X-RateLimit fields. Each holds one number, so a response that has them from a back end too
 * must keep only one set: that of the tighter limit. */
#ifndef NGX_HTTP_CASKIT_X_FIELDS_H
#define NGX_HTTP_CASKIT_X_FIELDS_H

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>

enum {
    NGX_HTTP_CASKIT_X_FIELD_COUNT = 3
};

typedef struct {
    ngx_table_elt_t fields[NGX_HTTP_CASKIT_X_FIELD_COUNT]; /* One with no hash is missing. */
    ngx_flag_t are_wanted; /* Otherwise they only take the place of a back end's looser ones. */
} ngx_http_caskit_x_fields_t;

/* Keeps the field for the response. False if it is not one of the X-RateLimit fields. */
ngx_flag_t ngx_http_caskit_keep_x_field(ngx_http_caskit_x_fields_t *set,
                                        const ngx_table_elt_t *field);

/* Call this when the response has all its other fields. */
ngx_int_t ngx_http_caskit_merge_x_fields(ngx_list_t *response,
                                         const ngx_http_caskit_x_fields_t *ours);

#endif
