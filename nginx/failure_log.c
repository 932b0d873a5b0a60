#include "failure_log.h"

enum {
    QUIET_MS = 10000
};

u_char *ngx_http_caskit_escape(u_char *out, u_char *last, ngx_str_t text, const char *special) {
    for (size_t i = 0; i < text.len; i++) {
        u_char byte = text.data[i];
        ngx_flag_t is_plain = byte >= ' ' && byte <= '~' && !strchr(special, byte);
        out = ngx_slprintf(out, last, is_plain ? "%c" : "\\x%02Xd", byte);
    }
    return out;
}

void ngx_http_caskit_log_failure(ngx_http_caskit_failure_log_t *failures, ngx_log_t *log,
                                 const char *outcome, const char *cause) {
    if (failures->has_logged && ngx_current_msec - failures->logged_at < QUIET_MS) {
        failures->left_out++;
        return;
    }
    u_char line[NGX_MAX_ERROR_STR / 2];
    ngx_str_t text = {ngx_strlen(cause), (u_char *)cause};
    u_char *end = ngx_http_caskit_escape(line, line + sizeof line, text, "");
    if (failures->left_out > 0) {
        end = ngx_slprintf(end, line + sizeof line, " (%ui more failures since the last line)",
                           failures->left_out);
    }
    ngx_log_error(NGX_LOG_ERR, log, 0, "caskit_limit failed, %s: %*s", outcome,
                  (size_t)(end - line), line);
    *failures = (ngx_http_caskit_failure_log_t){.has_logged = 1, .logged_at = ngx_current_msec};
}
