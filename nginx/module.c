/*
 * ngx_http_caskit_module: rate limits that hold across all hosts. docs/nginx.md is its manual.
 *
 *   module.c            the table of directives, inheritance, and a worker's start and end
 *   client_settings.c   the directives for memcached       limit_line.c   `caskit_limit`
 *   backend.c           a client, shared among blocks      host_names.c   its servers' addresses
 *   event_loop.c        caskit's calls on nginx's events   slot.c         a concurrency slot
 *   request.c           a request's calls                  verdict.c      its status and fields
 *   variables.c         what a log can show                x_fields.c     one set of X-RateLimit
 */
#include "conf.h"
#include "request.h"
#include "variables.h"

#include <caskit/ratelimit_headers.h>

extern ngx_module_t ngx_http_caskit_module;

typedef struct {
    ngx_http_caskit_backend_t *backends;
    ngx_http_caskit_origin_t tls; /* Of any `caskit_tls` that applies to servers. */
} main_conf;

static ngx_conf_enum_t failure_modes[] = {
    {ngx_string("open"), CASKIT_RATELIMIT_ALLOW},
    {ngx_string("closed"), CASKIT_RATELIMIT_REFUSE},
    {ngx_null_string, 0},
};

static ngx_conf_enum_t log_levels[] = {
    {ngx_string("info"), NGX_LOG_INFO},
    {ngx_string("notice"), NGX_LOG_NOTICE},
    {ngx_string("warn"), NGX_LOG_WARN},
    {ngx_string("error"), NGX_LOG_ERR},
    {ngx_null_string, 0},
};

static ngx_conf_enum_t header_styles[] = {
    {ngx_string("ietf"), CASKIT_RATELIMIT_HEADERS_IETF},
    {ngx_string("x"), CASKIT_RATELIMIT_HEADERS_X},
    {ngx_string("both"), CASKIT_RATELIMIT_HEADERS_IETF | CASKIT_RATELIMIT_HEADERS_X},
    {ngx_string("off"), 0},
    {ngx_null_string, 0},
};

static ngx_conf_num_bounds_t status_bounds = {ngx_conf_check_num_bounds, 400, 599};

/* Each directive may stand in an http, server or location block. */
#define DIRECTIVE(name, arguments, set, field, values)                                             \
    {                                                                                              \
        ngx_string(name),                                                                          \
            NGX_HTTP_MAIN_CONF | NGX_HTTP_SRV_CONF | NGX_HTTP_LOC_CONF | (arguments), set,         \
            NGX_HTTP_LOC_CONF_OFFSET, offsetof(ngx_http_caskit_conf_t, field), values              \
    }

static ngx_command_t directives[] = {
    DIRECTIVE("caskit_servers", NGX_CONF_1MORE, ngx_http_caskit_set_servers,
              settings.of[NGX_HTTP_CASKIT_SERVERS], NULL),
    DIRECTIVE("caskit_cluster", NGX_CONF_FLAG, ngx_http_caskit_set_cluster,
              settings.of[NGX_HTTP_CASKIT_CLUSTER], NULL),
    DIRECTIVE("caskit_namespace", NGX_CONF_TAKE1, ngx_http_caskit_set_namespace,
              settings.of[NGX_HTTP_CASKIT_NAMESPACE], NULL),
    DIRECTIVE("caskit_timeout", NGX_CONF_TAKE1, ngx_http_caskit_set_timeout,
              settings.of[NGX_HTTP_CASKIT_TIMEOUT], NULL),
    DIRECTIVE("caskit_tls", NGX_CONF_ANY, ngx_http_caskit_set_tls, settings.of[NGX_HTTP_CASKIT_TLS],
              NULL),
    DIRECTIVE("caskit_login", NGX_CONF_1MORE, ngx_http_caskit_set_login,
              settings.of[NGX_HTTP_CASKIT_LOGIN], NULL),
    DIRECTIVE("caskit_limit", NGX_CONF_1MORE, ngx_http_caskit_add_line, lines, NULL),
    DIRECTIVE("caskit_limit_on_failure", NGX_CONF_TAKE1, ngx_conf_set_enum_slot, on_failure,
              failure_modes),
    DIRECTIVE("caskit_limit_status", NGX_CONF_TAKE1, ngx_conf_set_num_slot, status_code,
              &status_bounds),
    DIRECTIVE("caskit_limit_log_level", NGX_CONF_TAKE1, ngx_conf_set_enum_slot, log_level,
              log_levels),
    DIRECTIVE("caskit_limit_headers", NGX_CONF_TAKE1, ngx_conf_set_enum_slot, header_styles,
              header_styles),
    DIRECTIVE("caskit_limit_dry_run", NGX_CONF_FLAG, ngx_conf_set_flag_slot, dry_run, NULL),
    ngx_null_command,
};

static void *create_main_conf(ngx_conf_t *cf) {
    return ngx_pcalloc(cf->pool, sizeof(main_conf));
}

static void *create_conf(ngx_conf_t *cf) {
    ngx_http_caskit_conf_t *conf = ngx_pcalloc(cf->pool, sizeof *conf);
    if (conf) {
        conf->on_failure = conf->status_code = NGX_CONF_UNSET_UINT;
        conf->log_level = conf->header_styles = NGX_CONF_UNSET_UINT;
        conf->dry_run = NGX_CONF_UNSET;
    }
    return conf;
}

static ngx_int_t open_limiters(ngx_conf_t *cf, ngx_http_caskit_conf_t *conf) {
    const main_conf *all = ngx_http_conf_get_module_main_conf(cf, ngx_http_caskit_module);
    const ngx_http_caskit_line_t *lines = conf->lines->elts;
    if (!conf->backend) {
        ngx_http_caskit_conf_error(cf, &lines[0].origin,
                                   "\"caskit_limit\" has no \"caskit_servers\"");
        return NGX_ERROR;
    }
    conf->limiters = ngx_palloc(cf->pool, conf->lines->nelts * sizeof(caskit_ratelimit *));
    if (!conf->limiters) {
        return NGX_ERROR;
    }
    for (ngx_uint_t i = 0; i < conf->lines->nelts; i++) {
        conf->limiters[i] = ngx_http_caskit_backend_limiter(cf, all->backends, conf->backend,
                                                            (char *)lines[i].name.data,
                                                            conf->on_failure, &lines[i].origin);
        if (!conf->limiters[i]) {
            return NGX_ERROR;
        }
    }
    return NGX_OK;
}

static char *merge_conf(ngx_conf_t *cf, void *parent, void *child) {
    const ngx_http_caskit_conf_t *outer = parent;
    ngx_http_caskit_conf_t *conf = child;
    ngx_conf_merge_uint_value(conf->on_failure, outer->on_failure, CASKIT_RATELIMIT_ALLOW);
    ngx_conf_merge_uint_value(conf->status_code, outer->status_code, NGX_HTTP_TOO_MANY_REQUESTS);
    ngx_conf_merge_uint_value(conf->log_level, outer->log_level, NGX_LOG_ERR);
    ngx_conf_merge_uint_value(conf->header_styles, outer->header_styles,
                              CASKIT_RATELIMIT_HEADERS_IETF);
    ngx_conf_merge_value(conf->dry_run, outer->dry_run, 0);
    ngx_http_caskit_inherit_settings(&conf->settings, &outer->settings);
    conf->lines = conf->lines ? conf->lines : outer->lines;
    if (conf->lines && conf->lines->nelts == 0) {
        conf->lines = NULL;
    }

    /* Also where nothing is limited, so that `nginx -t` checks the settings. */
    if (conf->settings.of[NGX_HTTP_CASKIT_SERVERS].origin.file) {
        main_conf *all = ngx_http_conf_get_module_main_conf(cf, ngx_http_caskit_module);
        all->tls = all->tls.file ? all->tls : conf->settings.of[NGX_HTTP_CASKIT_TLS].origin;
        conf->backend = ngx_http_caskit_backend_for(cf, &all->backends, &conf->settings);
        if (!conf->backend) {
            return NGX_CONF_ERROR;
        }
    }
    return !conf->lines || open_limiters(cf, conf) == NGX_OK ? NGX_CONF_OK : NGX_CONF_ERROR;
}

static ngx_int_t handle_request(ngx_http_request_t *r) {
    return ngx_http_caskit_limit_request(r,
                                         ngx_http_get_module_loc_conf(r, ngx_http_caskit_module));
}

static ngx_int_t add_handler(ngx_conf_t *cf) {
    ngx_http_core_main_conf_t *core = ngx_http_conf_get_module_main_conf(cf, ngx_http_core_module);
    ngx_array_t *handlers = &core->phases[NGX_HTTP_PREACCESS_PHASE].handlers;
    if (!ngx_array_push(handlers)) {
        return NGX_ERROR;
    }
    /* The first runs last. So limit_req and limit_conn turn a flood away before memcached sees it,
     * and realip has set the client's address. */
    ngx_http_handler_pt *first = handlers->elts;
    ngx_memmove(first + 1, first, (handlers->nelts - 1) * sizeof *first);
    *first = handle_request;
    return NGX_OK;
}

/* A user who writes `caskit_tls` expects TLS, and must not get plain text in silence. One block
 * alone cannot tell, since it may inherit the directive with plain servers of its own. */
static ngx_int_t check_tls_is_used(ngx_conf_t *cf) {
    const main_conf *all = ngx_http_conf_get_module_main_conf(cf, ngx_http_caskit_module);
    if (!all->tls.file) {
        return NGX_OK;
    }
    for (const ngx_http_caskit_backend_t *each = all->backends; each; each = each->next) {
        for (size_t i = 0; i < caskit_client_server_count(each->client); i++) {
            if (caskit_client_server_has_tls(each->client, i)) {
                return NGX_OK;
            }
        }
    }
    ngx_http_caskit_conf_error(cf, &all->tls, "\"caskit_tls\" has no server with tls:// before it");
    return NGX_ERROR;
}

static ngx_int_t finish_configuration(ngx_conf_t *cf) {
    ngx_http_caskit_add_header_filter();
    return check_tls_is_used(cf) == NGX_OK ? add_handler(cf) : NGX_ERROR;
}

/* None without an http block, and none in the processes that look after a proxy's cache. */
static ngx_http_caskit_backend_t *backends_of(ngx_cycle_t *cycle) {
    const main_conf *all = ngx_http_cycle_get_module_main_conf(cycle, ngx_http_caskit_module);
    return all && ngx_process != NGX_PROCESS_HELPER ? all->backends : NULL;
}

static ngx_int_t start_worker(ngx_cycle_t *cycle) {
    for (ngx_http_caskit_backend_t *each = backends_of(cycle); each; each = each->next) {
        if (ngx_http_caskit_backend_start(each, cycle->log) != NGX_OK) {
            return NGX_ERROR;
        }
    }
    return NGX_OK;
}

static void stop_worker(ngx_cycle_t *cycle) {
    for (ngx_http_caskit_backend_t *each = backends_of(cycle); each; each = each->next) {
        ngx_http_caskit_backend_stop(each);
    }
}

static ngx_http_module_t http_hooks = {
    .preconfiguration = ngx_http_caskit_add_variables,
    .postconfiguration = finish_configuration,
    .create_main_conf = create_main_conf,
    .create_loc_conf = create_conf,
    .merge_loc_conf = merge_conf,
};

ngx_module_t ngx_http_caskit_module = {
    NGX_MODULE_V1,           .ctx = &http_hooks,           .commands = directives,
    .type = NGX_HTTP_MODULE, .init_process = start_worker, .exit_process = stop_worker,
};
