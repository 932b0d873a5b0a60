#include "backend.h"

#include <ngx_http.h>

typedef struct ngx_http_caskit_limiter_s {
    struct ngx_http_caskit_limiter_s *next;
    const char *name;
    ngx_uint_t on_failure;
    caskit_ratelimit *handle;
} opened_limiter;

ngx_http_caskit_backend_t *ngx_http_caskit_backend_for(ngx_conf_t *cf,
                                                       ngx_http_caskit_backend_t **list,
                                                       const ngx_http_caskit_settings_t *settings) {
    const ngx_http_core_loc_conf_t *core =
        ngx_http_conf_get_module_loc_conf(cf, ngx_http_core_module);
    /* Without the directive, nginx makes a resolver that has no server. */
    ngx_resolver_t *resolver = core->resolver->connections.nelts > 0 ? core->resolver : NULL;
    ngx_http_caskit_backend_t *backend = *list;
    for (; backend; backend = backend->next) {
        if (ngx_http_caskit_same_settings(&backend->settings, settings) &&
            (backend->hosts.resolver == resolver || !backend->hosts.first)) {
            /* A list of addresses needs no resolver, but the members that it leads to may. */
            if (!backend->hosts.resolver) {
                backend->hosts.resolver = resolver;
                backend->hosts.resolver_timeout = core->resolver_timeout;
            }
            return backend;
        }
    }
    backend = ngx_palloc(cf->pool, sizeof *backend);
    if (!backend) {
        return NULL;
    }
    /* The master makes the client, since workers may not be allowed to read its files. */
    *backend = (ngx_http_caskit_backend_t){
        .next = *list,
        .settings = *settings,
        .client = ngx_http_caskit_new_client(cf, settings),
        .hosts = {.resolver = resolver, .resolver_timeout = core->resolver_timeout},
    };
    if (!backend->client ||
        ngx_http_caskit_hosts_find(cf, &backend->hosts, backend->client,
                                   &settings->of[NGX_HTTP_CASKIT_SERVERS].origin) != NGX_OK) {
        return NULL;
    }
    return *list = backend;
}

static void close_limiter(void *handle) {
    caskit_ratelimit_close(handle);
}

static caskit_ratelimit *find_limiter(const ngx_http_caskit_backend_t *backend, const char *name,
                                      ngx_uint_t on_failure) {
    for (const opened_limiter *limiter = backend->limiters; limiter; limiter = limiter->next) {
        if (limiter->on_failure == on_failure && ngx_strcmp(limiter->name, name) == 0) {
            return limiter->handle;
        }
    }
    return NULL;
}

caskit_ratelimit *ngx_http_caskit_backend_limiter(ngx_conf_t *cf,
                                                  const ngx_http_caskit_backend_t *list,
                                                  ngx_http_caskit_backend_t *backend,
                                                  const char *name, ngx_uint_t on_failure,
                                                  const ngx_http_caskit_origin_t *origin) {
    caskit_ratelimit *opened = find_limiter(backend, name, on_failure);
    if (opened) {
        return opened;
    }
    /* Blocks that differ only in, say, their time-out must not each admit the limit locally. */
    caskit_ratelimit_options options = CASKIT_RATELIMIT_OPTIONS(.on_failure = on_failure);
    for (; list && !options.local_from; list = list->next) {
        if (ngx_http_caskit_same_counts(&list->settings, &backend->settings)) {
            options.local_from = find_limiter(list, name, on_failure);
        }
    }
    opened_limiter *limiter = ngx_palloc(cf->pool, sizeof *limiter);
    if (!limiter) {
        return NULL;
    }
    *limiter = (opened_limiter){backend->limiters, name, on_failure, NULL};
    caskit_error error;
    if (caskit_ratelimit_open(&limiter->handle, backend->client, name, &options, &error)) {
        ngx_http_caskit_conf_error(cf, origin, error.message);
        return NULL;
    }
    if (ngx_http_caskit_release_with(cf->pool, close_limiter, limiter->handle) != NGX_OK) {
        return NULL;
    }
    backend->limiters = limiter;
    return limiter->handle;
}

ngx_int_t ngx_http_caskit_backend_start(ngx_http_caskit_backend_t *backend, ngx_log_t *log) {
    if (!backend->limiters) {
        return NGX_OK;
    }
    if (ngx_http_caskit_loop_start(&backend->loop, backend->client, &backend->hosts, log) !=
        NGX_OK) {
        return NGX_ERROR;
    }
    ngx_http_caskit_hosts_follow(&backend->hosts, backend->loop.calls, log);
    return NGX_OK;
}

void ngx_http_caskit_backend_stop(ngx_http_caskit_backend_t *backend) {
    ngx_http_caskit_hosts_stop(&backend->hosts);
    ngx_http_caskit_loop_stop(&backend->loop);
}
