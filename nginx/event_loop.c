#include "event_loop.h"

#include <sys/epoll.h>

static void watch_socket(void *context, int socket, uint32_t events) {
    ngx_http_caskit_loop_t *loop = context;
    int set = loop->sockets->fd;
    struct epoll_event wanted = {.events = (events & CASKIT_READABLE ? EPOLLIN : 0) |
                                           (events & CASKIT_WRITABLE ? EPOLLOUT : 0),
                                 .data.fd = socket};
    if (events == 0) {
        epoll_ctl(set, EPOLL_CTL_DEL, socket, NULL);
        loop->socket_closed = 1;
    } else if (epoll_ctl(set, EPOLL_CTL_MOD, socket, &wanted) != 0 &&
               epoll_ctl(set, EPOLL_CTL_ADD, socket, &wanted) != 0) {
        ngx_log_error(NGX_LOG_ALERT, loop->progress.log, ngx_errno, "caskit: epoll_ctl() failed");
    }
}

static void look_up_member(void *context, size_t server) {
    const ngx_http_caskit_loop_t *loop = context;
    ngx_http_caskit_hosts_learn(loop->hosts, server);
}

static void serve_sockets(ngx_http_caskit_loop_t *loop) {
    struct epoll_event ready[CASKIT_MAX_SERVERS];
    int count = 0;
    if (loop->sockets->read->ready) {
        loop->sockets->read->ready = 0;
        count = epoll_wait(loop->sockets->fd, ready, CASKIT_MAX_SERVERS, 0);
    }
    /* After a close, a number may stand for a new socket. What is still ready comes again. */
    loop->socket_closed = 0;
    for (int i = 0; i < count && !loop->socket_closed; i++) {
        uint32_t events = ready[i].events & (EPOLLERR | EPOLLHUP) ? ~0U : ready[i].events;
        caskit_loop_progress(loop->calls, ready[i].data.fd,
                             (events & EPOLLIN ? CASKIT_READABLE : 0) |
                                 (events & EPOLLOUT ? CASKIT_WRITABLE : 0));
    }
    if (count <= 0) {
        caskit_loop_progress(loop->calls, CASKIT_NO_SOCKET, 0);
    }
}

void ngx_http_caskit_loop_await_room(ngx_http_caskit_loop_t *loop, ngx_event_t *event) {
    ngx_post_event(event, &loop->awaiting_room);
}

static void offer_room(ngx_http_caskit_loop_t *loop) {
    for (ngx_flag_t is_full = 0; !is_full && !ngx_queue_empty(&loop->awaiting_room);) {
        ngx_event_t *first =
            ngx_queue_data(ngx_queue_head(&loop->awaiting_room), ngx_event_t, queue);
        ngx_delete_posted_event(first);
        first->handler(first);
        is_full = first->posted;
    }
}

static void make_progress(ngx_event_t *event) {
    ngx_http_caskit_loop_t *loop = ((ngx_connection_t *)event->data)->data;
    serve_sockets(loop);
    for (caskit_call *call; (call = caskit_loop_take_done(loop->calls));) {
        ngx_http_caskit_waiter_t *waiter = caskit_call_context(call);
        waiter->on_done(waiter);
    }
    offer_room(loop);
    /* ngx_add_timer would leave a timer as it is for a change of under 300 ms. */
    if (event->timer_set) {
        ngx_del_timer(event);
    }
    /* The timer also keeps a worker that is shutting down until its calls have ended. */
    int64_t timeout_ms = caskit_loop_timeout_ms(loop->calls);
    if (timeout_ms >= 0) {
        ngx_add_timer(event, (ngx_msec_t)timeout_ms);
    }
}

void ngx_http_caskit_loop_wake(ngx_http_caskit_loop_t *loop) {
    ngx_post_event(&loop->progress, &ngx_posted_events);
}

static void on_sockets_ready(ngx_event_t *event) {
    const ngx_connection_t *sockets = event->data;
    ngx_http_caskit_loop_wake(sockets->data);
}

static ngx_int_t open_socket_set(ngx_http_caskit_loop_t *loop, ngx_log_t *log) {
    int set = epoll_create1(EPOLL_CLOEXEC);
    if (set < 0) {
        ngx_log_error(NGX_LOG_EMERG, log, ngx_errno, "caskit: epoll_create1() failed");
        return NGX_ERROR;
    }
    loop->sockets = ngx_get_connection(set, log);
    if (!loop->sockets) {
        close(set);
        return NGX_ERROR;
    }
    loop->sockets->data = loop;
    loop->sockets->read->handler = on_sockets_ready;
    loop->sockets->read->log = loop->sockets->write->log = log;
    return ngx_add_event(loop->sockets->read, NGX_READ_EVENT, NGX_LEVEL_EVENT);
}

ngx_int_t ngx_http_caskit_loop_start(ngx_http_caskit_loop_t *loop, caskit_client *client,
                                     ngx_http_caskit_hosts_t *hosts, ngx_log_t *log) {
    loop->hosts = hosts;
    ngx_queue_init(&loop->awaiting_room);
    if (open_socket_set(loop, log) != NGX_OK) {
        return NGX_ERROR;
    }
    /* nginx's debug log takes an event's data for a connection. */
    loop->progress = (ngx_event_t){.handler = make_progress, .data = loop->sockets, .log = log};
    caskit_loop_options options =
        CASKIT_LOOP_OPTIONS(.on_socket = watch_socket, .on_lookup = look_up_member, .context = loop,
                            .max_calls = CASKIT_LOOP_MAX_CALLS, .skip_lookups = 1);
    caskit_error error;
    if (caskit_loop_new(&loop->calls, client, &options, &error) != CASKIT_OK) {
        ngx_log_error(NGX_LOG_EMERG, log, 0, "caskit: %s", error.message);
        return NGX_ERROR;
    }
    return NGX_OK;
}

void ngx_http_caskit_loop_stop(ngx_http_caskit_loop_t *loop) {
    caskit_loop_free(loop->calls);
    loop->calls = NULL;
    if (loop->progress.timer_set) {
        ngx_del_timer(&loop->progress);
    }
    if (loop->sockets) {
        ngx_close_connection(loop->sockets);
    }
}
