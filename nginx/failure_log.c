#include "failure_log.h"

enum {
    QUIET_MS = 10000
};

void ngx_http_caskit_log_failure(ngx_http_caskit_failure_log_t *failures, ngx_log_t *log,
                                 const char *outcome, const char *cause) {
    if (failures->has_logged && ngx_current_msec - failures->logged_at < QUIET_MS) {
        failures->left_out++;
        return;
    }
    u_char line[NGX_MAX_ERROR_STR / 2];
    u_char *end = line;
    for (const u_char *byte = (const u_char *)cause; *byte; byte++) {
        end = ngx_slprintf(end, line + sizeof line, *byte < ' ' || *byte > '~' ? "\\x%02Xd" : "%c",
                           *byte);
    }
    if (failures->left_out > 0) {
        end = ngx_slprintf(end, line + sizeof line, " (%ui more failures since the last line)",
                           failures->left_out);
    }
    ngx_log_error(NGX_LOG_ERR, log, 0, "caskit_limit failed, %s: %*s", outcome,
                  (size_t)(end - line), line);
    *failures = (ngx_http_caskit_failure_log_t){.has_logged = 1, .logged_at = ngx_current_msec};
}
