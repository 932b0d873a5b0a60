/* Finds the addresses of the servers that have host names: while the configuration is read, and
 * again in each worker, without blocking, if there is a `resolver`. A cluster's record can name
 * more hosts later, which only a worker learns of. */
#ifndef NGX_HTTP_CASKIT_HOST_NAMES_H
#define NGX_HTTP_CASKIT_HOST_NAMES_H

#include "directive.h"

#include <caskit/loop.h>

typedef struct {
    ngx_resolver_t *resolver; /* NULL for none. */
    ngx_msec_t resolver_timeout;
    const caskit_client *client;
    ngx_pool_t *pool;
    struct ngx_http_caskit_host_s *first;
    caskit_loop *loop; /* These two are set in a worker. */
    ngx_log_t *log;
} ngx_http_caskit_hosts_t;

/* Set the resolver first. Without one, a name that has no address is an error at `origin`. */
ngx_int_t ngx_http_caskit_hosts_find(ngx_conf_t *cf, ngx_http_caskit_hosts_t *hosts,
                                     const caskit_client *client,
                                     const ngx_http_caskit_origin_t *origin);

/* In a worker: gives the loop the addresses, now and whenever they change. */
void ngx_http_caskit_hosts_follow(ngx_http_caskit_hosts_t *hosts, caskit_loop *loop,
                                  ngx_log_t *log);
/* Does the same for a member of the cluster that `caskit_servers` does not name. */
void ngx_http_caskit_hosts_learn(ngx_http_caskit_hosts_t *hosts, size_t server);
void ngx_http_caskit_hosts_stop(ngx_http_caskit_hosts_t *hosts);

#endif
