/* Logs a fault that may strike every request, without flooding the log. */
#ifndef NGX_HTTP_CASKIT_FAILURE_LOG_H
#define NGX_HTTP_CASKIT_FAILURE_LOG_H

#include <ngx_config.h>
#include <ngx_core.h>

/* Begins as zeros. */
typedef struct {
    ngx_flag_t has_logged;
    ngx_msec_t logged_at;
    ngx_uint_t left_out;
} ngx_http_caskit_failure_log_t;

/* Copies `text`, with \xHH for each byte that is not printable ASCII or is in `special`. Stops at
 * `last`, and returns the end of what it wrote. */
u_char *ngx_http_caskit_escape(u_char *out, u_char *last, ngx_str_t text, const char *special);

/* Writes one line in 10 s at most, with the number that it has left out. `cause` may quote any
 * bytes of a request. */
void ngx_http_caskit_log_failure(ngx_http_caskit_failure_log_t *failures, ngx_log_t *log,
                                 const char *outcome, const char *cause);

#endif
