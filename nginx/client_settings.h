/* The directives that say how to reach memcached, and the client that they describe. */
#ifndef NGX_HTTP_CASKIT_CLIENT_SETTINGS_H
#define NGX_HTTP_CASKIT_CLIENT_SETTINGS_H

#include "directive.h"

#include <caskit/client.h>

/* One for each directive. Each is inherited by itself. */
typedef enum {
    NGX_HTTP_CASKIT_SERVERS,
    NGX_HTTP_CASKIT_NAMESPACE,
    NGX_HTTP_CASKIT_TIMEOUT,
    NGX_HTTP_CASKIT_TLS,
    NGX_HTTP_CASKIT_LOGIN,
    NGX_HTTP_CASKIT_CLUSTER,
    NGX_HTTP_CASKIT_SETTING_COUNT,
} ngx_http_caskit_setting_e;

#define NGX_HTTP_CASKIT_MAX_TEXTS 4

/* Valid only while the configuration is read. */
typedef struct {
    ngx_http_caskit_origin_t origin;
    const char *texts[NGX_HTTP_CASKIT_MAX_TEXTS];
    ngx_msec_t duration_ms;
    ngx_flag_t is_on;
} ngx_http_caskit_setting_t;

typedef struct {
    ngx_http_caskit_setting_t of[NGX_HTTP_CASKIT_SETTING_COUNT];
} ngx_http_caskit_settings_t;

/* Each fills the ngx_http_caskit_setting_t at the command's offset. */
char *ngx_http_caskit_set_servers(ngx_conf_t *cf, ngx_command_t *command, void *conf);
char *ngx_http_caskit_set_namespace(ngx_conf_t *cf, ngx_command_t *command, void *conf);
char *ngx_http_caskit_set_timeout(ngx_conf_t *cf, ngx_command_t *command, void *conf);
char *ngx_http_caskit_set_cluster(ngx_conf_t *cf, ngx_command_t *command, void *conf);
char *ngx_http_caskit_set_tls(ngx_conf_t *cf, ngx_command_t *command, void *conf);
char *ngx_http_caskit_set_login(ngx_conf_t *cf, ngx_command_t *command, void *conf);

void ngx_http_caskit_inherit_settings(ngx_http_caskit_settings_t *settings,
                                      const ngx_http_caskit_settings_t *outer);
ngx_flag_t ngx_http_caskit_same_settings(const ngx_http_caskit_settings_t *a,
                                         const ngx_http_caskit_settings_t *b);
/* Whether a limiter's name stands for the same counts under both. */
ngx_flag_t ngx_http_caskit_same_counts(const ngx_http_caskit_settings_t *a,
                                       const ngx_http_caskit_settings_t *b);

/* The client lasts as long as the configuration. NULL after an error that names the line. */
caskit_client *ngx_http_caskit_new_client(ngx_conf_t *cf,
                                          const ngx_http_caskit_settings_t *settings);

#endif
