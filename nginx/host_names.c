#include "host_names.h"

#include <ngx_event.h>

enum {
    MAX_ADDRESSES = 6, /* What caskit_loop_set_addresses takes. */
    RETRY_AFTER_S = 1,
};

typedef struct {
    char text[MAX_ADDRESSES * (NGX_INET6_ADDRSTRLEN + 1)];
    size_t size;
    size_t count;
} address_list;

typedef struct ngx_http_caskit_host_s {
    /* nginx's debug log takes a timer's data for a connection, and reads its descriptor. */
    ngx_connection_t as_connection;
    struct ngx_http_caskit_host_s *next;
    const ngx_http_caskit_hosts_t *hosts;
    size_t server;
    ngx_str_t name;
    address_list configured;
    ngx_event_t refresh;
    ngx_resolver_ctx_t *lookup; /* NULL unless one is under way. */
    ngx_flag_t failing;
} named_host;

static void add_address(address_list *list, struct sockaddr *address, socklen_t size) {
    if (list->count < MAX_ADDRESSES) {
        if (list->count++ > 0) {
            list->text[list->size++] = ',';
        }
        list->size += ngx_sock_ntop(address, size, (u_char *)list->text + list->size,
                                    NGX_INET6_ADDRSTRLEN, 0);
    }
}

/* Empty for a socket or an IP address. `server` is a path, or else ends in a port. */
static ngx_str_t host_name_of(const char *server) {
    if (server[0] == '/' || server[0] == '[') {
        return (ngx_str_t)ngx_null_string;
    }
    ngx_str_t host = {strcspn(server, ":"), (u_char *)server};
    return ngx_inet_addr(host.data, host.len) == INADDR_NONE ? host : (ngx_str_t)ngx_null_string;
}

static ngx_int_t look_up_now(ngx_conf_t *cf, named_host *host,
                             const ngx_http_caskit_origin_t *origin) {
    ngx_url_t url = {.host = host->name};
    if (ngx_inet_resolve_host(cf->temp_pool, &url) == NGX_OK) {
        for (ngx_uint_t i = 0; i < url.naddrs; i++) {
            add_address(&host->configured, url.addrs[i].sockaddr, url.addrs[i].socklen);
        }
    } else if (!host->hosts->resolver) {
        u_char cause[NGX_MAX_CONF_ERRSTR] = "";
        ngx_snprintf(cause, sizeof cause - 1, "host \"%V\" of \"caskit_servers\" not found",
                     &host->name);
        ngx_http_caskit_conf_error(cf, origin, (char *)cause);
        return NGX_ERROR;
    }
    return NGX_OK;
}

/* NULL without memory. */
static named_host *add_host(ngx_http_caskit_hosts_t *hosts, size_t server, ngx_str_t name) {
    named_host *host = ngx_palloc(hosts->pool, sizeof *host);
    /* A copy, since the resolver turns a name to lower case in place. */
    name.data = ngx_pstrdup(hosts->pool, &name);
    if (!host || !name.data) {
        return NULL;
    }
    *host = (named_host){.next = hosts->first, .hosts = hosts, .server = server, .name = name};
    return hosts->first = host;
}

ngx_int_t ngx_http_caskit_hosts_find(ngx_conf_t *cf, ngx_http_caskit_hosts_t *hosts,
                                     const caskit_client *client,
                                     const ngx_http_caskit_origin_t *origin) {
    hosts->client = client;
    hosts->pool = cf->pool;
    for (size_t server = 0; server < caskit_client_server_count(client); server++) {
        ngx_str_t name = host_name_of(caskit_client_server_name(client, server));
        if (name.len == 0) {
            continue;
        }
        named_host *host = add_host(hosts, server, name);
        if (!host || look_up_now(cf, host, origin) != NGX_OK) {
            return NGX_ERROR;
        }
    }
    return NGX_OK;
}

static void use_addresses(const named_host *host, const address_list *list) {
    caskit_error error;
    if (list->count > 0 && caskit_loop_set_addresses(host->hosts->loop, host->server, list->text,
                                                     &error) != CASKIT_OK) {
        ngx_log_error(NGX_LOG_ERR, host->refresh.log, 0, "caskit: %s", error.message);
    }
}

static void look_up_again_in(named_host *host, time_t seconds) {
    ngx_add_timer(&host->refresh, (ngx_msec_t)ngx_max(seconds, RETRY_AFTER_S) * 1000);
}

static void note_failure(named_host *host, const char *cause) {
    if (!host->failing) {
        ngx_log_error(NGX_LOG_ERR, host->refresh.log, 0,
                      "caskit: \"%V\" could not be resolved (%s), and keeps any address it had",
                      &host->name, cause);
    }
    host->failing = 1;
    look_up_again_in(host, RETRY_AFTER_S);
}

static void on_looked_up(ngx_resolver_ctx_t *lookup) {
    named_host *host = lookup->data;
    if (lookup->state != NGX_OK) {
        note_failure(host, ngx_resolver_strerror(lookup->state));
    } else {
        address_list found = {0};
        for (ngx_uint_t i = 0; i < lookup->naddrs; i++) {
            add_address(&found, lookup->addrs[i].sockaddr, lookup->addrs[i].socklen);
        }
        use_addresses(host, &found);
        host->failing = 0;
        /* The resolver repeats its answer until the second after `valid`. */
        look_up_again_in(host, lookup->valid + 1 - ngx_time());
    }
    host->lookup = NULL;
    ngx_resolve_name_done(lookup);
}

static void look_up(ngx_event_t *refresh) {
    named_host *host = refresh->data;
    ngx_resolver_ctx_t *lookup = host->lookup = ngx_resolve_start(host->hosts->resolver, NULL);
    if (lookup) {
        lookup->name = host->name;
        lookup->handler = on_looked_up;
        lookup->data = host;
        lookup->timeout = host->hosts->resolver_timeout;
        lookup->cancelable = 1;
    }
    if (!lookup || ngx_resolve_name(lookup) != NGX_OK) {
        host->lookup = NULL;
        note_failure(host, "the query could not be sent");
    }
}

static void follow(named_host *host) {
    host->refresh =
        (ngx_event_t){.handler = look_up, .data = host, .log = host->hosts->log, .cancelable = 1};
    use_addresses(host, &host->configured);
    if (host->hosts->resolver) {
        look_up(&host->refresh);
    } else if (host->configured.count == 0) {
        ngx_log_error(NGX_LOG_ERR, host->refresh.log, 0,
                      "caskit: the cluster's member %s cannot be looked up; add a \"resolver\" "
                      "directive, or add the member to \"caskit_servers\", and reload",
                      caskit_client_server_name(host->hosts->client, host->server));
    }
}

void ngx_http_caskit_hosts_follow(ngx_http_caskit_hosts_t *hosts, caskit_loop *loop,
                                  ngx_log_t *log) {
    hosts->loop = loop;
    hosts->log = log;
    for (named_host *host = hosts->first; host; host = host->next) {
        follow(host);
    }
}

void ngx_http_caskit_hosts_learn(ngx_http_caskit_hosts_t *hosts, size_t server) {
    ngx_str_t name = host_name_of(caskit_client_server_name(hosts->client, server));
    address_list known = {0};
    for (const named_host *other = hosts->first; other; other = other->next) {
        if (other->server == server) {
            return;
        }
        /* The configuration may name the same host with another port. */
        if (other->name.len == name.len &&
            ngx_strncasecmp(other->name.data, name.data, name.len) == 0) {
            known = other->configured;
        }
    }
    named_host *host = name.len > 0 ? add_host(hosts, server, name) : NULL;
    if (host) {
        host->configured = known;
        follow(host);
    }
}

void ngx_http_caskit_hosts_stop(ngx_http_caskit_hosts_t *hosts) {
    for (named_host *host = hosts->first; host; host = host->next) {
        if (host->lookup) {
            ngx_resolve_name_done(host->lookup);
        }
        if (host->refresh.timer_set) {
            ngx_del_timer(&host->refresh);
        }
    }
}
