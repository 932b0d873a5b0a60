/* Runs a caskit_loop on a worker's event loop. */
#ifndef NGX_HTTP_CASKIT_EVENT_LOOP_H
#define NGX_HTTP_CASKIT_EVENT_LOOP_H

#include "host_names.h"

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_event.h>

#include <caskit/loop.h>

typedef struct {
    caskit_loop *calls;
    ngx_http_caskit_hosts_t *hosts;
    /* An epoll set of the library's sockets. nginx watches this one descriptor, so a worker that
     * has run out of connections can still reconnect to memcached. */
    ngx_connection_t *sockets;
    ngx_flag_t socket_closed;
    ngx_event_t progress; /* Posted, or a timer. */
    ngx_queue_t awaiting_room;
} ngx_http_caskit_loop_t;

/* The context of each call. `on_done` must finish the call. */
typedef struct ngx_http_caskit_waiter_s {
    void (*on_done)(struct ngx_http_caskit_waiter_s *waiter);
} ngx_http_caskit_waiter_t;

ngx_int_t ngx_http_caskit_loop_start(ngx_http_caskit_loop_t *loop, caskit_client *client,
                                     ngx_http_caskit_hosts_t *hosts, ngx_log_t *log);
void ngx_http_caskit_loop_stop(ngx_http_caskit_loop_t *loop);

/* Call this after a start or a cancel. Progress comes at the end of the event loop's turn, so that
 * all requests of the turn share a write. */
void ngx_http_caskit_loop_wake(ngx_http_caskit_loop_t *loop);

/* For a call that could not start, and must not be dropped. The event is posted, and its handler
 * runs once other calls have ended, before any new request takes their place. */
void ngx_http_caskit_loop_await_room(ngx_http_caskit_loop_t *loop, ngx_event_t *event);

#endif
